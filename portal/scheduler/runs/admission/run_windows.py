"""A job's run window: the hours of the week in which its runs may start."""

from datetime import datetime

from portal.calendars.editing import days_of
from portal.scheduler.jobs.spec import JobSpec
from portal.scheduler.runs.admission.wait import Wait
from portal.scheduler.runs.models import RunRow, WaitsFor
from portal.scheduler.runs.reasons import Reason, ReasonCode


def check(run: RunRow, spec: JobSpec, now: datetime) -> Wait | None:
    """A forced run ignores the window, and so do the retries and items of one that has started."""
    if not spec.window or run.forced or run.attempts or run.item is not None:
        return None
    opens_at = spec.window.opens_at(now, days_of)
    if opens_at <= now:
        return None
    reason = Reason(ReasonCode.RUN_WINDOW, f"Waits for its window, {spec.window.describe()}.")
    return Wait(WaitsFor.RUN_WINDOW, reason, opens_at)
