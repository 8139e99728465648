"""Troubles that are states and not events: too late, too long, too quiet, nobody to do it."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import sqlalchemy as sa
from sqlalchemy.orm import joinedload

from portal.accounts.models import Team
from portal.alerts import incidents
from portal.alerts.models import DeadLetter, DeadLetterState, Incident, IncidentKind, Rule
from portal.db import db
from portal.desk.queries import tickets
from portal.runtime import heartbeats
from portal.runtime.heartbeats import ProcessKind
from portal.scheduler.jobs.models import Job, JobState
from portal.scheduler.runs.models import Run, RunState
from portal.timetable.words import duration

# A deploy leaves a pool empty for a moment, which is no news.
NO_WORKER_FOR = timedelta(seconds=30)
_MEASURED = (
    IncidentKind.LATE,
    IncidentKind.TOO_LONG,
    IncidentKind.NO_SUCCESS,
    IncidentKind.DESK_WAIT,
)


def check(now: datetime) -> None:
    current = [
        incident
        for rule in db.session.scalars(sa.select(Rule).where(Rule.timed)).all()
        for kind, seconds in rule.limits.items()
        for incident in _over(
            rule, IncidentKind(kind), seconds, now - timedelta(seconds=seconds), now
        )
    ]
    current += [*_pools_with_no_worker(now), *_own_failures()]
    which = Incident.kind.in_([*_MEASURED, IncidentKind.NO_WORKER, IncidentKind.INTERNAL])
    known = set(
        db.session.scalars(sa.select(Incident.key).where(which, Incident.closed_at.is_(None)))
    )
    if known != {each.key for each in current}:
        with incidents.raising(now) as raised:
            raised.match(which, current, _has_recovered)


def _has_recovered(incident: Incident) -> bool:
    """A trouble also stops being seen when its job is paused or its run is stopped, which mends nothing."""
    job = incident.job
    if incident.kind is IncidentKind.NO_SUCCESS:
        return bool(job and job.succeeded_at and job.succeeded_at >= incident.opened_at)
    if incident.kind is IncidentKind.NO_WORKER:
        return any(incident.key == _no_worker_key(incident.team_id, pool) for pool in _served())
    if job and incident.kind in (IncidentKind.LATE, IncidentKind.TOO_LONG):
        since = incident.opened_at
        succeeded = (Run.state == RunState.SUCCEEDED) & (Run.finished_at >= since)
        mended = Run.started_at >= since if incident.kind is IncidentKind.LATE else succeeded
        return bool(db.session.scalar(sa.select(sa.exists().where(Run.job_id == job.id, mended))))
    return incident.kind is not IncidentKind.INTERNAL


def _own_failures() -> Iterator[Incident]:
    """While their dead letters are open. A team would otherwise take the silence for good news."""
    of_an_alert = DeadLetter.letter_id.is_not(None) & DeadLetter.team_id.is_not(None)
    for code, said, which in (
        ("undelivered", "An alert could not be delivered", of_an_alert),
        ("failed step", "An internal step of Rota's failed", DeadLetter.step_id.is_not(None)),
    ):
        found = sa.select(DeadLetter.team_id, Team.name).outerjoin(Team).distinct()
        for team_id, name in db.session.execute(
            found.where(DeadLetter.state == DeadLetterState.OPEN, which)
        ):
            yield Incident(
                key=f"{code} {team_id}",
                kind=IncidentKind.INTERNAL,
                team_id=team_id,
                title=f"{said}, for the team {name}" if name else said,
                detail="Its dead letter has the cause. Mend that, then replay or dismiss it.",
                path="/dead-letters",
            )


def _over(
    rule: Rule, kind: IncidentKind, seconds: float, edge: datetime, now: datetime
) -> Iterator[Incident]:
    limit = duration(seconds)
    if kind is IncidentKind.DESK_WAIT:
        if (since := tickets.longest_wait_since(now)) and since < edge:
            detail = f"A query has waited for more than {limit}."
            yield Incident(
                key=f"{kind} {rule.id}",
                kind=kind,
                rule_id=rule.id,
                title="The desk's wait is too long",
                detail=detail,
                path="/desk",
            )
        return
    jobs = sa.select(Job).where(Job.state != JobState.DELETED).options(joinedload(Job.team))
    jobs = jobs.where(Job.team_id == rule.team_id) if rule.team_id else jobs
    jobs = jobs.where(Job.id == rule.job_id) if rule.job_id else jobs
    if kind is IncidentKind.NO_SUCCESS:
        quiet = sa.func.coalesce(Job.succeeded_at, Job.created_at) < edge
        # Of a whole team's jobs, only those that are meant to run by themselves.
        meant_to = sa.true() if rule.job_id else Job.next_slot_at.is_not(None) | Job.chained
        jobs, said = (
            jobs.where(quiet, meant_to, Job.state == JobState.ACTIVE),
            "has not succeeded for",
        )
    elif kind is IncidentKind.LATE:
        late = (
            (Run.state == RunState.WAITING)
            & (Run.due_at < edge)
            & Run.started_at.is_(None)
            & Run.requested_by.is_(None)
        )
        jobs, said = jobs.where(Job.id.in_(sa.select(Run.job_id).where(late))), "is late by over"
    else:
        long = (Run.state == RunState.RUNNING) & (Run.started_at < edge)
        jobs, said = (
            jobs.where(Job.id.in_(sa.select(Run.job_id).where(long))),
            "has been running for over",
        )
    for job in db.session.scalars(jobs):
        yield Incident(
            key=f"{kind} {rule.id} {job.id}",
            kind=kind,
            rule_id=rule.id,
            team_id=job.team_id,
            job_id=job.id,
            title=f"{job.full_name} {said} {limit}",
            detail="Its page says why.",
            path=f"/jobs/{job.id}",
        )


def _served() -> set[str]:
    workers = heartbeats.alive(ProcessKind.WORKER)
    return {pool for each in workers if each.takes_runs for pool in each.pools}


def _no_worker_key(team_id: int | None, pool: str) -> str:
    return f"no worker {team_id} {pool}"


def _pools_with_no_worker(now: datetime) -> Iterator[Incident]:
    stranded = (
        sa.select(Run.team_id, Run.pool)
        .distinct()
        .where(
            Run.state == RunState.WAITING,
            Run.ready_at < now - NO_WORKER_FOR,
            Run.pool.not_in(_served()),
        )
    )
    for team_id, pool in db.session.execute(stranded):
        yield Incident(
            key=_no_worker_key(team_id, pool),
            kind=IncidentKind.NO_WORKER,
            team_id=team_id,
            title=f"The pool {pool} has no worker",
            detail="Runs are waiting for one.",
            path="/runs",
        )
