"""Merging two tickets, as a page and in the API."""

from flask import Blueprint, Response

from portal.clock import utcnow
from portal.db import get
from portal.desk import transitions
from portal.desk.models import Query
from portal.desk.queries import merging, reading
from portal.desk.views.queries import QuerySummary
from portal.web.access import actor, desk_staff
from portal.web.api import api_blueprint
from portal.web.forms import Form
from portal.web.pages import redirect_to

blueprint = Blueprint("merging", __name__, url_prefix="/desk/queries")
api = api_blueprint("merging")

blueprint.add_app_template_global(merging.is_possible, "may_merge")


@blueprint.route("/<int:number>/merge/<int:other>", methods=["GET", "POST"])
@desk_staff
def merge(number: int, other: int) -> Response:
    query, form, pair = reading.readable_query(actor(), number), Form(), []
    second = get(Query, other, "query")
    if number != other and query.number in (other, second.merged_into):
        notice = f"Tickets {min(number, other)} and {max(number, other)} are already merged."
        return redirect_to("queries.show", notice, warning=True, number=query.number)
    with form.attempt():
        merging.check(actor(), query, second)
        pair = sorted((query, second), key=lambda each: each.number)
        if form.posted:
            kept = merging.merge(actor(), query, merging.Merge(other=other), utcnow())
            notice = f"Ticket {pair[1].number} is merged into ticket {kept.number}."
            if reading.is_working_on(actor(), transitions.open_assignment_of(kept)):
                return redirect_to("work.show", notice)
            return redirect_to("queries.show", notice, number=kept.number)
    return form.page("desk/merge.html", query=query, other=other, pair=pair)


@api.post("/desk/queries/<int:number>/merge")
@desk_staff
@api.input(merging.Merge, arg_name="body")
@api.output(QuerySummary)
def merge_queries(number: int, body: merging.Merge) -> Query:
    """Answers with the older of the two tickets, which now stands for both."""
    return merging.merge(actor(), reading.readable_query(actor(), number), body, utcnow())
