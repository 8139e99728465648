"""Raises the alerts for deadlines that are at risk or missed, and their recoveries.

A job has at most one open incident of each kind for each day, so a frequent deadline that keeps
being missed sends one alert, and a daily one sends one each day.
"""

import uuid
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import UTC, datetime, tzinfo
from typing import NamedTuple

import sqlalchemy as sa

from portal.alerts import incidents
from portal.alerts.incidents import Alerts
from portal.alerts.models import Incident, IncidentKind
from portal.db import db
from portal.scheduler.workflow.deadlines import judging, wording
from portal.scheduler.workflow.deadlines.models import Deadline, Outcome
from portal.scheduler.workflow.deadlines.status import DeadlineReader, DeadlineReport, DeadlineState
from portal.scheduler.workflow.evaluator.state import name_of
from portal.text import iso

NAMED = 12
# A risk is over once the slack is this share of the time that is left, so an alert cannot flap.
SAFE_SHARE = 0.1

IS_OPEN = Incident.closed_at.is_(None) & Incident.deadline_at.is_not(None)
HAS_NO_DEADLINE = IS_OPEN & ~sa.exists().where(Deadline.job_id == Incident.job_id)


class _About(NamedTuple):
    job_id: uuid.UUID
    team_id: int
    name: str
    zone: tzinfo

    @classmethod
    def of(cls, reader: DeadlineReader, job_id: uuid.UUID) -> "_About":
        job = reader.judge.state.jobs[name_of(job_id)]
        zone = job.spec.deadline.zone if job.spec.deadline else UTC
        return cls(job_id, job.team_id, f"{job.team}/{job.name}", zone)


def announce_outcomes(now: datetime) -> bool:
    """Deals with one batch of times that have been judged or settled. Returns whether there were any."""
    new = sa.select(Outcome).where(sa.text("is_new")).order_by(Outcome.job_id, Outcome.at)
    job_ids = {each.job_id for each in db.session.scalars(new.limit(judging.BATCH))}
    if not job_ids:
        return False
    new = new.where(Outcome.job_id.in_(job_ids))
    missed = [each for each in db.session.scalars(new) if not each.is_met]
    reader = DeadlineReader({each.job_id for each in missed}, now) if missed else None
    alerts = {
        (each.job_id, each.at): _incident(_About.of(reader, each.job_id), reader.passed(each))
        for each in missed
        if reader
    }
    with incidents.changing_incidents(now) as raised:
        open_now = _open_incidents(job_ids)
        for outcome in db.session.scalars(new).all():
            alert = alerts.get((outcome.job_id, outcome.at))
            if alert and not outcome.is_met and not outcome.is_announced:
                outcome.is_announced = True
                _open(raised, alert, open_now[outcome.job_id])
            if outcome.run_id:
                _close_for(raised, outcome, open_now[outcome.job_id])
            outcome.is_new = not (alert or outcome.is_met)
    return True


def _close_for(raised: Alerts, outcome: Outcome, open_now: list[Incident]) -> None:
    """A deadline that is met closes all earlier incidents. A late success closes only its own."""
    for incident in [each for each in open_now if each.deadline_at and not each.closed_at]:
        at = incident.deadline_at
        if at and (at <= outcome.at if outcome.is_met else at == outcome.at):
            raised.close(incident)


def check_risks(deadlines: Sequence[Deadline], now: datetime) -> None:
    open_now = _open_incidents([each.job_id for each in deadlines])
    changed = _changes(deadlines, open_now, now)
    # The state is read with no lock, so a second look must agree before anyone is told.
    again = [each for each in deadlines if each.job_id in changed]
    confirmed = _changes(again, open_now, now) if again else {}
    cursors = {each.job_id: each.next_at for each in again}
    confirmed = {key: it for key, it in confirmed.items() if it[1].state is changed[key][1].state}
    if not confirmed:
        return
    with incidents.changing_incidents(now) as raised:
        open_now = _open_incidents(confirmed)
        current = sa.select(Deadline.job_id, Deadline.next_at).where(Deadline.job_id.in_(confirmed))
        for job_id, next_at in db.session.execute(current).all():
            about, report = confirmed[job_id]
            if next_at != cursors[job_id]:
                continue  # it has been edited or judged since
            if _is_new_risk(report, open_now[job_id]):
                _open(raised, _incident(about, report), open_now[job_id])
            for incident in _recovered(report, open_now[job_id], now):
                raised.close(incident)


