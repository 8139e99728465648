"""An admin's pages for people."""

import sqlalchemy as sa
from flask import Blueprint, Response
from sqlalchemy.orm import selectinload

from portal.accounts import access, people, responsible, tokens
from portal.accounts.models import Role, User
from portal.clock import utcnow
from portal.db import db
from portal.timetable.words import plural
from portal.web.access import actor, admins
from portal.web.edit_form import EditForm
from portal.web.forms import Form
from portal.web.pages import page, redirect_to

blueprint = Blueprint("people", __name__, url_prefix="/people")
blueprint.add_app_template_global(people.describe_teams)


def _narrowed(form: Form) -> dict[str, str]:
    chosen = {name: form.text(f"narrowed.{name}") for name in form.values.getlist("teams")}
    return {name: role for name, role in chosen.items() if role}


def _form_page(form: Form, **context: object) -> Response:
    teams = access.teams_of(actor())
    return form.page("accounts/person.html", teams=teams, is_narrowed=_narrowed(form), **context)


@blueprint.get("")
@admins
def index() -> Response:
    query = sa.select(User).options(selectinload(User.role_rows), selectinload(User.teams))
    everyone = db.session.scalars(
        query.where(~User.is_service).order_by(User.active.desc(), User.email)
    ).all()
    return page("accounts/people.html", people=everyone)


@blueprint.route("/invite", methods=["GET", "POST"])
@admins
def invite() -> Response:
    form = Form()
    if form.posted:
        with form.attempt():
            user, link = people.invite(
                actor(), form.parse(people.NewPerson, narrowed=_narrowed(form)), utcnow()
            )
            return page("accounts/link.html", person=user, link=link)
    return _form_page(form, person=None)


@blueprint.route("/<int:user_id>", methods=["GET", "POST"])
@admins
def edit(user_id: int) -> Response:
    user = people.by_id(user_id)
    narrowed = {f"narrowed.{team.name}": role for team, role in user.memberships.items()}
    teams = sorted(team.name for team in user.teams)
    form = EditForm({"roles": sorted(user.roles), "teams": teams, **narrowed})
    if form.posted:
        with form.attempt():
            form.require_current()
            changed = people.change(
                actor(), user, form.parse(people.RolesAndTeams, narrowed=_narrowed(form)), utcnow()
            )
            landing = "people.index" if actor().is_admin else "sign_in.home"
            return redirect_to(landing, "Saved." if changed else "Nothing was changed.")
    return _form_page(
        form,
        person=user,
        tokens=tokens.of(user),
        is_last_admin=responsible.with_role(Role.ADMIN) == [user],
    )


@blueprint.post("/<int:user_id>/link")
@admins
def new_link(user_id: int) -> Response:
    user = people.by_id(user_id)
    return page("accounts/link.html", person=user, link=people.reset_link(actor(), user, utcnow()))


@blueprint.post("/<int:user_id>/unlink")
@admins
def unlink(user_id: int) -> Response:
    user = people.by_id(user_id)
    return page("accounts/link.html", person=user, link=people.unlink(actor(), user, utcnow()))


@blueprint.post("/<int:user_id>/tokens/<int:token_id>/revoke")
@admins
def revoke_token(user_id: int, token_id: int) -> Response:
    token = tokens.revoke(actor(), people.by_id(user_id), token_id, utcnow())
    return redirect_to("people.edit", f"The token “{token.label}” is revoked.", user_id=user_id)


@blueprint.post("/<int:user_id>/<any(deactivate, reactivate):verb>")
@admins
def set_active(user_id: int, verb: str) -> Response:
    user = people.by_id(user_id)
    outcome = people.set_active(actor(), user, verb == "reactivate", utcnow())
    if not outcome.changed:
        notice = f"{user.email} was already {'active' if user.active else 'deactivated'}."
    elif outcome.tokens_revoked:
        notice = (
            f"{user.email} is {verb}d, and {plural(outcome.tokens_revoked, 'API token')} revoked."
        )
    else:
        notice = f"{user.email} is {verb}d."
    return redirect_to("people.edit", notice, user_id=user.id)
