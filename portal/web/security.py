"""Cookies, headers, proxies, size limits and rate limits."""

import hmac
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from urllib.parse import urlsplit

from flask import Flask, Response, current_app, request
from flask_limiter import Limiter, RateLimitExceeded
from flask_limiter.util import get_remote_address
from flask_wtf.csrf import CSRFProtect
from werkzeug.middleware.proxy_fix import ProxyFix
from werkzeug.routing import IntegerConverter

from portal.db import OUTAGES, settings
from portal.errors import Invalid, TooMany
from portal.runtime.broker import new_connection
from portal.settings import Settings
from portal.text import storable
from portal.web.access import View, in_api

MAX_BODY = 2 * 1024 * 1024

csrf = CSRFProtect()
limiter = Limiter(get_remote_address, swallow_errors=True, in_memory_fallback_enabled=True)

# Tabler draws its ticks and arrows with data: images.
_POLICY = "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; form-action 'self'"
_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    # Some addresses are private links.
    "Referrer-Policy": "same-origin",
}


class _Id(IntegerConverter):
    regex = "[0-9]{1,18}"  # a longer number may not fit a 64-bit column


def init_app(app: Flask, config: Settings) -> None:
    app.config.update(
        SECRET_KEY=config.key(),
        SESSION_COOKIE_NAME="rota",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=config.address().startswith("https:"),
        PERMANENT_SESSION_LIFETIME=timedelta(days=14),
        # A poll that was under way at sign-out must not put the old cookie back.
        SESSION_REFRESH_EACH_REQUEST=False,
        MAX_CONTENT_LENGTH=MAX_BODY,
        MAX_FORM_MEMORY_SIZE=None,  # each route has its limit for the whole body
        WTF_CSRF_CHECK_DEFAULT=False,
        # A form may stay open for hours, and a proxy may change the Host header.
        WTF_CSRF_TIME_LIMIT=None,
        WTF_CSRF_SSL_STRICT=False,
        RATELIMIT_STORAGE_URI="redis://",
        RATELIMIT_STORAGE_OPTIONS={
            "connection_pool": new_connection(config.redis()).connection_pool
        },
    )
    app.url_map.converters["int"] = _Id
    if hops := config.trusted_proxies:
        app.wsgi_app = ProxyFix(app.wsgi_app, x_for=hops, x_proto=hops)  # type: ignore[method-assign]
    csrf.init_app(app)
    limiter.init_app(app)
    app.before_request(_check_request)
    app.after_request(_add_headers)


def accepts(size: int) -> Callable[[View], View]:
    """Lets a route take a body of this many bytes, such as an uploaded file."""

    def mark(view: View) -> View:
        view.__dict__["max_body"] = size
        return view

    return mark


def embeddable(sites: Callable[[], Sequence[str]]) -> Callable[[View], View]:
    """Lets these sites show a public page in a frame."""

    def mark(view: View) -> View:
        view.__dict__["embedding_sites"] = sites
        return view

    return mark


def _embedding_sites() -> Sequence[str]:
    view = current_app.view_functions.get(request.endpoint or "")
    with suppress(*OUTAGES):  # the error page for a database outage gets headers too
        return getattr(view, "embedding_sites", tuple)()
    return ()


def _is_from_embedded_form() -> bool:
    """A frame on another site gets no cookie, and so has no CSRF token. Its origin is checked."""
    origin = urlsplit(request.headers.get("Origin", "")).netloc
    return origin in (request.host, urlsplit(settings().address()).netloc) and bool(
        _embedding_sites()
    )


def limit_key(*who: str | None) -> str:
    """A keyed digest, so that Redis holds no email or network address that erasure would miss."""
    key = current_app.config["SECRET_KEY"].encode()
    return hmac.new(key, f"rate limit {who!r}".encode(), "sha256").hexdigest()[:32]


def throttle(limit: str, scope: str, who: str = "") -> None:
    """Applies a rate limit to the caller's address.

    It is called inside a view, so that a refused form can be shown again with what was typed.
    """
    if not is_within(limit, scope, request.remote_addr, who):
        raise TooMany("You have tried this too many times. Wait a few minutes, then try again.")


def is_within(limit: str, scope: str, *who: str | None) -> bool:
    """Counts one more request, and returns whether it is within the limit."""
    try:
        with limiter.limit(limit, key_func=lambda: limit_key(*who), scope=scope):
            return True
    except RateLimitExceeded:
        return False


def _check_request() -> None:
    view = current_app.view_functions.get(request.endpoint or "")
    request.max_content_length = getattr(view, "max_body", MAX_BODY)
    try:
        storable("".join([request.path, *request.args.values()]))
    except ValueError as error:
        raise Invalid(f"The address is not valid. {error}") from None
    if request.endpoint and not in_api() and not _is_from_embedded_form():
        csrf.protect()


def _add_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    ancestors = " ".join(_embedding_sites()) or "'none'"
    response.headers.setdefault(
        "Content-Security-Policy", f"{_POLICY}; frame-ancestors {ancestors}"
    )
    # Not no-store: with that, the Back button would lose what was typed into a form.
    response.headers.setdefault("Cache-Control", "private, no-cache")
    return response
