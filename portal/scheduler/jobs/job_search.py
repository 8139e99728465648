"""Searching for jobs. Every developer may see any job's name, team, schedule and state."""

import uuid
from typing import Annotated

import sqlalchemy as sa
from pydantic import BaseModel, Field
from sqlalchemy.orm import joinedload, selectinload

from portal.accounts.models import Team
from portal.fields import AnyCase, Line
from portal.scheduler.jobs.models import Job, JobState, Tag


class Filter(BaseModel):
    q: Line = Field("", description="Text in the name.")
    team: Annotated[Line, AnyCase] = ""
    tag: Annotated[Line, AnyCase] = ""
    state: JobState | None = Field(None, description="Without it, all that are not deleted.")
    box: uuid.UUID | None = Field(None, description="Only the members of the box with this id.")


def search(given: Filter) -> sa.Select[Job]:
    query = sa.select(Job).options(
        joinedload(Job.team),
        joinedload(Job.owner),
        joinedload(Job.current),
        joinedload(Job.live),
        selectinload(Job.tags),
    )
    waits = Job.live_version.is_distinct_from(Job.version)
    match given.state:
        case None:
            query = query.where(Job.state != JobState.DELETED)
        case JobState.ACTIVE:
            query = query.where(Job.state == JobState.ACTIVE, ~waits)
        case JobState.PENDING_APPROVAL:
            query = query.where(Job.state == JobState.ACTIVE, waits, ~Job.rejected)
        case JobState.REJECTED:
            query = query.where(Job.state == JobState.ACTIVE, Job.rejected)
        case state:
            query = query.where(Job.state == state)
    for word in given.q.casefold().split()[:10]:
        query = query.where(Job.name_key.contains(word, autoescape=True))
    if given.team:
        query = query.where(Job.team.has(Team.name == given.team))
    if given.tag:
        query = query.where(Job.tags.any(Tag.tag == given.tag))
    return query.where(Job.box_id == given.box) if given.box else query
