"""Identifies the caller and checks their roles. A route that declares no roles is closed."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from flask import Flask, Response, current_app, g, request, session
from flask_login import LoginManager, UserMixin, current_user, login_user, logout_user

from portal.accounts import access, sessions, tokens
from portal.accounts.models import Right, Role, Scope, User
from portal.clock import utcnow
from portal.db import OUTAGES
from portal.errors import Forbidden, Unauthorized
from portal.timetable.words import listed

View = TypeVar("View", bound=Callable[..., Any])

API_PREFIX = "/api/v1"
_OPEN_ENDPOINTS = {"static", "openapi.spec"}


def allow(*roles: Role, scope: Scope = Scope.FULL) -> Callable[[View], View]:
    """`scope` is what a token needs for any method but GET, which every token may use."""

    def mark(view: View) -> View:
        view.__dict__.update(roles=frozenset(roles), scope=scope)
        return view

    return mark


def offered_if(test: Callable[[], bool]) -> Callable[[View], View]:
    """Keeps a page out of the menu of those for whom it would be empty."""

    def mark(view: View) -> View:
        view.__dict__["offered_if"] = test
        return view

    return mark


def public(view: View) -> View:
    view.__dict__["roles"] = None
    return view


DEVELOPERS = (Role.DEVELOPER, Role.ADMIN)
OPERATORS = (Role.OPERATOR, *DEVELOPERS)
VIEWERS = (Role.VIEWER, Role.AUDITOR, *OPERATORS)

signed_in = allow(*Role)
admins = allow(Role.ADMIN)
# These only open a route. What it then does checks the person's right in the team concerned.
developers = allow(*DEVELOPERS)
operators = allow(*OPERATORS, scope=Scope.RUN)
viewers = allow(*VIEWERS, scope=Scope.READ)
share_holders = allow(*Role, scope=Scope.RUN)  # a job can be shared with anyone
managers = allow(Role.MANAGER)
advisors = allow(Role.ADVISOR)
desk_staff = allow(Role.ADVISOR, Role.MANAGER)


@dataclass
class _Session(UserMixin):  # type: ignore[misc]
    user: User
    cookie: str

    def get_id(self) -> str:
        return self.cookie


def _load_session(cookie: str) -> _Session | None:
    user = sessions.user_for_cookie(cookie, utcnow())
    return user and _Session(user, cookie)


def origin() -> str:
    """The visitor's network address, for the audit trail. A proxy's header can hold any text."""
    return (request.remote_addr or "an unknown address")[:45]


def start_session(user: User, method: str | None = None) -> None:
    """Replaces this browser's session. With a method, such as "a password", it is a sign-in."""
    earlier = current_user.get_id()
    cookie = sessions.start(user, utcnow(), method and f"with {method}, from {origin()}")
    if earlier:
        sessions.end(earlier)
    session.permanent = True
    login_user(_Session(user, cookie))


def end_session() -> None:
    if user := visitor():
        sessions.sign_out(user, current_user.get_id(), utcnow())
    logout_user()
    session.clear()


def in_api() -> bool:
    return request.path.startswith(f"{API_PREFIX}/") or request.path == "/metrics"


def visitor() -> User | None:
    """The person who is calling, or None if nobody is signed in.

    The API accepts only tokens, and pages only cookies, so the API needs no CSRF check.
    """
    if "visitor" not in g:
        g.visitor = None  # so that an error page can still be drawn if the look-up fails
        g.visitor = _user_from_token() if in_api() else getattr(current_user, "user", None)
    user: User | None = g.visitor
    return user


def actor() -> User:
    """As `visitor`, but refuses the request if nobody is signed in."""
    user = visitor()
    if user is None:
        raise Unauthorized(
            "Send an API token: Authorization: Bearer TOKEN." if in_api() else "Sign in first."
        )
    return user


def _user_from_token() -> User | None:
    authorization = request.authorization
    if authorization is None or authorization.type != "bearer":
        return None
    user, token = tokens.authenticate(authorization.token or "", utcnow())
    if not tokens.has_recent_use(token, utcnow()):
        g.token_to_record = token.id
    return user


def _record_token_use(app: Flask, response: Response) -> Response:
    """This is done once the answer is sent, so that a read never waits for the write lock."""

    def record() -> None:
        with app.app_context(), suppress(*OUTAGES):
            tokens.record_use(token_id, utcnow())

    if token_id := g.get("token_to_record"):
        response.call_on_close(record)
    return response


def scope_for(endpoint: str, method: str) -> Scope:
    view = current_app.view_functions[endpoint]
    return Scope.READ if method in ("GET", "HEAD") else getattr(view, "scope", Scope.FULL)


def may(right: Right, team_id: int) -> bool:
    """Returns whether the reader has this right in the team, so a page knows what to offer."""
    return access.acts_for(actor(), team_id, right)


def may_make_jobs() -> bool:
    """A developer who is in no team yet is offered the form, which tells them what to ask for."""
    user = actor()
    return bool(user.roles & set(DEVELOPERS) and (not user.teams or access.teams_of(user)))


def _roles_for(endpoint: str) -> frozenset[Role] | None:
    return getattr(current_app.view_functions[endpoint], "roles", frozenset())


def may_open(endpoint: str) -> bool:
    roles, user = _roles_for(endpoint), visitor()
    return roles is None or bool(user and roles & user.roles)


def is_offered(endpoint: str) -> bool:
    test = getattr(current_app.view_functions[endpoint], "offered_if", None)
    try:
        return may_open(endpoint) and (test is None or test())
    except OUTAGES:  # the error page for a database outage has a menu too
        return False


def _check_route() -> None:
    if request.endpoint is None or request.endpoint in _OPEN_ENDPOINTS:
        return
    roles = _roles_for(request.endpoint)
    if roles is None:
        return
    if not roles & actor().roles:
        advice = (
            "Add it to your account under People." if actor().is_admin else "Ask an admin for it."
        )
        if actor().token_team_id:
            advice = "A token for one team has only your role in that team."
        needed = listed(sorted(roles), "or")
        raise Forbidden(f"This needs the role {needed}, which you do not have. {advice}")
    access.require_within_token(actor(), None, scope_for(request.endpoint, request.method).right)


def init_app(app: Flask) -> None:
    manager = LoginManager(app, add_context_processor=False)
    manager.user_loader(_load_session)
    app.before_request(_check_route)
    app.after_request(partial(_record_token_use, app))
    app.jinja_env.globals.update(
        visitor=visitor,
        may_open=may_open,
        may_make_jobs=may_make_jobs,
        may_read=partial(may, Right.READ),
        may_operate=partial(may, Right.OPERATE),
        may_edit=partial(may, Right.EDIT),
    )
