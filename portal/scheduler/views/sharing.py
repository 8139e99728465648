"""Whom a job is shared with, as a page and in the API."""

import uuid
from typing import Any

import sqlalchemy as sa
from flask import Blueprint, Response
from pydantic import AliasPath, Field

from portal.accounts.models import Right, Team
from portal.clock import utcnow
from portal.db import db
from portal.fields import Moment
from portal.scheduler.jobs import shares
from portal.scheduler.jobs.job_access import own_job
from portal.scheduler.jobs.shares import NewShare, Share
from portal.web.access import actor, developers, viewers
from portal.web.api import Output, api_blueprint, list_of
from portal.web.forms import Form
from portal.web.idempotency import idempotent
from portal.web.pages import redirect_to

blueprint = Blueprint("sharing", __name__, url_prefix="/jobs/<uuid:job_id>/shares")
api = api_blueprint("shares")


class ShareInfo(Output):
    id: int
    email: str | None = Field(None, validation_alias=AliasPath("user", "email"))
    team: str | None = Field(None, validation_alias=AliasPath("team", "name"))
    shared_by: str
    shared_at: Moment


@blueprint.route("", methods=["GET", "POST"])
@viewers
def index(job_id: uuid.UUID) -> Response:
    job, form = own_job(actor(), job_id, Right.READ), Form()
    if form.posted:
        own_job(actor(), job_id)
        with form.attempt():
            share, is_new = shares.add(actor(), job, form.parse(NewShare), utcnow())
            notice = f"It is {'now' if is_new else 'already'} shared with {share.whom}."
            return redirect_to(".index", notice, job_id=job.id)
    teams = db.session.scalars(sa.select(Team.name).order_by(Team.name)).all()
    return form.page("jobs/shares.html", job=job, shares=shares.of_job(job), teams=teams)


@blueprint.post("/<int:share_id>/delete")
@developers
def delete(job_id: uuid.UUID, share_id: int) -> Response:
    whom = shares.remove(actor(), own_job(actor(), job_id), share_id, utcnow())
    return redirect_to(".index", f"It is no longer shared with {whom}.", job_id=job_id)


@api.get("/jobs/<uuid:job_id>/shares")
@viewers
@api.output(list_of(ShareInfo))
def list_shares(job_id: uuid.UUID) -> dict[str, Any]:
    return {"items": shares.of_job(own_job(actor(), job_id, Right.READ))}


@api.post("/jobs/<uuid:job_id>/shares")
@developers
@api.input(NewShare, arg_name="body")
@idempotent
@api.output(ShareInfo, 201)
def share_job(job_id: uuid.UUID, body: NewShare) -> Share:
    """Lets a person, or everyone in a team, run the job and read their own runs' output."""
    return shares.add(actor(), own_job(actor(), job_id), body, utcnow())[0]


@api.delete("/jobs/<uuid:job_id>/shares/<int:share_id>")
@developers
@api.output({}, 204)
def remove_share(job_id: uuid.UUID, share_id: int) -> str:
    shares.remove(actor(), own_job(actor(), job_id), share_id, utcnow())
    return ""
