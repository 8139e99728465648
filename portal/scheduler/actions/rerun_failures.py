"""Reruns the members of a box's run, or the items of a fan-out, that did not succeed."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from portal.accounts.models import User
from portal.db import db, transaction
from portal.errors import Conflict
from portal.scheduler.actions import manual_runs
from portal.scheduler.jobs import approvals, job_access
from portal.scheduler.jobs.models import Job, JobState
from portal.scheduler.runs import creation, members, parameter_values, signals
from portal.scheduler.runs.creation import NewRun
from portal.scheduler.runs.models import Run, RunRow, RunState, Trigger, is_parent_run, runs
from portal.scheduler.runs.reasons import Reason, ReasonCode
from portal.scheduler.workflow import member_runs, parents
from portal.scheduler.workflow.snapshot import jobs_by_id


class Failures(NamedTuple):
    parent: RunRow
    runs: list[tuple[Job, RunRow]]


def find(parent: RunRow) -> Iterator[Failures]:
    """Yields each parent run to reopen, innermost first, with its members that are to run again."""
    if not is_parent_run(parent):
        return
    failed = members.latest(parent.id, parents.FAILED)
    jobs, own, has_inner = jobs_by_id({run.job_id for run in failed}), [], False
    for run in failed:
        if jobs[run.job_id].state is JobState.DELETED:
            continue
        if inner := list(find(run)):
            has_inner = True
            yield from inner
        else:
            own.append((jobs[run.job_id], run))
    if own or has_inner or (parent.finished_at and members.latest(parent.id, members.CUT_SHORT)):
        yield Failures(parent, own)


def applies_to(run: Run) -> bool:
    if run.state is RunState.SUCCEEDED or manual_runs.why_not_runnable(run.job):
        return False
    has_members = run.item_count is not None or bool(run.job.spec.box)
    return has_members and next(find(run), None) is not None


@transaction()
def rerun_failures(actor: User, run: Run, given: manual_runs.Rerun, now: datetime) -> None:
    """Each waits for its turn within this very run, and hold and ice apply to it."""
    manual_runs.lock_with_box(actor, run.job)
    db.session.refresh(run)
    spec = manual_runs.runnable(run.job)
    if run.state is RunState.SUCCEEDED:
        raise Conflict("This run has succeeded. Rerun it, or its members, instead.")
    if not (found := list(find(run))):
        raise Conflict("No member of this run has failed.")
    if run.item_count is None and not spec.box:
        raise Conflict("This job is no longer a box.")
    if run.env and approvals.requirement(
        actor.is_admin, run.job.team.second_approval, approvals.concerns(spec, now)
    ):
        raise Conflict("Its one-off values need approval again. Rerun the whole run to ask for it.")
    manual_runs.require_room(run.job, max(1, sum(len(each.runs) for each in found)))
    if given.with_dependants:
        _take_dependants_along(run, found)
    for failures in found:
        parent = next(members.outwards(failures.parent.id))
        parents.reopen(parent.id, f"Taken up again by {actor.email}.", now)
        again = [_again(actor, job, past, parent, given) for job, past in failures.runs]
        made = creation.create_all(again, now)
        signals.mending([each for each in made if each.item is None], parent)
        signals.reevaluate(parent.job_id)
    job_access.record_audit(actor, "rerun_from_failures", run.job, now, f"run {run.id}")
    db.session.refresh(run)


def _take_dependants_along(run: Run, found: list[Failures]) -> None:
    reopened = runs.update().where(runs.c.id.in_([each.parent.id for each in found]))
    db.session.execute(
        reopened.values(along_from=run.job_id, counts_for_dependants=True, date_is_chosen=True)
    )


def _again(actor: User, job: Job, past: RunRow, parent: RunRow, given: manual_runs.Rerun) -> NewRun:
    new = member_runs.again(job, past, parent)
    new.trigger, new.replay_of = Trigger.REPLAY, past.replay_of or past.id
    new.date, new.inputs = new.date.chosen(), past.inputs
    if past.parameters and past.item is None:
        new.parameters = parameter_values.to_repeat(past, job)
    new.timeout = given.timeout or past.timeout
    if past.item is None:
        new.reason = Reason(ReasonCode.CONDITION, f"Rerun from failures by {actor.email}.")
        # With its sources, it does not wait again for what it had from outside the box.
        new.sources = (past.sources or {}) if past.condition_met or past.started_at else None
        new.condition_met = past.forced
    return new
