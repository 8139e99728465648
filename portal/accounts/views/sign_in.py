"""Signing in and out, and the links that lead to a first sign-in."""

from collections.abc import Callable

from flask import Blueprint, Response, make_response, redirect, request
from flask_limiter import RateLimitExceeded, RouteLimit
from pydantic import TypeAdapter

from portal.accounts import credentials, people, sessions
from portal.accounts.models import Role, User
from portal.clock import utcnow
from portal.desk import settings as desk
from portal.errors import NotFound
from portal.fields import Address, Email, Text
from portal.outbox import mail
from portal.web.access import end_session, origin, public, start_session, visitor
from portal.web.forms import Form
from portal.web.pages import is_on_this_site, page, reader_zone, redirect_to
from portal.web.security import limiter, throttle

blueprint = Blueprint("sign_in", __name__)

_HOME_PAGES = {
    Role.DEVELOPER: "tonight.show",
    Role.ADMIN: "tonight.show",
    Role.MANAGER: "board.show",
    Role.ADVISOR: "work.show",
    Role.OPERATOR: "tonight.show",
    Role.VIEWER: "tonight.show",
    Role.AUDITOR: "tonight.show",
    Role.REQUESTER: "shared_jobs.index",
}
# The same words whatever happened, so that they tell a stranger nothing about an account.
_LINK_ASKED_FOR = (
    "If that address has an account that does not use single sign-on, Rota mails it a link. "
    f"It sends at most {mail.DAILY_LIMIT_FROM_STRANGERS} such links a day, so use an earlier one if none comes."
)


class SignIn(Address):
    password: Text


def _limit_failures(limit: str, key: Callable[[], str]) -> RouteLimit:
    return limiter.limit(
        limit,
        key_func=key,
        methods=["POST"],
        deduct_when=lambda response: response.status_code == 422,
        error_message="Too many failed sign-ins. Wait a few minutes, then try again.",
    )


def _submitted_email() -> str:
    try:
        return TypeAdapter(Email).validate_python(request.form.get("email", ""))
    except ValueError:
        return ""


def over_the_limit(error: RateLimitExceeded, draw: Callable[[Form], Response]) -> Response:
    """Draws the form's own page again, with the limit's message above it."""
    form = Form()
    form.status, form.errors[""] = error.code, error.description
    response = draw(form)
    response.headers["Retry-After"] = "60"
    return response


@blueprint.errorhandler(RateLimitExceeded)
def _too_many_failures(error: RateLimitExceeded) -> Response:
    return over_the_limit(error, lambda form: form.page("accounts/sign_in.html"))


@blueprint.errorhandler(NotFound)
def _spent_link(error: NotFound) -> Response:
    """People come back to Rota by the link that first let them in."""
    return make_response(page("accounts/spent_link.html"), error.status)


@blueprint.get("/")
@public
def home() -> Response:
    user = visitor()
    if user is None:
        return redirect_to("tickets.ask")
    return redirect_to(
        next((page for role, page in _HOME_PAGES.items() if role in user.roles), "tickets.ask")
    )


@blueprint.route("/sign-in", methods=["GET", "POST"])
@public
# The tight limit counts the address too, so that a stranger cannot easily lock someone out.
@_limit_failures("10 per 5 minutes", lambda: f"{request.remote_addr} {_submitted_email()}")
@_limit_failures("100 per 5 minutes", lambda: f"address {request.remote_addr}")
@_limit_failures("100 per hour", lambda: f"account {_submitted_email()}")
def form() -> Response:
    form = Form()
    if form.posted:
        with form.attempt():
            details = form.parse(SignIn)
            user = sessions.authenticate(details.email, details.password, origin(), utcnow())
            return complete_sign_in(user, "a password")
    return form.page("accounts/sign_in.html")


@blueprint.route("/forgot", methods=["GET", "POST"])
@public
def forgot() -> Response:
    form = Form()
    if form.posted and mail.is_configured():
        with form.attempt():
            throttle("30 per 10 minutes", "forgot")
            people.request_password_reset(form.parse(Address).email, utcnow())
            return redirect_to("sign_in.form", _LINK_ASKED_FOR)
    return form.page("accounts/forgot.html")


@blueprint.post("/sign-out")
@public
def sign_out() -> Response:
    end_session()
    return redirect_to("sign_in.form", "You are signed out.")


@blueprint.route("/setup/<secret>", methods=["GET", "POST"])
@public
def setup(secret: str) -> Response:
    credentials.find_link(secret, utcnow(), setup=True)
    form = Form({"team": people.FIRST_TEAM})
    if form.posted:
        with form.attempt():
            admin = people.add_first_admin(secret, form.parse(people.FirstAdmin), utcnow())
            desk.change(admin, {"timezone": reader_zone().key}, utcnow())
            return complete_sign_in(admin, "a one-time link")
    return form.page("accounts/setup.html")


@blueprint.route("/welcome/<secret>", methods=["GET", "POST"])
@public
def welcome(secret: str) -> Response:
    user = credentials.find_link(secret, utcnow()).user
    assert user is not None
    form = Form({"name": user.name})
    if form.posted:
        with form.attempt():
            details = form.parse(credentials.NameAndPassword)
            return complete_sign_in(
                credentials.accept_link(secret, details, utcnow()), "a one-time link"
            )
    tokens = credentials.tokens_revoked_by_link(user)
    return form.page("accounts/welcome.html", person=user, tokens=tokens, secret=secret)


def complete_sign_in(user: User, method: str, next_path: str = "") -> Response:
    start_session(user, method)
    next_path = next_path or request.args.get("next", "")
    if is_on_this_site(next_path):
        return make_response(redirect(next_path, 303))
    return redirect_to("sign_in.home")
