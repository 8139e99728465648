"""Raises alerts for lasting problems, such as a run that is late or a pool with no worker."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import sqlalchemy as sa
from sqlalchemy.orm import joinedload

from portal.accounts.models import Team
from portal.alerts import desk_monitor, incidents
from portal.alerts.models import (
    DESK_KINDS,
    DeadLetter,
    DeadLetterState,
    Incident,
    IncidentKind,
    Rule,
)
from portal.db import db
from portal.machines import status as machines
from portal.runtime import heartbeats
from portal.runtime.sweeps import now_in_sql
from portal.scheduler.jobs.models import Job, JobState
from portal.scheduler.runs.job_status import JobStatus, status_of
from portal.scheduler.runs.models import IS_PARENT_RUN, Run, RunEvent, RunState
from portal.scheduler.runs.placement import EVERY_MACHINE
from portal.timetable.words import duration

# A deploy leaves a pool empty for a moment, which is not worth an alert.
NO_WORKER_FOR = timedelta(seconds=30)
_MEASURED = (
    IncidentKind.LATE,
    IncidentKind.TOO_LONG,
    IncidentKind.NO_SUCCESS,
    *DESK_KINDS,
)
_MONITORED = Incident.kind.in_([*_MEASURED, IncidentKind.NO_WORKER, IncidentKind.INTERNAL])
# One of these holds whenever `check` would raise or close anything. A new monitor needs its own.
HAS_WORK = sa.or_(
    sa.exists().where(Rule.timed | Rule.for_desk),
    sa.exists().where(Run.ready_at < now_in_sql(-NO_WORKER_FOR)),
    sa.exists().where(DeadLetter.state == DeadLetterState.OPEN),
    sa.exists().where(_MONITORED, Incident.closed_at.is_(None)),
)


def check(now: datetime) -> None:
    current = [
        incident
        for rule in db.session.scalars(sa.select(Rule).where(Rule.timed, ~Rule.for_desk)).all()
        for kind, seconds in rule.limits.items()
        for incident in _over_the_limit(
            rule, IncidentKind(kind), seconds, now - timedelta(seconds=seconds), now
        )
    ]
    current += [*_pools_with_no_worker(now), *_absent_machines(now), *_own_failures()]
    current += desk_monitor.current(now)
    known = set(
        db.session.scalars(sa.select(Incident.key).where(_MONITORED, Incident.closed_at.is_(None)))
    )
    if known != {each.key for each in current}:
        with incidents.changing_incidents(now) as raised:
            raised.reconcile(_MONITORED, current, _has_recovered)


def _has_recovered(incident: Incident) -> bool:
    """A problem also disappears when its job is paused or its run is cancelled. That is no recovery."""
    job = incident.job
    if incident.kind is IncidentKind.DESK_TARGET:
        return desk_monitor.has_reached_its_target(incident)
    if incident.kind is IncidentKind.NO_SUCCESS:
        succeeded_at = job and status_of(job).succeeded_at
        return bool(succeeded_at and succeeded_at >= incident.opened_at)
    if incident.kind is IncidentKind.NO_WORKER:
        up = (name for name, its in machines.enrolled().items() if not its.obstacle)
        places = (*_served(), *map(_machine_key, up))
        return any(incident.key == _no_worker_key(incident.team_id, each) for each in places)
    if job and incident.kind in (IncidentKind.LATE, IncidentKind.TOO_LONG):
        since = incident.opened_at
        succeeded = (Run.state == RunState.SUCCEEDED) & (Run.finished_at >= since)
        mended = Run.started_at >= since if incident.kind is IncidentKind.LATE else succeeded
        return bool(db.session.scalar(sa.select(sa.exists().where(Run.job_id == job.id, mended))))
    return incident.kind is not IncidentKind.INTERNAL


def _own_failures() -> Iterator[Incident]:
    """Rota's own failures raise alerts too, for as long as their dead letters are open."""
    of_an_alert = DeadLetter.message_id.is_not(None) & DeadLetter.team_id.is_not(None)
    for code, problem, which in (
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
                title=f"{problem}, for the team {name}" if name else problem,
                detail="Its dead letter has the cause. Fix that, then replay or dismiss it.",
                path="/dead-letters",
            )


