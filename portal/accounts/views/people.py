"""An admin's pages for people."""

from typing import Any

import sqlalchemy as sa
from flask import Blueprint, Response
from sqlalchemy.orm import selectinload

from portal.accounts import access, people
from portal.accounts.models import User
from portal.clock import utcnow
from portal.db import db, get, transaction
from portal.web.access import actor, admins
from portal.web.forms import Form
from portal.web.pages import go, page

blueprint = Blueprint("people", __name__, url_prefix="/people")


def _form_page(form: Form, **context: Any) -> Response:
    return form.page("accounts/person.html", teams=access.teams_of(actor()), **context)


@blueprint.get("")
@admins
def index() -> Response:
    query = sa.select(User).options(selectinload(User.role_rows), selectinload(User.teams))
    everyone = db.session.scalars(query.order_by(User.active.desc(), User.email)).all()
    return page("accounts/people.html", people=everyone)


@blueprint.route("/invite", methods=["GET", "POST"])
@admins
def invite() -> Response:
    form = Form()
    if form.posted:
        with form.attempt():
            with transaction():
                user = people.add(actor(), form.parse(people.NewPerson), utcnow())
                link = people.reset_link(actor(), user, utcnow())
            return page("accounts/link.html", person=user, link=link)
    return _form_page(form, person=None)


@blueprint.route("/<int:user_id>", methods=["GET", "POST"])
@admins
def edit(user_id: int) -> Response:
    user = get(User, user_id, "person")
    form = Form({"roles": list(user.roles), "teams": [team.name for team in user.teams]})
    if form.posted:
        with form.attempt():
            people.change(actor(), user, form.parse(people.Standing), utcnow())
            return go("people.index" if actor().is_admin else "sign_in.home", "Saved.")
    return _form_page(form, person=user)


@blueprint.post("/<int:user_id>/link")
@admins
def new_link(user_id: int) -> Response:
    user = get(User, user_id, "person")
    return page("accounts/link.html", person=user, link=people.reset_link(actor(), user, utcnow()))


@blueprint.post("/<int:user_id>/<any(deactivate, reactivate):verb>")
@admins
def set_active(user_id: int, verb: str) -> Response:
    user = get(User, user_id, "person")
    people.set_active(actor(), user, verb == "reactivate", utcnow())
    return go("people.index", f"{user.email} is {verb}d.")
