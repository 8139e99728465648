"""A job's versions, each as a diff from the one before."""

import uuid

import sqlalchemy as sa
from flask import Blueprint, Response
from sqlalchemy.orm import joinedload

from portal.accounts.models import Right
from portal.clock import utcnow
from portal.db import db
from portal.scheduler.actions import editing
from portal.scheduler.jobs import diffs, versions
from portal.scheduler.jobs.approvals import Approval, Verdict
from portal.scheduler.jobs.job_access import own_job
from portal.scheduler.jobs.models import Job, Version
from portal.web.access import actor, developers, viewers
from portal.web.forms import Form
from portal.web.pages import redirect_to
from portal.web.paging import Paging, paged

blueprint = Blueprint("job_versions", __name__, url_prefix="/jobs/<uuid:job_id>/versions")


def _page(job: Job, form: Form, reverting: int | None = None) -> Response:
    query = sa.select(Version).filter_by(job_id=job.id).options(joinedload(Version.author))
    found = paged(query, Form.from_query().parse(Paging, limit=20), Version.number)
    asked = db.session.scalars(sa.select(Approval).filter_by(job_id=job.id, run_id=None))

    by_version = {approval.version: approval for approval in asked}

    def differences(version: Version) -> list[diffs.Difference]:
        """Compares a version with the one that it was made from, passing over rejected ones."""
        number = version.number - 1
        while (
            number > 1 and number in by_version and by_version[number].verdict is Verdict.REJECTED
        ):
            number -= 1
        before = db.session.get(Version, (job.id, number))
        return diffs.between(
            before and versions.readable(job, before), versions.readable(job, version)
        )

    return form.page(
        "jobs/versions.html",
        job=job,
        found=found,
        approvals=by_version,
        differences=differences,
        reverting=reverting,
    )


@blueprint.get("")
@viewers
def index(job_id: uuid.UUID) -> Response:
    return _page(own_job(actor(), job_id, Right.READ), Form())


@blueprint.get("/<int:_number>/revert")
@viewers
def reload(job_id: uuid.UUID, _number: int) -> Response:
    return redirect_to(".index", job_id=own_job(actor(), job_id, Right.READ).id)


@blueprint.post("/<int:number>/revert")
@developers
def revert(job_id: uuid.UUID, number: int) -> Response:
    job, form = own_job(actor(), job_id), Form()
    with form.attempt():
        if not editing.revert(actor(), job, number, utcnow(), bool(form.text("confirm"))):
            same = f"Nothing was changed: the job is already the same as version {number}."
            return redirect_to("jobs.show", same, job_id=job.id)
        waits = " It waits for approval." if job.version != job.live_version else ""
        notice = f"Reverted to version {number}, as version {job.version}.{waits}"
        if not waits and (failed := form.values.get("run", type=int)):
            return redirect_to(
                "runs.show", f"{notice} Rerun replays this run with it.", run_id=failed
            )
        return redirect_to("jobs.show", notice, job_id=job.id)
    return _page(job, form, number)
