"""Looks through SQL, about once a second and on indexes only, for what no wake-up will bring."""

from collections.abc import Callable, Collection
from datetime import datetime, timedelta

import sqlalchemy as sa

from portal.accounts.models import Team
from portal.db import db, transaction
from portal.executor.messages import AttemptResult
from portal.runtime import breakers
from portal.scheduler.jobs.models import lock_jobs
from portal.scheduler.runs import signals
from portal.scheduler.runs.admission import checks, maintenance_windows
from portal.scheduler.runs.admission.wait_reasons import ON_A_WORKER, WaitReasons
from portal.scheduler.runs.attempts.attempt_results import record_each
from portal.scheduler.runs.enqueue import ReadyRun
from portal.scheduler.runs.models import IS_BOX_RUN, Attempt, Run, RunState, WaitsFor, in_a_backfill
from portal.scheduler.runs.transitions import Transitions, runs

# A worker that was handed a run gets this long to claim it before others come looking.
HEAD_START = timedelta(milliseconds=250)
NOTABLY_LATE = timedelta(seconds=2)
BATCH = 200
SILENT = "The worker {} stopped answering, so the outcome is unknown."


def overdue(pools: Collection[str], now: datetime) -> list[ReadyRun]:
    """The oldest ready runs of each team that has any. A long backfill hides no other run."""
    found: list[ReadyRun] = []
    for pool in pools:
        late = (Run.pool == pool) & (Run.ready_at <= now - HEAD_START)
        teams = sa.select(Team.id).where(sa.exists().where(late, Run.team_id == Team.id))
        for team_id in db.session.scalars(teams).all():
            query = sa.select(
                Run.id, Run.pool, Run.team_id, Run.ready_at, Run.trigger, Run.backfill_id
            )
            query = query.where(late, Run.team_id == team_id).order_by(Run.ready_at).limit(BATCH)
            oldest = list(map(ReadyRun.of, db.session.execute(query)))
            if len(oldest) == BATCH and any(run.is_backfill for run in oldest):
                oldest += map(ReadyRun.of, db.session.execute(query.where(~in_a_backfill(Run))))
            found += oldest
    return found


def note_waiting(now: datetime) -> None:
    """Put into the history why a run is late, while that can still be told."""
    edge = now - NOTABLY_LATE
    late = (runs.c.state == RunState.SCHEDULED) & (runs.c.due_at < edge) & (runs.c.ready_at < edge)
    found = db.session.execute(sa.select(runs.c.id, runs.c.job_id).where(late).limit(BATCH)).all()
    if not found:
        return
    with transaction():
        lock_jobs({run.job_id for run in found})
        transitions, why = Transitions(now), WaitReasons(now)
        still = runs.select().where(runs.c.id.in_([run.id for run in found]))
        for run in db.session.execute(still).all():
            if run.state is RunState.SCHEDULED:
                transitions.move(run, RunState.WAITING, why(run), ready_at=run.ready_at)
        transitions.write(announce=False)


def declare_lost(
    silent: Callable[[set[str]], set[str]], now: datetime, reason: str = SILENT
) -> None:
    """`silent` picks, from some workers, those whose leases have ended."""
    held = db.session.execute(sa.select(Attempt.id, Attempt.worker).where(ON_A_WORKER)).all()
    dead = silent({worker for _, worker in held})
    lost = [
        AttemptResult(id, RunState.LOST, now, reason.format(by)) for id, by in held if by in dead
    ]
    record_each(lost, now)


def end_unanswered(now: datetime) -> None:
    """Asynchronous calls have no worker to time them out or to cancel them."""
    query = sa.select(Attempt.id, Run.stop_reason).join(Run, Run.id == Attempt.run_id)
    over = (Attempt.answer_by <= now) | (
        Attempt.answer_by.is_not(None) & Run.stop_reason.is_not(None)
    )
    outcomes = [
        AttemptResult(id, RunState.CANCELLED, now, reason)
        if reason
        else AttemptResult(
            id, RunState.TIMED_OUT, now, "No outcome was reported within the time limit."
        )
        for id, reason in db.session.execute(query.where(Attempt.finished_at.is_(None), over))
    ]
    record_each(outcomes, now)


def release_calls(now: datetime) -> None:
    """Calls that are held for a host which has come back need not wait for their next probe."""
    still_down = [(b.team_id, b.pool, checks.held_for(b.target)) for b in breakers.open_ones()]
    circuit = sa.tuple_(runs.c.team_id, runs.c.pool, runs.c.reason)
    held = (runs.c.hold == WaitsFor.BREAKER) & circuit.not_in(still_down)
    if db.session.scalar(sa.select(runs.c.id).where(runs.c.hold.is_not(None), held).limit(1)):
        with transaction():
            maintenance_windows.readmit(held, now)


def nudge_boxes() -> None:
    """Time alone can end a box, by its time limit."""
    running = sa.select(Run.job_id).where(Run.state == RunState.RUNNING, IS_BOX_RUN)
    if job_ids := set(db.session.scalars(running)):
        with transaction():
            for job_id in job_ids:
                signals.send(signals.SignalKind.LOOK, job_id=job_id)


def held_by(worker: str) -> dict[int, str | None]:
    """This worker's attempts, each with the reason to stop it if there is one."""
    query = sa.select(Attempt.id, Run.stop_reason).join(Run, Run.id == Attempt.run_id)
    rows = db.session.execute(query.where(Attempt.worker == worker, ON_A_WORKER))
    return dict(rows.all())
