"""How a job stands against its deadline, on its page and in the API."""

import time
import uuid
from datetime import date

from flask import Blueprint
from pydantic import Field

from portal.accounts.models import Right
from portal.clock import utcnow
from portal.fields import Moment
from portal.scheduler.jobs.job_access import own_job
from portal.scheduler.jobs.models import Job
from portal.scheduler.workflow.deadlines import status
from portal.scheduler.workflow.deadlines.status import DeadlineReport, DeadlineState, Status
from portal.web.access import actor, viewers
from portal.web.api import Output, api_blueprint

blueprint = Blueprint("deadlines", __name__)
api = api_blueprint("deadlines")

RECENT = 10
SLOW, LONGEST_KEPT = 0.1, 10  # seconds

# Statuses that were slow to work out, by job and live version, each with the time when it expires.
_kept: dict[tuple[uuid.UUID, int | None], tuple[Status, float]] = {}


class StepInfo(Output):
    name: str
    job_id: uuid.UUID
    starts_at: Moment | None
    ends_at: Moment | None
    is_running: bool
    has_overrun: bool


class DeadlineTime(Output):
    at: Moment | None = None
    state: DeadlineState = DeadlineState.UNKNOWN
    expected_at: Moment | None = Field(None, description="Once it has succeeded, when it did.")
    slack: float | None = Field(None, description="Seconds to spare. It is negative if late.")
    critical_path: list[str] = Field([], description="What has still to run, first to last.")
    steps: list[StepInfo] = Field([], description="The critical path, with its expected times.")
    why: str = ""
    business_date: date | None = None
    run_id: int | None = Field(None, description="The run that succeeded for it, in time or late.")


class DeadlineInfo(DeadlineTime):
    next: DeadlineTime | None = Field(None, description="The first time that is still to come.")
    previous: DeadlineTime | None = Field(None, description="The last time that has passed.")


def _info(report: DeadlineReport | None) -> DeadlineTime | None:
    return DeadlineTime.model_validate(report) if report else None


@blueprint.app_template_global()
def deadline_status(job: Job) -> tuple[Status, DeadlineReport | None]:
    """Returns the job's status, and the report on the one deadline that its page should show.

    The page asks each second, so a status that was slow to work out is shown again for a while.
    """
    key, began = (job.id, job.live_version), time.monotonic()
    found, kept_until = _kept.get(key, (None, 0))
    if found is None or kept_until < began:
        found = status.of_job(job.id, utcnow(), RECENT)
        if (took := time.monotonic() - began) > SLOW:
            if len(_kept) > 100:
                _kept.clear()
            _kept[key] = (found, began + min(20 * took, LONGEST_KEPT))
    return found, found.shown(utcnow())


@api.get("/jobs/<uuid:job_id>/deadline")
@viewers
@api.output(DeadlineInfo)
def read_deadline(job_id: uuid.UUID) -> DeadlineInfo:
    found = status.of_job(own_job(actor(), job_id, Right.READ).id, now := utcnow(), 1)
    why = "Its deadline has no time left." if found.set_at else "It has no deadline in force."
    return DeadlineInfo(
        **dict(_info(found.shown(now)) or DeadlineTime(why=why)),
        next=_info(found.coming),
        previous=_info(found.passed[0] if found.passed else None),
    )
