"""What can keep a due run from starting, besides its job's previous run."""

from datetime import datetime
from typing import Any, NamedTuple

from portal.calendars.editing import days_of
from portal.db import db
from portal.runtime import breakers
from portal.scheduler.jobs.spec import JobSpec
from portal.scheduler.runs.admission.maintenance_windows import held_by
from portal.scheduler.runs.models import (
    MaintenanceWindow,
    WaitsFor,
)


class Wait(NamedTuple):
    hold: WaitsFor
    reason: str
    until: datetime


def circuit_of(run: Any, spec: JobSpec) -> breakers.Circuit | None:
    return breakers.Circuit(spec.http.host, run.team_id, run.pool) if spec.http else None


def held_for(host: str) -> str:
    return f"Calls to {host} are held back while it is down."


def shut_gate(run: Any, spec: JobSpec, now: datetime) -> Wait | None:
    if run.closure_id:
        closure = db.session.get_one(MaintenanceWindow, run.closure_id)
        return Wait(WaitsFor.CLOSURE, held_by(closure), closure.ends_at)
    if spec.window and not (run.forced or run.attempts):
        opens_at = spec.window.opens_at(now, days_of)
        if opens_at > now:
            return Wait(
                WaitsFor.WINDOW, f"Waits for its window, {spec.window.describe()}.", opens_at
            )
    return None


def breaker_gate(run: Any, spec: JobSpec, now: datetime) -> Wait | None:
    """Ask only for a run that will start if it may, as it becomes the probe."""
    circuit = circuit_of(run, spec)
    until = circuit and breakers.holds_until(circuit, now)
    return Wait(WaitsFor.BREAKER, held_for(circuit.target), until) if circuit and until else None