def _changes(
    deadlines: Sequence[Deadline], open_now: dict[uuid.UUID, list[Incident]], now: datetime
) -> dict[uuid.UUID, tuple[_About, DeadlineReport]]:
    """Returns the deadlines for which an incident is to be opened or closed."""
    reader, found = DeadlineReader([each.job_id for each in deadlines], now), {}
    for deadline in deadlines:
        job_id, cursor = deadline.job_id, deadline.next_at
        if cursor and cursor <= now:
            continue  # that time is judged first
        report = reader.coming(deadline)
        if (at := report.at if report else None) != cursor:
            judging.move_cursor(job_id, cursor, at)
        elif report and (
            _is_new_risk(report, open_now[job_id]) or _recovered(report, open_now[job_id], now)
        ):
            found[job_id] = (_About.of(reader, job_id), report)
    return found


def _is_new_risk(report: DeadlineReport, open_now: list[Incident]) -> bool:
    return report.state is DeadlineState.AT_RISK and not any(
        each.kind is IncidentKind.AT_RISK and each.deadline_at == report.at for each in open_now
    )


def _recovered(report: DeadlineReport, open_now: list[Incident], now: datetime) -> list[Incident]:
    if report.state is DeadlineState.MET:
        return open_now
    is_safe = report.earliest and report.at - report.earliest >= ((report.at - now) * SAFE_SHARE)
    # The warning for a time that has passed is ended by a success, and not by a prediction.
    return [each for each in open_now if is_safe and each.deadline_at and each.deadline_at > now]


def close_orphans(now: datetime) -> None:
    """A deadline that is removed, or whose job is deleted, has not recovered."""
    with incidents.changing_incidents(now) as raised:
        for incident in db.session.scalars(sa.select(Incident).where(HAS_NO_DEADLINE)).all():
            raised.close(incident, quietly=True)


def _open_incidents(job_ids: Collection[uuid.UUID]) -> dict[uuid.UUID, list[Incident]]:
    found: dict[uuid.UUID, list[Incident]] = defaultdict(list)
    query = sa.select(Incident).where(IS_OPEN, Incident.job_id.in_(job_ids)).order_by(Incident.id)
    for incident in db.session.scalars(query.execution_options(populate_existing=True)):
        assert incident.job_id
        found[incident.job_id].append(incident)
    return found


def _open(raised: Alerts, incident: Incident, open_now: list[Incident]) -> None:
    stored = raised.open(incident)
    stored.deadline_at = incident.deadline_at
    if stored not in open_now:
        open_now.append(stored)


def _incident(about: _About, report: DeadlineReport) -> Incident:
    is_missed = report.state is DeadlineState.MISSED
    kind = IncidentKind.DEADLINE_MISSED if is_missed else IncidentKind.AT_RISK
    day = report.business_date
    return Incident(
        key=f"{kind} {about.job_id} {report.at.astimezone(about.zone).date()}",
        kind=kind,
        team_id=about.team_id,
        job_id=about.job_id,
        title=f"{about.name} {'missed' if is_missed else 'may miss'} its deadline",
        detail=_detail(report, about.zone),
        path=f"/jobs/{about.job_id}",
        deadline_at=report.at,
        facts={
            "business_date": day and day.isoformat(),
            "deadline": {
                "at": iso(report.at),
                "expected_at": report.expected_at and iso(report.expected_at),
                "slack": report.slack,
                "critical_path": report.critical_path,
            },
        },
    )


def _detail(report: DeadlineReport, zone: tzinfo) -> str:
    def local(moment: datetime) -> str:
        return f"{moment.astimezone(zone):%-d %b %H:%M:%S}".removesuffix(":00")

    day, expected_at = report.business_date, report.expected_at
    for_date = f", for the business date {day}" if day else ""
    parts = [f"Due by {local(report.at)} ({zone}){for_date}.", report.why]
    if expected_at and not report.run_id:
        margin = wording.margin(report.at, expected_at)
        slack = ", so it has no slack" if report.state is DeadlineState.AT_RISK else ""
        at_best = " at the earliest" if report.may_be_later else ""
        parts.append(f"Expected at {local(expected_at)}{at_best}, {margin}{slack}.")
    elif not (report.earliest or report.run_id):
        parts.append("It cannot finish without a person.")
    if path := report.critical_path:
        if len(path) > NAMED:
            path = [*path[: NAMED - 2], f"{len(path) - NAMED + 1:,} more", path[-1]]
        parts.append(f"Critical path: {' → '.join(path)}.")
    return " ".join(filter(None, parts))
