"""Queries as staff see them: search, one query, notes, reassigning, cancelling and erasing."""

from typing import Annotated

import sqlalchemy as sa
from flask import Blueprint, Response, make_response, url_for
from pydantic import Field
from sqlalchemy.orm import joinedload

from portal.clock import utcnow
from portal.db import db, get
from portal.desk import service_levels, transitions
from portal.desk.dispatch.roster import Roster
from portal.desk.inbox_models import IncomingMail
from portal.desk.models import Query
from portal.desk.queries import (
    addresses,
    advisor_actions,
    attachments,
    emails,
    erasure,
    manager_actions,
    merging,
    reading,
    routing,
    search,
    tickets,
)
from portal.desk.views.notices import routing_notice
from portal.desk.views.tickets_api import QueryInfo, ThreadEntry
from portal.desk.views.uploads import MAX_UPLOAD_BYTES, uploaded_files
from portal.errors import Conflict
from portal.fields import Input, Moment, Required
from portal.timetable.words import listed
from portal.web.access import actor, desk_staff, managers
from portal.web.api import Output, api_blueprint
from portal.web.downloads import download
from portal.web.forms import Form
from portal.web.idempotency import idempotent
from portal.web.pages import forget_draft, htmx, redirect_to
from portal.web.paging import Page, Paging, paged
from portal.web.searching import results_of, searched
from portal.web.security import accepts

blueprint = Blueprint("queries", __name__, url_prefix="/desk/queries")
api = api_blueprint("queries")


class SearchQuery(search.Filters, Paging):
    pass


class QuerySummary(QueryInfo):
    name: str
    email: str | None
    by_email: bool
    bounce: str | None = Field(description="Why email does not reach the customer, if it does not.")
    merged_into: int | None
    preferred_advisor_id: int | None = Field(validation_alias="prefer_id")
    reserved_until: Moment | None = Field(
        description="Until then, only that advisor is offered it."
    )


class TargetResult(Output):
    seconds: float = Field(description="The open time that it has taken.")
    target: float | None
    reached: bool
    met: bool | None = Field(description="Null if there is no target, or no verdict yet.")


class QueryDetail(QuerySummary):
    messages: list[ThreadEntry]
    earlier: list[int] = Field([])
    duplicates: list[int] = Field([], description="The other open tickets with its address.")
    targets: dict[service_levels.Target, TargetResult] = Field({})


class _NoteForm(Input):
    """Its field has a name of its own, so that a note can never be taken for a reply."""

    private_note: Annotated[tickets.LongText, Required]


class Noted(Output):
    """It holds no personal data, because it is stored for a day to answer a repeated request."""

    number: int


class Erased(Output):
    numbers: list[int]
    kept: list[int] = Field(description="Other tickets with this address that were not erased.")


def _page(query: Query, form: Form) -> Response:
    now, sees_others = utcnow(), reading.may_see_other_tickets(actor(), query)
    return form.page(
        "desk/query.html",
        query=query,
        assignment=transitions.open_assignment_of(query),
        earlier=addresses.linked_queries(query) if sees_others else [],
        duplicates=merging.duplicates(query) if sees_others else [],
        results=service_levels.results_of(query, now),
        roster=Roster(now),
        link=emails.link(query),
    )


def _found(asked: SearchQuery) -> Page[Query]:
    rows = search.listed(actor(), asked).options(joinedload(Query.topic))
    if asked.q:
        return searched(search.for_words(actor(), asked), asked, rows)
    return paged(rows, asked, Query.number)


@blueprint.get("")
@desk_staff
def index() -> Response:
    form, found = Form.from_query(), None
    with form.attempt():
        form.parse(search.Filters)
    if not form.errors:
        found = _found(form.parse(SearchQuery))
    return form.page("desk/queries.html", found=found)


@blueprint.get("/<int:number>")
@desk_staff
def show(number: int) -> Response:
    query = reading.readable_query(actor(), number)
    if query.number != number and not htmx:
        notice = f"Ticket {number} was merged into this one."
        return redirect_to("queries.show", notice, number=query.number)
    if htmx and (query.erased or query.number != number):
        # The page was opened before the erasure or the merge. Its title and its forms are out
        # of date too, so the whole page is reloaded.
        return make_response("", 204, {"HX-Redirect": url_for("queries.show", number=number)})
    return _page(query, Form())


@blueprint.get("/<int:number>/files/<int:message_id>")
@api.get("/desk/queries/<int:number>/files/<int:message_id>")
@desk_staff
@api.file("application/octet-stream")
def file(number: int, message_id: int) -> Response:
    query = reading.readable_query(actor(), number)
    return download(*attachments.file_of(query, message_id, for_staff=True))


def _refuse_if_erased(query: Query) -> None:
    """To the API an erased ticket is not found. Staff still have a page for it, which says why."""
    if query.erased:
        raise Conflict("This ticket has been erased.")


