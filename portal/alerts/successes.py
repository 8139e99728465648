"""Sends the `succeeded` notification, to the rules that ask for it."""

from portal.alerts import notifications
from portal.alerts.incidents import Alerts
from portal.alerts.models import Incident, IncidentKind
from portal.db import settings
from portal.scheduler.runs.attempts.artifacts import links_of
from portal.scheduler.runs.backfills import is_in_a_backfill
from portal.scheduler.runs.models import Run, correlation_of
from portal.scheduler.runs.reasons import ReasonCode
from portal.scheduler.runs.run_date import RunDate


def announce(run: Run, raised: Alerts) -> None:
    """A backfill sends none, as it could have thousands. A fan-out sends one for all its items."""
    if run.item is not None or is_in_a_backfill(run):
        return
    day = RunDate.of(run).day
    notice = Incident(
        key=f"{IncidentKind.SUCCEEDED} {run.id}",
        kind=IncidentKind.SUCCEEDED,
        team_id=run.team_id,
        job_id=run.job_id,
        title=f"{run.job.full_name} succeeded for {day}",
        path=f"/runs/{run.id}",
        correlation=correlation_of(run),
    )
    if not notifications.rules_for(notifications.Notification(notice)):
        return
    artifacts = [
        {"name": name, "url": settings().address() + path} for name, path in links_of(run.id)
    ]
    lines = [f"Business date: {day}."]
    if run.reason and run.reason_code in (ReasonCode.MARKED, ReasonCode.NO_EXEC):
        lines.append(run.reason)
    lines += [f"{each['name']}: {each['url']}" for each in artifacts]
    notice.detail = "\n".join(lines)
    notice.facts = {"run_id": run.id, "business_date": day.isoformat(), "artifacts": artifacts}
    raised.announce(notice)
