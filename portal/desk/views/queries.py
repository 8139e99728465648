"""Queries as staff see them: search, one query, reassigning and erasing."""

from collections.abc import Sequence
from typing import Any

from flask import Blueprint, Response, request
from pydantic import Field

from portal.accounts.models import Role
from portal.clock import utcnow
from portal.db import get
from portal.desk import changes, letters, managing, tickets, work
from portal.desk.models import Query
from portal.desk.roster import Roster
from portal.desk.views.tickets_api import QueryFacts, ThreadEntry
from portal.web.access import actor, desk_staff, managers
from portal.web.api import Output, api_blueprint, list_of
from portal.web.downloads import download
from portal.web.forms import Form
from portal.web.pages import go, page
from portal.web.paging import Paging, paged

blueprint = Blueprint("queries", __name__, url_prefix="/desk/queries")
api = api_blueprint("queries")


class SearchQuery(managing.Search, Paging):
    pass


class QuerySummary(QueryFacts):
    name: str
    email: str | None


class QueryDetail(QuerySummary):
    messages: list[ThreadEntry]
    earlier: list[int] = Field([])


class Erased(Output):
    numbers: list[int]


def _earlier(query: Query) -> Sequence[Query]:
    held = changes.holder_of(query)
    in_hand = held and held.started_at and held.advisor_id == actor().id
    return work.earlier_queries(query) if in_hand or Role.MANAGER in actor().roles else []


def _page(query: Query, form: Form) -> Response:
    return form.page(
        "desk/query.html",
        query=query,
        holder=changes.holder_of(query),
        earlier=_earlier(query),
        roster=Roster(utcnow()),
        link=letters.link(query),
    )


@blueprint.get("")
@managers
def index() -> Response:
    form = Form.from_query()
    asked = form.parse(SearchQuery)
    return form.page("desk/queries.html", found=paged(managing.search(asked), asked, Query.number))


@blueprint.get("/<int:number>")
@desk_staff
def show(number: int) -> Response:
    return _page(work.readable(actor(), number), Form())


@blueprint.get("/<int:number>/files/<int:message_id>")
@api.get("/desk/queries/<int:number>/files/<int:message_id>")
@desk_staff
@api.file("application/octet-stream")
def file(number: int, message_id: int) -> Response:
    return download(*tickets.file_of(work.readable(actor(), number), message_id))


@blueprint.post("/<int:number>/reassign")
@managers
def reassign(number: int) -> Response:
    query, form = get(Query, number, "query"), Form()
    with form.attempt():
        managing.reassign(actor(), query, form.parse(work.Destination), utcnow())
        return go("queries.show", "Reassigned.", number=number)
    return _page(query, form)


@blueprint.post("/<int:number>/cancel")
@managers
def cancel(number: int) -> Response:
    managing.cancel(actor(), get(Query, number, "query"), utcnow())
    return go("queries.index", f"Ticket {number} is cancelled.")


@api.post("/desk/queries/<int:number>/cancel")
@managers
@api.output(QuerySummary)
def cancel_for_customer(number: int) -> Query:
    managing.cancel(actor(), query := get(Query, number, "query"), utcnow())
    return query


@blueprint.route("/<int:number>/erase", methods=["GET", "POST"])
@managers
def erase(number: int) -> Response:
    query = get(Query, number, "query")
    if request.method != "POST":
        return page("desk/erase.html", query=query, theirs=managing.of_the_same_customer(query))
    managing.erase(actor(), query, utcnow())
    return go("queries.show", "The customer’s personal data is erased.", number=number)


@api.get("/desk/queries")
@managers
@api.input(SearchQuery, location="query", arg_name="asked")
@api.output(list_of(QuerySummary))
def search_queries(asked: SearchQuery) -> dict[str, Any]:
    return paged(managing.search(asked), asked, Query.number).json()


@api.get("/desk/queries/<int:number>")
@desk_staff
@api.output(QueryDetail)
def read_query(number: int) -> QueryDetail:
    query = work.readable(actor(), number)
    detail = QueryDetail.model_validate(query)
    detail.earlier = [each.number for each in _earlier(query)]
    return detail


@api.post("/desk/queries/<int:number>/reassign")
@managers
@api.input(work.Destination, arg_name="body")
@api.output(QuerySummary)
def reassign_query(number: int, body: work.Destination) -> Query:
    query = get(Query, number, "query")
    managing.reassign(actor(), query, body, utcnow())
    return query


@api.post("/desk/queries/<int:number>/erase")
@managers
@api.output(Erased)
def erase_customer(number: int) -> Erased:
    return Erased(numbers=managing.erase(actor(), get(Query, number, "query"), utcnow()))
