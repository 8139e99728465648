"""Handing one person's jobs and alert rules to another."""

import sqlalchemy as sa
from flask import Blueprint, Response

from portal.accounts.models import User
from portal.alerts import ownership_transfer
from portal.clock import utcnow
from portal.db import db, get
from portal.fields import Address
from portal.timetable.words import plural
from portal.web.access import actor, admins
from portal.web.forms import Form
from portal.web.pages import redirect_to

blueprint = Blueprint("ownership_transfer", __name__)
blueprint.add_app_template_global(ownership_transfer.owned_by)


@blueprint.route("/people/<int:user_id>/hand-over", methods=["GET", "POST"])
@admins
def show(user_id: int) -> Response:
    person, form = get(User, user_id, "person"), Form()
    if form.posted:
        with form.attempt():
            successor, jobs, rules = ownership_transfer.transfer(
                actor(), person, form.parse(Address), utcnow()
            )
            notice = f"{successor.name} has taken over {plural(jobs, 'job')} and {plural(rules, 'alert rule')}."
            if not (jobs or rules):
                notice = f"Nothing was changed: none of these jobs or rules belong to the teams or roles of {successor.name}."
            return redirect_to("ownership_transfer.show", notice, user_id=person.id)
    others = (
        sa.select(User)
        .where(User.active, ~User.is_service, User.id != person.id)
        .order_by(User.name)
    )
    people = {user.email: f"{user.name} ({user.email})" for user in db.session.scalars(others)}
    return form.page("alerts/ownership_transfer.html", person=person, people=people)