def add_note_from(form: Form, query: Query) -> None:
    _refuse_if_erased(query)
    text = form.parse(_NoteForm).private_note
    advisor_actions.add_note(actor(), query, text, utcnow(), uploaded_files())
    forget_draft(f"note {query.number}")


@blueprint.post("/<int:number>/notes")
@desk_staff
@accepts(MAX_UPLOAD_BYTES)
def add_note(number: int) -> Response:
    query, form = reading.readable_query(actor(), number), Form()
    with form.attempt():
        add_note_from(form, query)
        return redirect_to("queries.show", "Your private note is added.", number=query.number)
    return _page(query, form)


@blueprint.post("/<int:number>/wake")
@desk_staff
def end_snooze(number: int) -> Response:
    query, form = reading.readable_query(actor(), number), Form()
    with form.attempt():
        _refuse_if_erased(query)
        advisor_actions.end_snooze(actor(), query, utcnow())
        return redirect_to("queries.show", "The snooze is ended.", number=query.number)
    return _page(query, form)


def _reassignment_notice(query: Query, outcome: manager_actions.Reassignment) -> str:
    notice = routing_notice(query, outcome.routing)
    if outcome.taken_from:
        in_line = "" if outcome.routing.offered_to else ", and is back in line"
        notice = f"It is taken from {outcome.taken_from.name}{in_line}. {notice}"
    return notice.strip() or "Nothing was changed. Choose another advisor or topic."


@blueprint.post("/<int:number>/reassign")
@managers
def reassign(number: int) -> Response:
    query, form = get(Query, number, "query"), Form()
    with form.attempt():
        _refuse_if_erased(query)
        fields = form.parse(routing.Destination, reserved_until=form.moment("reserved_until"))
        outcome = manager_actions.reassign(actor(), query, fields, utcnow())
        forget_draft(f"handover {number}")
        return redirect_to("queries.show", _reassignment_notice(query, outcome), number=number)
    return _page(tickets.surviving(query), form)


@blueprint.route("/<int:number>/cancel", methods=["GET", "POST"])
@managers
def cancel(number: int) -> Response:
    query, form = get(Query, number, "query"), Form()
    if form.posted:
        with form.attempt():
            _refuse_if_erased(query)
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
    if query.erased:
        return redirect_to("queries.show", _erasure_notice(plan), number=number)
    form = Form({"also": [each.number for each in plan.erased], "mail": query.email_confirmed})
    if form.posted:
        with form.attempt():
            fields = form.parse(
                erasure.Erasure, also=form.values.getlist("also"), mail="mail" in form.values
            )
            outcome = erasure.erase(actor(), query, fields, utcnow())
            return redirect_to("queries.show", _erasure_notice(outcome), number=number)
    others = [each for each in (*plan.erased, *plan.kept) if each is not query]
    loose_mail = db.session.scalar(
        sa.select(sa.func.count(IncomingMail.id)).where(erasure.mail_on_no_ticket(query))
    )
    return form.page("desk/erase.html", query=query, others=others, loose_mail=loose_mail)


@api.get("/desk/queries")
@desk_staff
@api.input(SearchQuery, location="query", arg_name="asked")
@api.output(results_of(QuerySummary))
def search_queries(asked: SearchQuery) -> dict[str, object]:
    return _found(asked).json()


@api.get("/desk/queries/<int:number>")
@desk_staff
@api.output(QueryDetail)
def read_query(number: int) -> QueryDetail:
    query = reading.readable_query(actor(), number)
    detail = QueryDetail.model_validate(query)
    if reading.may_see_other_tickets(actor(), query):
        detail.earlier = [each.number for each in addresses.linked_queries(query)]
        detail.duplicates = [each.number for each in merging.duplicates(query)]
    results = service_levels.results_of(query, utcnow())
    detail.targets = {name: TargetResult.model_validate(each) for name, each in results.items()}
    return detail


@api.post("/desk/queries/<int:number>/notes")
@desk_staff
@api.input(advisor_actions.MessageText, arg_name="body")
@idempotent
@api.output(Noted, 201)
def create_note(number: int, body: advisor_actions.MessageText) -> Query:
    query = reading.readable_query(actor(), number)
    advisor_actions.add_note(actor(), query, body.text, utcnow())
    return query


@api.post("/desk/queries/<int:number>/wake")
@desk_staff
@api.output(QuerySummary)
def wake_query(number: int) -> Query:
    advisor_actions.end_snooze(actor(), query := reading.readable_query(actor(), number), utcnow())
    return query


@api.post("/desk/queries/<int:number>/reassign")
@managers
@api.input(routing.Destination, arg_name="body")
@api.output(QuerySummary)
def reassign_query(number: int, body: routing.Destination) -> Query:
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
