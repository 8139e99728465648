"""Gives each request a correlation id, and times it."""

import logging
import re
import secrets
import time
import traceback

from flask import Flask, Response, g, got_request_exception, request

from portal.runtime import timing
from portal.runtime.correlation import correlation_id

log = logging.getLogger(__name__)

HEADER = "X-Correlation-Id"
# A caller may not use a query's id, because developers must not add to a query's related events.
CORRELATION = r"(?!query-)[A-Za-z0-9][A-Za-z0-9_.:-]{0,63}"


def _begin() -> None:
    supplied = request.headers.get(HEADER, "")
    correlation_id.set(supplied if re.fullmatch(CORRELATION, supplied) else secrets.token_hex(8))
    g.began = time.perf_counter()


def _failed(_app: Flask, exception: BaseException, **_: object) -> None:
    # The message may hold what someone typed, so only the error's type and traceback are kept.
    where = "".join(traceback.format_tb(exception.__traceback__)[-10:])
    g.failure = {"level": "error", "error": type(exception).__name__, "trace": where}


def _end(response: Response) -> Response:
    response.headers[HEADER] = correlation_id.get() or ""
    routine = (
        request.endpoint == "static"
        or request.blueprint == "health"
        or "X-Stamp" in request.headers
        or g.get("is_routine")
    )
    if "began" in g and (not routine or response.status_code >= 500):
        # Record the route and never the path, which may be a private link.
        route = f"{request.method} {request.url_rule}" if request.url_rule else "no route"
        duration = time.perf_counter() - g.began
        timing.record(
            "web", route, duration, stage=str(response.status_code), **g.get("failure", {})
        )
        log.info("%s %s", route, response.status_code, extra={"duration": round(duration, 4)})
    return response


def _clear_correlation_id(_error: BaseException | None) -> None:
    correlation_id.set(None)


def init_app(app: Flask) -> None:
    app.before_request(_begin)
    app.after_request(_end)
    app.teardown_request(_clear_correlation_id)
    got_request_exception.connect(_failed, app)
