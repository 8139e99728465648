"""A worker or an agent claims runs for itself. This is the only place in which a run starts."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

import sqlalchemy as sa

from portal.clock import utcnow
from portal.db import db, transaction
from portal.executor.attempt import AttemptState
from portal.executor.backend import ClaimedAttempt, Lease
from portal.executor.payloads import ExecutablePayload
from portal.isolation import in_one_batch
from portal.machines.models import lock_if_taking_runs
from portal.runtime.encryption import digest
from portal.scheduler.jobs.body import shared_spec
from portal.scheduler.jobs.models import lock_jobs
from portal.scheduler.runs import business_dates, completion, fan_out, signals
from portal.scheduler.runs.admission import candidates
from portal.scheduler.runs.admission.checks import Admission
from portal.scheduler.runs.attempts.preparation import Admitted, new_callback_key, prepare
from portal.scheduler.runs.models import (
    Attempt,
    Run,
    RunRow,
    RunState,
    attempts,
    lock_jobs_of,
    open_attempts_in,
    run_rows,
    runs,
)
from portal.scheduler.runs.placement import Claimer
from portal.scheduler.runs.reasons import could_not_start, stopped
from portal.scheduler.runs.resources import release
from portal.scheduler.runs.run_date import RunDate
from portal.scheduler.runs.signals import SignalKind
from portal.scheduler.runs.transitions import RunUpdate, Transitions
from portal.timetable.words import plural


@dataclass
class Claimed:
    attempts: list[ClaimedAttempt] = field(default_factory=list)
    over_a_limit: list[int] = field(default_factory=list)  # the ids of runs that are still ready


def claim(claimer: Claimer, run_ids: Sequence[int], now: datetime, lead: float = 0) -> Claimed:
    """A run that has been deleted, claimed by another worker or postponed is passed over.

    `now` may be up to `lead` seconds ahead. The claim then waits for that time before it commits,
    with the jobs locked, so a pause or an edit either stops a run or returns after it was due.
    """

    def claim_and_wait(some: Sequence[int]) -> Claimed:
        claimed = _claim(claimer, some, now)
        if (early := min((now - utcnow()).total_seconds(), lead)) > 0:
            time.sleep(early)
        return claimed

    parts = in_one_batch(run_ids, claim_and_wait, partial(_fail_unstarted, now=now))
    return Claimed(
        [attempt for part in parts for attempt in part.attempts],
        [run_id for part in parts for run_id in part.over_a_limit],
    )


def _fail_unstarted(run_id: int, cause: str, now: datetime) -> None:
    lock_jobs_of([run_id])
    transitions = Transitions(now)
    for run in run_rows(runs.c.id == run_id, runs.c.ready_at.is_not(None)):
        transitions.move(run, RunState.FAILED, could_not_start(cause))
    completion.apply(transitions)


def _claim(claimer: Claimer, run_ids: Sequence[int], now: datetime) -> Claimed:
    if claimer.machine and not lock_if_taking_runs(claimer.id):
        return Claimed()
    lock_jobs_of(run_ids)
    if not (ready := [run for run in candidates.ready(run_ids, now) if claimer.may_take(run)]):
        return Claimed()
    transitions = Transitions(now)
    batch = [(run, shared_spec(run.body)) for run in ready]
    admission, admitted = Admission(batch, transitions), []
    for run, spec in batch:
        if (start := admission.admit(run, spec)) is None:
            continue
        values = RunUpdate(started_at=run.started_at or now)
        if run.outputs:
            values["outputs"] = {}  # a retry starts with none
        if start.inputs or run.inputs:
            values["inputs"] = start.inputs
        if start.parameters:
            values["parameters"] = start.parameters
        if start.uses_resources:
            values["uses_resources"] = True
        if run.business_date is None:
            values["business_date"] = business_dates.of_undated(run)
        if start.items is not None:
            values["item_count"], values["members_created"] = len(start.items), True
            noun = "machine" if spec.on_every_machine else "item"
            note = f"It fans out over {plural(len(start.items), noun)}."
            fan_out.create_items(run, start.items, now)
        elif isinstance(spec.payload, ExecutablePayload):
            values["attempts"] = number = run.attempts + 1
            note = f"Attempt {number} started on {claimer.machine or claimer.id}."
            day = values.get("business_date") or RunDate.of(run).day
            key = new_callback_key(spec.payload)
            admitted.append(
                Admitted(run, spec, spec.payload, key, day, start.inputs, start.parameters)
            )
        elif spec.box:
            note = "The box opened."
            signals.send(signals.about_members(SignalKind.OPEN, run))
        else:
            raise TypeError(f"Nothing starts a payload of the kind {spec.payload.kind}.")
        transitions.move(run, RunState.RUNNING, None, note, **values)
    admission.finish()
    claimed = _add_attempts(claimer.id, admitted, transitions)
    for each in claimed:
        if each.globals:
            transitions.writes.update(runs, {"id": each.run_id}, {"globals": each.globals})
    completion.apply(transitions)
    completion.wake_next_queued(admission.jobs_to_wake, now)
    return Claimed(claimed, admission.over_a_limit)


def _add_attempts(
    worker: str, admitted: list[Admitted], transitions: Transitions
) -> list[ClaimedAttempt]:
    rows = [
        {
            "run_id": each.run.id,
            "number": each.run.attempts + 1,
            "worker": worker,
            "shown_state": RunState.RUNNING,
            "started_at": transitions.now,
            "callback": each.callback_key and digest(each.callback_key),
        }
        for each in admitted
    ]
    added = transitions.writes.write_and_insert_new(attempts, rows, returning=("id", "run_id"))
    ids = {attempt.run_id: attempt.id for attempt in added}
    return [prepare(each, ids[each.run.id]) for each in admitted]


def leases_of(worker: str) -> list[Lease]:
    query = sa.select(Attempt.id, Attempt.started_at, Run.stop_reason).join_from(Attempt, Run)
    query = query.where(Attempt.worker == worker, open_attempts_in(AttemptState.RUNNING))
    return [Lease(*row) for row in db.session.execute(query)]


@transaction()
def give_back(worker: str, leases: Collection[Lease], now: datetime) -> None:
    """Undoes the claims of attempts that their worker knows it never started."""
    claims = [(lease.attempt_id, lease.claimed_at) for lease in leases]
    unstarted = sa.and_(
        sa.tuple_(attempts.c.id, attempts.c.started_at).in_(claims),
        attempts.c.worker == worker,
        open_attempts_in(AttemptState.RUNNING),
    )
    lock_jobs(sa.select(runs.c.job_id).join(attempts).where(unstarted))
    transitions = Transitions(now)
    found: Sequence[RunRow] = db.session.execute(
        runs.select().join(attempts).where(unstarted)
    ).all()
    for run in found:
        earlier = run.attempts - 1
        started_at = run.started_at if earlier else None
        if run.stop_reason:
            transitions.move(run, RunState.CANCELLED, stopped(run.stop_reason), attempts=earlier)
        else:
            transitions.move(
                run,
                RunState.WAITING,
                None,
                "Its worker never started it.",
                ready_at=now,
                attempts=earlier,
                started_at=started_at,
            )
    db.session.execute(attempts.delete().where(unstarted))
    release.give_back([run for run in found if run.attempts == 1], now)
    completion.apply(transitions)