def _over_the_limit(
    rule: Rule, kind: IncidentKind, seconds: float, edge: datetime, now: datetime
) -> Iterator[Incident]:
    limit = duration(seconds)
    jobs = sa.select(Job).where(Job.state != JobState.DELETED).options(joinedload(Job.team))
    jobs = jobs.where(Job.team_id == rule.team_id) if rule.team_id else jobs
    jobs = jobs.where(Job.id == rule.job_id) if rule.job_id else jobs
    if kind is IncidentKind.NO_SUCCESS:
        quiet = sa.func.coalesce(JobStatus.succeeded_at, Job.created_at) < edge
        # A rule for a whole team watches only the jobs that are meant to run by themselves.
        meant_to = (
            sa.true() if rule.job_id else JobStatus.next_slot_at.is_not(None) | JobStatus.chained
        )
        jobs = jobs.where(quiet, meant_to, Job.state == JobState.ACTIVE)
        problem = "has not succeeded for"
    elif kind is IncidentKind.LATE:
        late = (
            (Run.state == RunState.WAITING)
            & (Run.due_at < edge)
            & Run.started_at.is_(None)
            & Run.requested_by.is_(None)
            & ~Run.date_is_chosen
            & Run.item.is_(None)
        )
        jobs, problem = jobs.where(Job.id.in_(sa.select(Run.job_id).where(late))), "is late by over"
    else:
        reopened = sa.exists().where(
            RunEvent.run_id == Run.id, RunEvent.state == RunState.RUNNING, RunEvent.at >= edge
        )
        long = (
            (Run.state == RunState.RUNNING) & (Run.started_at < edge) & ~(IS_PARENT_RUN & reopened)
        )
        jobs = jobs.where(Job.id.in_(sa.select(Run.job_id).where(long)))
        problem = "has been running for over"
    for job in db.session.scalars(jobs):
        yield Incident(
            key=f"{kind} {rule.id} {job.id}",
            kind=kind,
            rule_id=rule.id,
            team_id=job.team_id,
            job_id=job.id,
            title=f"{job.full_name} {problem} {limit}",
            detail="The job's page says why.",
            path=f"/jobs/{job.id}",
        )


def _served() -> set[str]:
    workers = heartbeats.executors()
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
            Run.machine.is_(None),
        )
    )
    for team_id, pool in db.session.execute(stranded):
        yield Incident(
            key=_no_worker_key(team_id, pool),
            kind=IncidentKind.NO_WORKER,
            team_id=team_id,
            title=f"The pool {pool} has no worker",
            detail="Runs are waiting for a worker in this pool.",
            path="/runs",
        )


def _machine_key(name: str) -> str:
    return f"machine {name}"  # no pool's name has a space


def _absent_machines(now: datetime) -> Iterator[Incident]:
    late = sa.select(Run.team_id, Run.pool, Run.machine).distinct()
    late = late.where(Run.machine != EVERY_MACHINE, Run.ready_at < now - NO_WORKER_FOR)
    found = db.session.execute(late.where(Run.machine.is_not(None))).all()
    known = machines.enrolled() if found else {}
    reasons = {
        (team_id, name): why
        for team_id, pool, name in found
        if name and (why := machines.obstacle(known, name, pool))
    }
    for (team_id, name), why in reasons.items():
        yield Incident(
            key=_no_worker_key(team_id, _machine_key(name)),
            kind=IncidentKind.NO_WORKER,
            team_id=team_id,
            title=f"Runs are waiting for the machine {name}",
            detail=why,
            path="/runs",
        )
