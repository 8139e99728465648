"""A worker takes runs for itself. Only here does a run become `running`."""

import secrets as randomness
import uuid
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from pydantic import ValidationError

from portal.accounts.credentials import digest
from portal.accounts.models import Grant
from portal.db import db, settings, table, transaction
from portal.errors import Invalid
from portal.jobs import secrets
from portal.jobs.models import Job, Version, lock_jobs
from portal.jobs.spec import JobSpec, Overlap
from portal.runs import endings, overlap
from portal.runs.changes import Changes, runs
from portal.runs.models import Attempt, Hold, State
from portal.runs.overlap import Begun, Step

SKIPPED = "The previous run was still going."

attempts, jobs, versions, grants = map(table, (Attempt, Job, Version, Grant))

_IDS: sa.BindParameter[Any] = sa.bindparam("ids", expanding=True)
_earlier = runs.alias("earlier")
_BEHIND_ANOTHER = sa.exists().where(
    _earlier.c.job_id == runs.c.job_id,
    _earlier.c.finished_at.is_(None),
    _earlier.c.hold.is_distinct_from(Hold.APPROVAL),
    sa.tuple_(_earlier.c.due_at, _earlier.c.id) < sa.tuple_(runs.c.due_at, runs.c.id),
)
_CANDIDATES = (
    sa.select(
        runs,
        jobs.c.busy_until,
        versions.c.body,
        grants.c.account,
        grants.c.pool.is_not(None).label("granted"),
        _BEHIND_ANOTHER.label("behind_another"),
    )
    .join_from(runs, jobs)
    .join(versions, (versions.c.job_id == runs.c.job_id) & (versions.c.number == runs.c.version))
    .outerjoin(grants, (grants.c.team_id == runs.c.team_id) & (grants.c.pool == runs.c.pool))
    .where(runs.c.id.in_(_IDS))
)
_BEGUN = runs.select().where(
    runs.c.job_id.in_(_IDS), runs.c.started_at.is_not(None), runs.c.finished_at.is_(None)
)
_NEW_ATTEMPTS = attempts.insert().returning(attempts.c.run_id, attempts.c.id)


@dataclass
class Work:
    """All that a worker needs for one attempt, so that it can go on without the database."""

    run_id: int
    job_id: uuid.UUID
    number: int
    due_at: datetime
    spec: JobSpec
    env: dict[str, str]
    timeout: float | None
    granted: bool
    account: str | None
    attempt_id: int = 0
    secrets: dict[str, str] = field(default_factory=dict, repr=False)
    callback: str | None = field(default=None, repr=False)
    problem: str | None = None  # why it cannot start

    @property
    def callback_url(self) -> str:
        return f"{settings().address()}/api/v1/callbacks/{self.callback}"


@transaction()
def claim(worker: str, pools: Collection[str], run_ids: Sequence[int], now: datetime) -> list[Work]:
    """Any of these may be gone, taken, or not ready after all; those are passed over."""
    lock_jobs(sa.select(runs.c.job_id).where(runs.c.id.in_(run_ids)))
    connection = db.session.connection()
    found = connection.execute(_CANDIDATES, {"ids": run_ids})
    ready = [run for run in found if run.ready_at and run.ready_at <= now and run.pool in pools]
    if not ready:
        return []
    under_way = {
        row.id: row for row in connection.execute(_BEGUN, {"ids": [r.job_id for r in ready]})
    }
    begun = defaultdict(list)
    for row in under_way.values():
        begun[row.job_id].append(Begun(row.id, row.slot, row.started_at))

    changes, claimed = Changes(now), []
    # Retries first: by the time that a later slot would replace one, it must be running.
    for run in sorted(ready, key=lambda run: (not run.attempts, run.due_at, run.id)):
        try:
            spec = JobSpec.stored(run.body)
        except ValidationError:
            changes.move(run, State.CANCELLED, "Rota cannot read this job. Save it again.")
            continue
        policy = Overlap.ALLOW if run.attempts else spec.overlap  # a retry still has its turn
        ruling = overlap.rule(
            policy, run.slot, begun[run.job_id], run.behind_another, run.busy_until, now
        )
        if ruling.step is Step.START:
            claimed.append(_start(changes, run, spec, worker))
            begun[run.job_id].append(Begun(run.id, run.slot, run.started_at or now))
            under_way.pop(run.id, None)
        elif ruling.step is Step.SKIP:
            changes.move(run, State.SKIPPED, SKIPPED)
        else:
            _wait(changes, run, ruling, under_way)

    if claimed:
        made = connection.execute(_NEW_ATTEMPTS, [_attempt(work, worker, now) for work in claimed])
        ids: dict[int, int] = dict(made.all())
        for work in claimed:
            work.attempt_id = ids[work.run_id]
    endings.conclude(changes)
    return claimed


def _wait(changes: Changes, run: Any, ruling: overlap.Ruling, under_way: dict[int, Any]) -> None:
    again = ruling.look_again_at
    if ruling.step is Step.REPLACE:
        if other := under_way.pop(ruling.other or 0, None):
            stop(changes, other, f"Replaced by the next slot's run, {run.id}.")
        else:  # it started in this very batch
            again = changes.now
    reason = "Waits for the previous run" + (f", {ruling.other}." if ruling.other else ".")
    if (run.state, run.reason) == (State.WAITING, reason):
        changes.set(run, hold=Hold.PREVIOUS_RUN, ready_at=again)
    else:
        changes.move(run, State.WAITING, reason, hold=Hold.PREVIOUS_RUN, ready_at=again)


def stop(changes: Changes, run: Any, reason: str) -> None:
    """Cancel an open run: at once or, if it is running, by asking its worker."""
    if run.state is not State.RUNNING:
        changes.move(run, State.CANCELLED, reason)
    elif not run.stop_reason:
        changes.move(run, State.RUNNING, f"Stopping. {reason}", stop_reason=reason)


def _start(changes: Changes, run: Any, spec: JobSpec, worker: str) -> Work:
    work = Work(
        run_id=run.id,
        job_id=run.job_id,
        number=run.attempts + 1,
        due_at=run.due_at,
        spec=spec,
        env=spec.env | (run.env or {}),
        timeout=run.timeout or spec.timeout,
        granted=run.granted,
        account=run.account,
    )
    if spec.http and spec.http.asynchronous:
        work.callback = randomness.token_urlsafe(32)
    try:
        work.secrets = secrets.reveal(run.team_id, spec.secret_names)
    except Invalid as refusal:
        work.problem = refusal.message
    if spec.command and not run.granted:
        work.problem = f"The team may no longer run commands in the pool {run.pool}."
    note = f"Attempt {work.number} started on {worker}."
    started_at = run.started_at or changes.now
    changes.move(run, State.RUNNING, None, note, started_at=started_at, attempts=work.number)
    return work


def _attempt(work: Work, worker: str, now: datetime) -> dict[str, Any]:
    return {
        "run_id": work.run_id,
        "number": work.number,
        "worker": worker,
        "state": State.RUNNING,
        "started_at": now,
        "callback": work.callback and digest(work.callback),
    }
