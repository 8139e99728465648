"""Raises the alert for a run that failed, was lost or was missed."""

from portal.alerts.incidents import Alerts
from portal.alerts.models import Incident, IncidentKind
from portal.scheduler.runs.models import Run, RunState, correlation_of
from portal.scheduler.runs.run_date import RunDate


def raise_for(run: Run, raised: Alerts, more: str = "") -> None:
    kind = IncidentKind(run.state) if run.state is not RunState.TIMED_OUT else IncidentKind.FAILED
    what_happened = {
        IncidentKind.FAILED: "failed",
        IncidentKind.LOST: "was lost",
        IncidentKind.MISSED: "missed a run",
    }[kind]
    day = RunDate.of(run).day
    about = f"Business date: {day}{', and later' if run.slots > 1 else ''}."
    about += f" Item: {run.item[:200]}." if run.item is not None else ""
    incident = Incident(
        key=f"{kind} {run.job_id}",
        kind=kind,
        team_id=run.team_id,
        job_id=run.job_id,
        title=f"{run.job.full_name} {what_happened}",
        detail=" ".join(filter(None, (about, run.reason, more))),
        facts={"run_id": run.id, "business_date": day.isoformat(), "item": run.item},
        path=f"/runs/{run.id}",
        correlation=correlation_of(run),
    )
    raised.open(incident, run.finished_at)
