"""Identifies the caller and checks their roles. A route that declares no roles is closed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from flask import Flask, current_app, g, request, session
from flask_login import LoginManager, UserMixin, current_user, login_user, logout_user

from portal.accounts import credentials, sessions
from portal.accounts.access import acts_for
from portal.accounts.models import Role, User
from portal.clock import utcnow
from portal.errors import Forbidden, Unauthorized

View = TypeVar("View", bound=Callable[..., Any])

API_PREFIX = "/api/v1"
_OPEN_ENDPOINTS = {"static", "openapi.spec"}


def allow(*roles: Role) -> Callable[[View], View]:
    def mark(view: View) -> View:
        view.__dict__["roles"] = frozenset(roles)
        return view

    return mark


def public(view: View) -> View:
    view.__dict__["roles"] = None
    return view


signed_in = allow(*Role)
admins = allow(Role.ADMIN)
developers = allow(Role.DEVELOPER, Role.ADMIN)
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
    user = credentials.user_for_token(authorization.token or "")
    if user is None:
        raise Unauthorized("This API token is not valid.")
    return user


def _roles_for(endpoint: str) -> frozenset[Role] | None:
    return getattr(current_app.view_functions[endpoint], "roles", frozenset())


def may_open(endpoint: str) -> bool:
    roles, user = _roles_for(endpoint), visitor()
    return roles is None or bool(user and roles & user.roles)


def _check_route() -> None:
    if request.endpoint is None or request.endpoint in _OPEN_ENDPOINTS:
        return
    roles = _roles_for(request.endpoint)
    if roles is not None and not roles & actor().roles:
        needed = " or ".join(sorted(roles))
        advice = (
            "Add it to your account under People." if actor().is_admin else "Ask an admin for it."
        )
        raise Forbidden(f"This needs the role {needed}, which you do not have. {advice}")


def init_app(app: Flask) -> None:
    manager = LoginManager(app, add_context_processor=False)
    manager.user_loader(_load_session)
    app.before_request(_check_route)
    app.jinja_env.globals.update(visitor=visitor, may_open=may_open, acts_for=acts_for)
