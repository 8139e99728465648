"""Queries as staff see them: search, one query, reassigning, cancelling and erasing."""

from collections.abc import Sequence

from flask import Blueprint, Response, make_response, url_for
from pydantic import Field

from portal.accounts.models import Role
from portal.clock import utcnow
from portal.db import get
from portal.desk import transitions
from portal.desk.dispatch.roster import Roster
from portal.desk.models import Query
from portal.desk.queries import (
    addresses,
    advisor_actions,
    emails,
    erasure,
    manager_actions,
    tickets,
)
from portal.desk.views.tickets_api import QueryInfo, ThreadEntry
from portal.timetable.words import listed
from portal.web.access import actor, desk_staff, managers
from portal.web.api import Output, api_blueprint, list_of
from portal.web.downloads import download
from portal.web.forms import Form
from portal.web.pages import htmx, redirect_to
from portal.web.paging import Paging, paged

blueprint = Blueprint("queries", __name__, url_prefix="/desk/queries")
api = api_blueprint("queries")


class SearchQuery(manager_actions.Search, Paging):
    pass


class QuerySummary(QueryInfo):
    name: str
    email: str | None


class QueryDetail(QuerySummary):
    messages: list[ThreadEntry]
    earlier: list[int] = Field([])


class Erased(Output):
    numbers: list[int]
    kept: list[int] = Field(description="Other tickets with this address that were not erased.")


def _visible_linked_queries(query: Query) -> Sequence[Query]:
    assignment = transitions.open_assignment_of(query)
    is_working_on_it = assignment and assignment.started_at and assignment.advisor_id == actor().id
    return (
        addresses.linked_queries(query) if is_working_on_it or Role.MANAGER in actor().roles else []
    )


def _page(query: Query, form: Form) -> Response:
    return form.page(
        "desk/query.html",
        query=query,
        assignment=transitions.open_assignment_of(query),
        earlier=_visible_linked_queries(query),
        roster=Roster(utcnow()),
        link=emails.link(query),
    )


@blueprint.get("")
@managers
def index() -> Response:
    form = Form.from_query()
    search = form.parse(SearchQuery)
    return form.page(
        "desk/queries.html", found=paged(manager_actions.search(search), search, Query.number)
    )


@blueprint.get("/<int:number>")
@desk_staff
def show(number: int) -> Response:
    query = advisor_actions.readable_query(actor(), number)
    if query.erased and htmx:
        # The page was opened before the erasure. Its title holds the customer's words too, so
        # the whole page is reloaded.
        return make_response("", 204, {"HX-Redirect": url_for("queries.show", number=number)})
    return _page(query, Form())


@blueprint.get("/<int:number>/files/<int:message_id>")
@api.get("/desk/queries/<int:number>/files/<int:message_id>")
@desk_staff
@api.file("application/octet-stream")
def file(number: int, message_id: int) -> Response:
    return download(*tickets.file_of(advisor_actions.readable_query(actor(), number), message_id))


def _reassignment_notice(outcome: manager_actions.Reassignment) -> str:
    routing, sentences = outcome.routing, []
    if outcome.taken_from:
        goes = f"offered to {routing.offered_to.name}" if routing.offered_to else "back in line"
        sentences.append(f"It is taken from {outcome.taken_from.name}, and is {goes}.")
    elif routing.offered_to:
        sentences.append(f"It is offered to {routing.offered_to.name}.")
    if routing.new_topic:
        sentences.append(f"Its topic is now {routing.new_topic.name}.")
    if routing.noted:
        sentences.append("Your note is added.")
    return " ".join(sentences) or "Nothing was changed. Choose another advisor or topic."


@blueprint.post("/<int:number>/reassign")
@managers
def reassign(number: int) -> Response:
    query, form = get(Query, number, "query"), Form()
    with form.attempt():
        outcome = manager_actions.reassign(
            actor(), query, form.parse(advisor_actions.Destination), utcnow()
        )
        return redirect_to("queries.show", _reassignment_notice(outcome), number=number)
    return _page(query, form)


@blueprint.route("/<int:number>/cancel", methods=["GET", "POST"])
@managers
def cancel(number: int) -> Response:
    query, form = get(Query, number, "query"), Form()
    if form.posted:
        with form.attempt():
            fields = form.parse(manager_actions.Cancellation, reason=form.text("reason"))
            if manager_actions.cancel(actor(), query, fields, utcnow()):
                email_notice = "The customer is told why, on their page and by email."
            else:
                email_notice = "The customer’s page says why. They were not emailed."
            return redirect_to("queries.index", f"Ticket {number} is cancelled. {email_notice}")
    return form.page(
        "desk/cancel.html", query=query, assignment=transitions.open_assignment_of(query)
    )


@api.post("/desk/queries/<int:number>/cancel")
@managers
@api.input(manager_actions.Cancellation, arg_name="body")
@api.output(QuerySummary)
def cancel_for_customer(number: int, body: manager_actions.Cancellation) -> Query:
    manager_actions.cancel(actor(), query := get(Query, number, "query"), body, utcnow())
    return query


def _erasure_notice(outcome: erasure.Plan) -> str:
    def named(queries: list[Query]) -> str:
        if len(queries) > 20:  # a notice travels in a cookie, which has no room for a long list
            return f"{len(queries)} tickets"
        numbers = listed([str(query.number) for query in queries])
        return f"ticket {numbers}" if len(queries) == 1 else f"tickets {numbers}"

    if not outcome.erased:
        return "This ticket had already been erased."
    notice = f"The customer’s personal data is erased from {named(outcome.erased)}."
    return f"{notice} The address is still on {named(outcome.kept)}." if outcome.kept else notice


@blueprint.route("/<int:number>/erase", methods=["GET", "POST"])
@managers
def erase(number: int) -> Response:
    query = get(Query, number, "query")
    plan = erasure.plan(query)
    form = Form({"also": [each.number for each in plan.erased]})
    if form.posted:
        with form.attempt():
            fields = form.parse(erasure.Erasure, also=form.values.getlist("also"))
            outcome = erasure.erase(actor(), query, fields, utcnow())
            return redirect_to("queries.show", _erasure_notice(outcome), number=number)
    others = [each for each in (*plan.erased, *plan.kept) if each is not query]
    return form.page("desk/erase.html", query=query, others=others)


@api.get("/desk/queries")
@managers
@api.input(SearchQuery, location="query", arg_name="search")
@api.output(list_of(QuerySummary))
def search_queries(search: SearchQuery) -> dict[str, object]:
    return paged(manager_actions.search(search), search, Query.number).json()


@api.get("/desk/queries/<int:number>")
@desk_staff
@api.output(QueryDetail)
def read_query(number: int) -> QueryDetail:
    query = advisor_actions.readable_query(actor(), number)
    detail = QueryDetail.model_validate(query)
    detail.earlier = [each.number for each in _visible_linked_queries(query)]
    return detail


@api.post("/desk/queries/<int:number>/reassign")
@managers
@api.input(advisor_actions.Destination, arg_name="body")
@api.output(QuerySummary)
def reassign_query(number: int, body: advisor_actions.Destination) -> Query:
    query = get(Query, number, "query")
    manager_actions.reassign(actor(), query, body, utcnow())
    return query


@api.post("/desk/queries/<int:number>/erase")
@managers
@api.input(erasure.Erasure, arg_name="body")
@api.output(Erased)
def erase_customer(number: int, body: erasure.Erasure) -> Erased:
    outcome = erasure.erase(actor(), get(Query, number, "query"), body, utcnow())
    return Erased(
        numbers=[each.number for each in outcome.erased],
        kept=[each.number for each in outcome.kept],
    )
