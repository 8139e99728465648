"""The manager's live board, as a page and in the API."""

from datetime import timedelta

import sqlalchemy as sa
from flask import Blueprint, Response
from pydantic import Field
from sqlalchemy.orm import joinedload

from portal.clock import utcnow
from portal.db import db
from portal.desk import settings
from portal.desk.dispatch.availability import AdvisorStatus
from portal.desk.dispatch.roster import Roster
from portal.desk.forecast import estimates
from portal.desk.models import Query, QueryState
from portal.desk.queries import tickets
from portal.desk.views.tickets_api import QueryInfo
from portal.fields import Moment
from portal.web.access import desk_staff, managers
from portal.web.api import Output, api_blueprint, list_of
from portal.web.pages import page

blueprint = Blueprint("board", __name__)
api = api_blueprint("board")

MAX_QUERIES_SHOWN = 50


class OpenAssignmentInfo(Output):
    query_number: int
    advisor: str
    since: Moment
    started: bool
    flag: str | None


class AdvisorState(Output):
    id: int
    name: str
    status: str = AdvisorStatus.OFF_DUTY
    next_available_at: Moment | None = None
    holding: list[int] = Field([])
    rota_is_unreadable: bool = False


class Board(Output):
    waiting: int
    longest_wait_since: Moment | None
    line: list[QueryInfo]
    advisors: list[AdvisorState]
    assignments: list[OpenAssignmentInfo]
    unstaffed_topics: list[str]
    promises_made: int
    promises_held: int


def _advisor_states(roster: Roster) -> list[AdvisorState]:
    states = [AdvisorState(id=user.id, name=user.name) for user in settings.advisors()]
    for state in states:
        if entry := roster.entries.get(state.id):
            state.status, state.next_available_at = entry.status, roster.next_available(entry)
            state.holding = [each.query_number for each in entry.assignments]
            state.rota_is_unreadable = entry.rota_is_unreadable
    return states


def _board() -> Board:
    now = utcnow()
    roster, waiting = Roster(now), Query.state == QueryState.WAITING
    line = sa.select(Query).where(waiting).options(joinedload(Query.topic)).order_by(Query.number)
    held, made = estimates.promises_held(now - timedelta(days=7))
    unstaffed = roster.unstaffed_topics()
    return Board(
        waiting=tickets.line_length(),
        longest_wait_since=tickets.longest_wait_since(now),
        line=[
            QueryInfo.model_validate(query)
            for query in db.session.scalars(line.limit(MAX_QUERIES_SHOWN))
        ],
        advisors=_advisor_states(roster),
        assignments=[
            OpenAssignmentInfo(
                query_number=each.query_number,
                advisor=each.advisor.name,
                since=each.started_at or each.offered_at,
                started=each.started_at is not None,
                flag=roster.flag(each),
            )
            for each in roster.open_assignments
        ],
        unstaffed_topics=[t.name for t in settings.topics() if t.id in unstaffed and not t.retired],
        promises_made=made,
        promises_held=held,
    )


@blueprint.get("/desk")
@managers
def show() -> Response:
    return page("desk/board.html", board=_board(), now=utcnow())


@api.get("/desk/board")
@managers
@api.output(Board)
def read_board() -> Board:
    return _board()


@api.get("/advisors")
@desk_staff
@api.output(list_of(AdvisorState))
def list_advisors() -> dict[str, object]:
    return {"items": _advisor_states(Roster(utcnow()))}
