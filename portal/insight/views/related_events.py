"""Receives timing events through the API, and lists the events that share a correlation id."""

import re
from typing import Annotated, Any

import sqlalchemy as sa
from flask import Blueprint, Response, request
from pydantic import Field, RootModel, TypeAdapter, model_validator
from sqlalchemy.orm import joinedload, selectinload

from portal.accounts import access
from portal.alerts.models import Incident, IncidentKind
from portal.db import db
from portal.errors import Conflict
from portal.fields import Moment
from portal.insight import timings
from portal.insight.timings import Timing
from portal.runtime.correlation import correlation_id
from portal.scheduler.runs.attempts import callbacks
from portal.scheduler.runs.models import Run, correlation_of
from portal.scheduler.views.team_values import ForTeam
from portal.web.access import actor, developers, public, viewers
from portal.web.api import Output, api_blueprint, list_of
from portal.web.forms import Form
from portal.web.pages import page

blueprint = Blueprint("related_events", __name__)
api = api_blueprint("events")

MAX_EVENTS = 500


class Events(
    RootModel[timings.Event | Annotated[list[timings.Event], Field(max_length=MAX_EVENTS)]]
):
    """One event, or a list of them."""

    @model_validator(mode="wrap")
    @classmethod
    def _validate_one_or_many(cls, body: object, _handler: object) -> "Events":
        # The type is chosen here, or a mistake in one event would also be reported as "not a list".
        kind: Any = (
            Annotated[list[timings.Event], Field(max_length=MAX_EVENTS)]
            if isinstance(body, list)
            else timings.Event
        )
        return cls.model_construct(TypeAdapter(kind).validate_python(body))

    @property
    def all(self) -> list[timings.Event]:
        return self.root if isinstance(self.root, list) else [self.root]


class Accepted(Output):
    accepted: int


class RelatedEvent(Output):
    at: Moment
    source: str
    what: str
    duration: float | None = None
    level: str = "info"
    detail: str = ""
    trace: str | None = None
    path: str | None = None


def _related_events(correlation: str) -> list[RelatedEvent]:
    teams = access.readable_team_ids(actor())
    own = (
        sa.and_(Run.id == int(correlation[4:]), Run.correlation.is_(None))
        if re.fullmatch("run-[0-9]{1,18}", correlation)
        else sa.false()
    )
    found = sa.select(Run).where((Run.correlation == correlation) | own, Run.team_id.in_(teams))
    runs = db.session.scalars(
        found.options(joinedload(Run.job), selectinload(Run.events)).limit(100)
    ).all()
    # Rota's own events are for admins, except the requests and deliveries of the reader's own runs.
    visible = (
        sa.true()
        if actor().is_admin
        else Timing.team_id.in_(teams)
        | (Timing.team_id.is_(None) & Timing.component.in_(["web", "outbox"] if runs else []))
    )
    entries = [
        RelatedEvent(
            at=each.at,
            source=each.source,
            what=" ".join(filter(None, (f"{each.component}:", each.operation, each.stage))),
            duration=each.duration,
            level=each.level,
            detail=" ".join(filter(None, (each.work_item, each.message, each.error))),
            trace=each.trace if each.team_id or actor().is_admin else None,
        )
        for each in db.session.scalars(
            sa.select(Timing).where(Timing.correlation == correlation, visible).limit(MAX_EVENTS)
        )
    ]
    for run in runs:
        entries += [
            RelatedEvent(
                at=event.at,
                source="history",
                what=f"{run.job.name}, run {run.id}: {event.state}",
                detail=event.note or "",
                path=f"/runs/{run.id}",
            )
            for event in run.events
        ]
    for incident in db.session.scalars(
        sa.select(Incident).where(Incident.correlation == correlation, Incident.team_id.in_(teams))
    ):
        if incident.kind is IncidentKind.SUCCEEDED:
            what = f"Notified: {incident.title}"
            entries.append(RelatedEvent(at=incident.opened_at, source="alerts", what=what))
            continue
        entries.append(
            RelatedEvent(
                at=incident.opened_at,
                source="alerts",
                what=f"Alert: {incident.title}",
                level="warning",
            )
        )
        if incident.closed_at:
            entries.append(RelatedEvent(at=incident.closed_at, source="alerts", what="Recovered"))
    return sorted(entries, key=lambda entry: entry.at)


@blueprint.get("/trail")
@viewers
def show() -> Response:
    correlation = request.args.get("correlation", "").strip()
    return page(
        "insight/related_events.html",
        form=Form.from_query(),
        entries=_related_events(correlation) if correlation else None,
    )


@api.get("/trail/<path:correlation>")
@viewers
@api.output(list_of(RelatedEvent))
def read_trail(correlation: str) -> dict[str, Any]:
    return {"items": _related_events(correlation)}


@api.post("/events")
@developers
@api.input(ForTeam, location="query", arg_name="query")
@api.input(Events, arg_name="body")
@api.output(Accepted, 202)
def send_events(query: ForTeam, body: Events) -> Accepted:
    for_admins = actor().is_admin and not query.team and len(actor().teams) != 1
    timings.accept(
        body.all,
        None if for_admins else access.chosen_team(actor(), query.team).id,
        correlation_id.get(),
    )
    return Accepted(accepted=len(body.all))


@api.post("/callbacks/<key>/events")
@public
@api.input(Events, arg_name="body")
@api.output(Accepted, 202)
def send_events_of_a_run(key: str, body: Events) -> Accepted:
    """A running payload posts to its ROTA_PROGRESS_URL followed by /events, and needs no token."""
    run = db.session.get_one(Run, callbacks.attempt_for(key).run_id)
    if not run.is_open:
        raise Conflict("This run is over.")
    masker = callbacks.masker_for(run, key)
    masked = [
        event.model_copy(
            update={name: masker.text(value) for name, value in event if isinstance(value, str)}
        )
        for event in body.all
    ]
    timings.accept(masked, run.team_id, correlation_of(run))
    return Accepted(accepted=len(body.all))
