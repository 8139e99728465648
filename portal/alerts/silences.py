"""Silences a job's alerts until a time. Its incidents still open, and only their messages wait."""

import uuid
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Annotated

import sqlalchemy as sa
from pydantic import Field

from portal.accounts.models import Right, User
from portal.alerts.models import Silence
from portal.db import db, transaction
from portal.errors import Invalid
from portal.fields import Input, Line, Moment
from portal.scheduler.jobs import job_access
from portal.scheduler.jobs.models import Job, tree_of, with_their_boxes
from portal.text import iso

LONGEST = timedelta(days=366)


class NewSilence(Input):
    until: Moment
    reason: Annotated[Line, Field(max_length=500)] = ""


def among(job_ids: Collection[uuid.UUID], now: datetime) -> set[uuid.UUID]:
    """Returns those of these jobs that are silenced, by their own silence or by a box's."""
    in_force = sa.select(Silence.job_id).where(Silence.until > now)
    silenced = db.session.scalars(in_force).all() if job_ids else ()
    return set(job_ids).intersection(db.session.scalars(tree_of(silenced))) if silenced else set()


def covering(job: Job, now: datetime) -> Silence | None:
    """Returns the silence, its own or a box's, that lasts longest."""
    query = sa.select(Silence).where(Silence.job_id.in_(with_their_boxes([job.id])))
    return db.session.scalar(query.where(Silence.until > now).order_by(Silence.until.desc()))


def own(job: Job, now: datetime) -> Silence | None:
    return db.session.scalar(sa.select(Silence).filter_by(job_id=job.id).where(Silence.until > now))


@transaction()
def put(actor: User, job: Job, given: NewSilence, now: datetime) -> Silence:
    """The new silence replaces any that the job already has."""
    job_access.authorize_and_lock(actor, job, Right.OPERATE)
    if not now < given.until <= now + LONGEST:
        raise Invalid("Give a time in the future, at most a year away.", "until")
    job_access.record_audit(
        actor, "silenced", job, now, f"{given.reason} (until {iso(given.until)})".strip()
    )
    return db.session.merge(Silence(job_id=job.id, set_by=actor.email, **dict(given)))


@transaction()
def end(actor: User, job: Job, now: datetime) -> bool:
    """Returns whether the job had a silence of its own. A box's silence stays."""
    job_access.authorize_and_lock(actor, job, Right.OPERATE)
    if silence := own(job, now):
        db.session.delete(silence)
        job_access.record_audit(actor, "silence_ended", job, now)
    return silence is not None
