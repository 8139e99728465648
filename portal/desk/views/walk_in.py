"""Staff post a query for a customer who is there in person, and may have no email address."""

from flask import Blueprint, Response, flash

from portal.clock import utcnow
from portal.desk.queries import later_starts, tickets
from portal.desk.views.tickets_api import Receipt, post_once
from portal.desk.views.uploads import MAX_UPLOAD_BYTES, uploaded_files
from portal.web.access import desk_staff
from portal.web.api import api_blueprint
from portal.web.forms import Form
from portal.web.idempotency import takes_a_key
from portal.web.pages import reader_zone, redirect_to
from portal.web.security import accepts

blueprint = Blueprint("walk_in", __name__)
api = api_blueprint("walk-ins")


@blueprint.route("/desk/walk-in", methods=["GET", "POST"])
@desk_staff
@accepts(MAX_UPLOAD_BYTES)
def post() -> Response:
    form = Form()
    if form.posted:
        with form.attempt():
            fields = form.parse(tickets.WalkIn, not_before=form.moment("not_before"))
            notice = "Give the customer this ticket’s number and its link, or print this page."
            query = tickets.post(fields, utcnow(), uploaded_files())
            if shortage := later_starts.shortage(query, utcnow(), reader_zone()):
                flash(shortage, "warning")
            return redirect_to("tickets.show", notice, key=query.key)
    return form.page("desk/walk_in.html")


@api.post("/desk/walk-ins")
@desk_staff
@takes_a_key
@api.input(tickets.WalkIn, arg_name="body")
@api.output(Receipt, 201)
def post_walk_in(body: tickets.WalkIn) -> Response:
    return post_once(body)
