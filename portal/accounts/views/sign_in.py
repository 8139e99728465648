"""Signing in and out, and the links that lead to a first sign-in."""

import re
from collections.abc import Callable

from flask import Blueprint, Response, make_response, redirect, request, session
from flask_limiter import RouteLimit
from flask_login import logout_user
from pydantic import TypeAdapter

from portal.accounts import credentials, people
from portal.accounts.models import Role, User
from portal.clock import utcnow
from portal.desk import settings as desk
from portal.fields import Address, Email, Text
from portal.outbox import mail
from portal.web.access import public, start_session, visitor
from portal.web.forms import Form
from portal.web.pages import go, reader_zone
from portal.web.security import limiter, throttle

blueprint = Blueprint("sign_in", __name__)

_LANDINGS = {
    Role.DEVELOPER: "jobs.index",
    Role.ADMIN: "people.index",
    Role.MANAGER: "board.show",
    Role.ADVISOR: "work.show",
}


class SignIn(Address):
    password: Text


def _failures(limit: str, key: Callable[[], str]) -> RouteLimit:
    return limiter.limit(
        limit,
        key_func=key,
        methods=["POST"],
        deduct_when=lambda response: response.status_code == 422,
        error_message="Too many failed sign-ins. Wait a few minutes, then try again.",
    )


def _account() -> str:
    try:
        return TypeAdapter(Email).validate_python(request.form.get("email", ""))
    except ValueError:
        return ""


@blueprint.get("/")
@public
def home() -> Response:
    user = visitor()
    if user is None:
        return go("tickets.ask")
    return go(next((page for role, page in _LANDINGS.items() if role in user.roles), "tickets.ask"))


@blueprint.route("/sign-in", methods=["GET", "POST"])
@public
# The tight limit counts the address too, so that a stranger cannot easily lock someone out.
@_failures("10 per 5 minutes", lambda: f"{request.remote_addr} {_account()}")
@_failures("100 per 5 minutes", lambda: f"address {request.remote_addr}")
@_failures("100 per hour", lambda: f"account {_account()}")
def form() -> Response:
    form = Form()
    if form.posted:
        with form.attempt():
            given = form.parse(SignIn)
            return enter(credentials.sign_in(given.email, given.password))
    return form.page("accounts/sign_in.html")


@blueprint.route("/forgot", methods=["GET", "POST"])
@public
def forgot() -> Response:
    form = Form()
    if form.posted and mail.works():
        with form.attempt():
            throttle("30 per 10 minutes", "forgot")
            people.ask_for_link(form.parse(Address).email, utcnow())
            return go("sign_in.form", "If that address has an account, a link is on its way to it.")
    return form.page("accounts/forgot.html")


@blueprint.post("/sign-out")
@public
def sign_out() -> Response:
    logout_user()
    session.clear()
    return go("sign_in.form", "You are signed out.")


@blueprint.route("/setup/<secret>", methods=["GET", "POST"])
@public
def setup(secret: str) -> Response:
    credentials.find_link(secret, utcnow(), setup=True)
    form = Form({"team": people.FIRST_TEAM})
    if form.posted:
        with form.attempt():
            admin = people.add_first_admin(secret, form.parse(people.FirstAdmin), utcnow())
            desk.change(admin, {"timezone": reader_zone().key}, utcnow())
            return enter(admin)
    return form.page("accounts/setup.html")


@blueprint.route("/welcome/<secret>", methods=["GET", "POST"])
@public
def welcome(secret: str) -> Response:
    user = credentials.find_link(secret, utcnow()).user
    form = Form({"name": user and user.name})
    if form.posted:
        with form.attempt():
            given = form.parse(credentials.Welcome)
            return enter(credentials.accept_link(secret, given, utcnow()))
    return form.page("accounts/welcome.html", person=user)


def enter(user: User, wanted: str = "") -> Response:
    session.permanent = True
    start_session(user)
    wanted = wanted or request.args.get("next", "")
    on_this_site = re.fullmatch(r"/(?![/\\])[^\x00-\x1f]*", wanted)
    return make_response(redirect(wanted, 303)) if on_this_site else go("sign_in.home")
