"""The dead letter inbox, as a page and in the API."""

import uuid
from collections import defaultdict
from typing import Any

import sqlalchemy as sa
from flask import Blueprint, Response
from pydantic import Field
from sqlalchemy.orm import joinedload

from portal.alerts import dead_letters
from portal.alerts.dead_letters import Verb
from portal.alerts.models import DeadLetter, DeadLetterState
from portal.clock import utcnow
from portal.db import db, get
from portal.fields import Input, Moment, Text
from portal.scheduler.jobs.models import Dependency, Job, JobState
from portal.tasks.models import Task
from portal.tasks.views.tasks import accepted
from portal.web.access import actor, operators, viewers
from portal.web.api import Output, api_blueprint, list_of, may_be_a_task
from portal.web.forms import Form
from portal.web.idempotency import idempotent
from portal.web.pages import page, redirect_to
from portal.web.paging import Page, Paging, paged

blueprint = Blueprint("dead_letters", __name__, url_prefix="/dead-letters")
api = api_blueprint("dead letters")


class DeadLetterInfo(Output):
    id: int
    run_id: int | None
    job_id: uuid.UUID | None
    title: str
    cause: str
    state: DeadLetterState
    note: str | None
    repair_run_id: int | None
    replay_run_id: int | None
    created_at: Moment


class DeadLetterQuery(Paging):
    state: DeadLetterState = DeadLetterState.OPEN
    cause: str | None = None


class Cause(Input):
    cause: Text


class Settled(Output):
    ids: list[int]
    refused: list[str] = Field(description="The dead letters that stay open, each with the reason.")


def _page_of(filters: DeadLetterQuery) -> Page[DeadLetter]:
    query = sa.select(DeadLetter).where(
        dead_letters.visible_to(actor()), DeadLetter.state == filters.state
    )
    return paged(
        query.filter_by(cause=filters.cause) if filters.cause else query, filters, DeadLetter.id
    )


def _followers(visible: sa.ColumnElement[bool]) -> dict[str, list[Job]]:
    """Returns, for each cause, the dependants of the jobs that have failed with that cause."""
    pairs = (
        sa.select(DeadLetter.cause, Dependency.job_id)
        .join(Dependency, Dependency.upstream_id == DeadLetter.job_id)
        .where(visible, DeadLetter.state == DeadLetterState.OPEN, DeadLetter.run_id.is_not(None))
        .where(Dependency.follows)
        .distinct()
        .subquery()
    )
    query = sa.select(pairs.c.cause, Job).join(pairs, pairs.c.job_id == Job.id)
    query = query.where(Job.state != JobState.DELETED).options(joinedload(Job.team))
    found: dict[str, list[Job]] = defaultdict(list)
    for cause, job in db.session.execute(query.order_by(Job.name_key).limit(1000)):
        found[cause].append(job)
    return found


@blueprint.get("")
@viewers
def index() -> Response:
    filters, visible = Form.from_query().parse(DeadLetterQuery), dead_letters.visible_to(actor())
    newest = sa.func.max(DeadLetter.created_at)
    groups = sa.select(
        DeadLetter.cause,
        sa.func.count(),
        newest,
        sa.func.min(DeadLetter.title),
        sa.func.count(DeadLetter.title.distinct()),
        sa.func.min(DeadLetter.id),
        sa.func.count().filter(dead_letters.open_to(actor())),
    )
    groups = (
        groups.where(visible, DeadLetter.state == DeadLetterState.OPEN)
        .group_by(DeadLetter.cause)
        .order_by(newest.desc())
        .limit(100)
    )
    repairing = (
        sa.select(DeadLetter)
        .where(visible, DeadLetter.state == DeadLetterState.REPAIRING)
        .limit(20)
    )
    return page(
        "alerts/dead_letters.html",
        followers=_followers(visible),
        groups=db.session.execute(
            groups.having(DeadLetter.cause == filters.cause) if filters.cause else groups
        ).all(),
        found=_page_of(filters) if filters.cause else None,
        repairing=db.session.scalars(repairing).all(),
    )


@blueprint.post("/<int:letter_id>/<any(replay, dismiss):verb>")
@operators
def settle(letter_id: int, verb: Verb) -> Response:
    dead_letter = get(DeadLetter, letter_id, "dead letter")
    dead_letters.replay_or_dismiss(actor(), dead_letter, verb, utcnow())
    if dead_letter.replay_run_id:
        return redirect_to("runs.show", run_id=dead_letter.replay_run_id)
    return redirect_to("dead_letters.index", f"The dead letter is {dead_letter.state}.")


@blueprint.post("/<any(replay, dismiss):verb>")
@operators
def settle_group(verb: Verb) -> Response:
    result = dead_letters.replay_or_dismiss_group(
        actor(), Form().parse(Cause).cause, verb, utcnow()
    )
    if isinstance(result, Task):
        return redirect_to("tasks.show", task_id=result.id)
    notice = dead_letters.describe_outcome(verb, len(result.ids), result.refused)
    return redirect_to("dead_letters.index", notice, warning=bool(result.refused))


@api.get("/dead-letters")
@viewers
@api.input(DeadLetterQuery, location="query", arg_name="filters")
@api.output(list_of(DeadLetterInfo))
def list_dead_letters(filters: DeadLetterQuery) -> dict[str, Any]:
    return _page_of(filters).json()


@api.post("/dead-letters/<int:letter_id>/replay", defaults={"verb": "replay"})
@api.post("/dead-letters/<int:letter_id>/dismiss", defaults={"verb": "dismiss"})
@operators
@idempotent
@api.output(DeadLetterInfo)
def settle_dead_letter(letter_id: int, verb: Verb) -> DeadLetter:
    dead_letters.replay_or_dismiss(
        actor(), dead_letter := get(DeadLetter, letter_id, "dead letter"), verb, utcnow()
    )
    return dead_letter


@api.post("/dead-letters/replay", defaults={"verb": "replay"})
@api.post("/dead-letters/dismiss", defaults={"verb": "dismiss"})
@operators
@api.input(Cause, arg_name="body")
@api.output(Settled)
@may_be_a_task
def settle_dead_letters(verb: Verb, body: Cause) -> Settled | Response:
    result = dead_letters.replay_or_dismiss_group(actor(), body.cause, verb, utcnow())
    return accepted(result) if isinstance(result, Task) else Settled.model_validate(result)
