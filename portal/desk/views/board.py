"""The manager's live board, as a page and in the API."""

from datetime import datetime, timedelta

import sqlalchemy as sa
from flask import Blueprint, Response
from pydantic import Field
from sqlalchemy.orm import joinedload

from portal.clock import utcnow
from portal.db import db
from portal.desk import service_levels, settings
from portal.desk.dispatch.availability import AdvisorStatus
from portal.desk.dispatch.roster import Roster
from portal.desk.forecast import estimates
from portal.desk.inbox import quarantine
from portal.desk.inbox_models import MailState
from portal.desk.models import Query, QueryState
from portal.desk.queries import mailbox_health, merging, tickets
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


class QueryInLine(QueryInfo):
    reserved_advisor: str | None = None
    reserved_until: Moment | None
    has_duplicate: bool = Field(False, description="Another open ticket has its address.")


class TargetAtRisk(Output):
    number: int
    target: service_levels.Target
    seconds_left: float = Field(
        description="Of open time. It is negative once the target is missed."
    )
    due_at: Moment | None
    missed: bool
    subject: str = ""
    advisor: str | None = None


class Board(Output):
    waiting: int = Field(description="The whole line, including those that start later.")
    starting_later: int
    longest_wait_since: Moment | None
    line: list[QueryInLine] = Field(description="Those who wait now, then those who start later.")
    at_risk: list[TargetAtRisk] = Field(description="The most urgent, of `at_risk_count`.")
    at_risk_count: int
    email_waiting: int
    email_held: int
    mailbox_problem: str | None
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


def _line(now: datetime) -> list[QueryInLine]:
    waiting = sa.select(Query).filter_by(state=QueryState.WAITING).limit(MAX_QUERIES_SHOWN)
    waiting = waiting.options(joinedload(Query.topic), joinedload(Query.preferred))
    waiting_now = waiting.where(Query.waits_at(now))
    later = waiting.where(Query.not_before > now).order_by(Query.not_before, Query.number)
    queries = [*db.session.scalars(waiting_now.order_by(Query.number)), *db.session.scalars(later)]
    repeated = merging.addresses_with_duplicates(queries)
    line = [QueryInLine.model_validate(query) for query in queries]
    for entry, query in zip(line, queries, strict=True):
        advisor = query.reserved_for(now)
        entry.reserved_advisor = advisor and advisor.name
        entry.has_duplicate = query.email in repeated
    return line


def _at_risk(pending: list[service_levels.PendingTarget], roster: Roster) -> list[TargetAtRisk]:
    shown = [TargetAtRisk.model_validate(each) for each in pending[:MAX_QUERIES_SHOWN]]
    named = sa.select(Query.number, Query.subject).where(Query.number.in_(e.number for e in shown))
    subjects = dict(db.session.execute(named).all()) if shown else {}
    holders = {each.query_number: each.advisor.name for each in roster.open_assignments}
    for each in shown:
        each.subject, each.advisor = subjects.get(each.number, ""), holders.get(each.number)
    return shown


def _board() -> Board:
    now = utcnow()
    roster, waiting = Roster(now), tickets.line_length()
    held, made = estimates.promises_held(now - timedelta(days=7))
    unstaffed = roster.unstaffed_topics()
    pending = service_levels.at_risk(now)
    email = quarantine.counts()
    return Board(
        waiting=waiting,
        starting_later=max(0, waiting - tickets.waiting_now(now)),
        longest_wait_since=tickets.longest_wait_since(now),
        line=_line(now),
        at_risk=_at_risk(pending, roster),
        at_risk_count=len(pending),
        email_waiting=email.get(MailState.WAITING, 0),
        email_held=email.get(MailState.HELD, 0),
        mailbox_problem=mailbox_health.problem(now),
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
