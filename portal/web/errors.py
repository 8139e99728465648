"""Turns each refusal and failure into an error page or, for the API, into JSON."""

import logging
from urllib.parse import quote, urlsplit

from apiflask import HTTPError
from flask import (
    Flask,
    Response,
    current_app,
    flash,
    jsonify,
    make_response,
    redirect,
    render_template,
    request,
    url_for,
)
from flask_limiter import RateLimitExceeded
from flask_wtf.csrf import CSRFError
from pydantic import ValidationError
from sqlalchemy.exc import DataError
from sqlalchemy.orm.exc import ObjectDeletedError
from werkzeug.exceptions import HTTPException

from portal.db import OUTAGES, cause_of, db, is_disk_failure
from portal.errors import Conflict, Refusal
from portal.fields import explain
from portal.web.access import in_api, visitor
from portal.web.pages import htmx, is_on_this_site, page_of_the_form

log = logging.getLogger(__name__)

_TITLES = {
    401: "Sign in again",
    403: "You do not have access",
    404: "Not found",
    429: "Too many requests",
    500: "Something went wrong",
    503: "Unavailable for the moment",
}
_MESSAGES = {
    400: "This request is malformed, or was cut short. Send it again.",
    404: "There is nothing at this address.",
    405: "This address does not take that method.",
    500: "Rota could not complete this request. Its log has the details.",
}
_NOT_SHOWN_BACK = (
    "csrf_token",
    "submission",
    "back",
    "return_to",
    "reader_zone",
    "password",
    "current",
    "value",
    "secret",
)


def _error_response(status: int, message: str, detail: dict[str, str] | None = None) -> Response:
    if in_api():
        response = make_response(jsonify(message=message, detail=detail or {}), status)
        if status == 401:
            response.headers["WWW-Authenticate"] = "Bearer"
    elif status == 401 and (htmx or request.method == "GET"):
        response = _to_sign_in()
    else:
        sent = request.form.items() if status != 413 else ()
        typed = {name: text for name, text in sent if text and name not in _NOT_SHOWN_BACK}
        title = _TITLES.get(status, "That did not go through")
        page = render_template(
            "error.html", title=title, refusal=message, typed=typed, status=status
        )
        response = make_response(page, status)
    if status in (429, 503):
        response.headers["Retry-After"] = "60" if status == 429 else "5"
    return response


def _to_sign_in() -> Response:
    if htmx:
        address = url_for("sign_in.form", next=urlsplit(htmx.current_url or "/").path)
        return make_response("", 401, {"HX-Redirect": address})
    return make_response(redirect(url_for("sign_in.form", next=request.full_path.rstrip("?"))))


def _refused(error: Refusal) -> Response:
    """A button's refusal is shown on the page that the button was on."""
    if error.status != 401 and not in_api() and (own_page := page_of_the_form()):
        flash(error.message, "warning")
        return make_response(redirect(own_page, 303))
    return _error_response(error.status, error.message, error.fields)


def _api_error(error: HTTPError) -> Response:
    if isinstance(error.__cause__, ValidationError):
        return _refused(explain(error.__cause__))
    return _error_response(error.status_code, error.message or "")


def _http_error(error: HTTPException) -> Response:
    status = error.code or 500
    if isinstance(error, CSRFError):
        if request.endpoint == "sign_in.sign_out" and not visitor():
            # The first of two clicks has signed them out, which also ended the form's token.
            return make_response(redirect(url_for("sign_in.form"), 303))
        return _error_response(
            400, "This form is out of date, or cookies are turned off. Open the page again."
        )
    if status == 405 and request.method == "GET" and not in_api():
        # A refused form is drawn at the address that it was sent to, which a restored tab then opens.
        return make_response(redirect(_nearest_page(request.path)))
    if status == 413:
        limit = (request.max_content_length or 0) // 2**20
        return _error_response(413, f"That is too large. The limit here is {limit} MB.")
    if isinstance(error, RateLimitExceeded):
        return _error_response(429, error.description)
    response = _error_response(status, _MESSAGES.get(status, error.description or ""))
    response.headers.extend(header for header in error.get_headers() if header[0] == "Allow")
    return response


def _nearest_page(path: str) -> str:
    """Returns /runs/7 for /runs/7/rerun."""
    while path and not current_app.url_map.bind("").test(path, "GET"):
        path = path.rpartition("/")[0]
    return quote(path) if is_on_this_site(path) else "/"


def _database_unavailable(error: Exception) -> Response:
    log.error("The database failed: %s", cause_of(error))
    db.session.rollback()
    problem = "cannot write to its disk" if is_disk_failure(error) else "cannot reach its database"
    return _error_response(503, f"Rota {problem} just now. Try again in a moment.")


def _unstorable(_error: DataError) -> Response:
    """PostgreSQL refuses such a value even in a search, where SQLite just finds nothing."""
    db.session.rollback()
    return _error_response(422, "This holds a NUL character, or a number that is too large.")


def _removed_meanwhile(_error: ObjectDeletedError) -> Response:
    db.session.rollback()
    return _refused(Conflict("Something that this needs has just been removed."))


def init_app(app: Flask) -> None:
    app.register_error_handler(Refusal, _refused)
    app.register_error_handler(HTTPError, _api_error)
    app.register_error_handler(HTTPException, _http_error)
    for outage in OUTAGES:
        app.register_error_handler(outage, _database_unavailable)
    app.register_error_handler(ObjectDeletedError, _removed_meanwhile)
    app.register_error_handler(DataError, _unstorable)
