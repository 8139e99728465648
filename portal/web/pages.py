"""Rendering pages, and keeping parts of them live."""

import hashlib
import re
import secrets
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any
from urllib.parse import unquote, urlencode, urlsplit
from zoneinfo import ZoneInfo

from flask import (
    Flask,
    Response,
    flash,
    g,
    make_response,
    redirect,
    render_template,
    request,
    url_for,
)
from flask_htmx import HTMX
from jinja2_fragments import BlockNotFoundError
from jinja2_fragments.flask import render_block
from markupsafe import Markup

from portal.clock import utcnow
from portal.text import iso
from portal.timetable import words, zones
from portal.web.links import with_links

htmx = HTMX()

_STAMP = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z)")


def polled_part() -> str | None:
    """The name of the live part that this request is for, or None if it is for the whole page."""
    return htmx.target if htmx and (htmx.target or "").startswith("live_") else None


def page(template: str, **context: Any) -> Response:
    """The whole page or, when a live part of it polls, the block that has that part's name."""
    if not (part := polled_part()):
        return make_response(render_template(template, **context))
    try:
        html = render_block(template, part, **context)
    except BlockNotFoundError:
        return make_response("", 204, {"HX-Refresh": "true"})
    unchanged = g.get("stamp") == request.headers.get("X-Stamp")
    return make_response("", 204) if unchanged else make_response(html)


def redirect_to(
    endpoint: str, notice: str | None = None, *, warning: bool = False, **values: Any
) -> Response:
    """Redirects to a page, which shows `notice` at its top.

    Someone who began the action on another page, which `return_to` names, goes back there instead.
    """
    if notice:
        flash(notice, "warning" if warning else "message")
    began_on = request.values.get("return_to", "") if request.method == "POST" else ""
    address = began_on if is_on_this_site(began_on) else url_for(endpoint, **values)
    return make_response(redirect(address, 303))


def is_on_this_site(path: str) -> bool:
    return bool(re.fullmatch(r"/(?![/\\])[^\x00-\x1f]*", path))


def page_of_the_form() -> str | None:
    """The page that the form was on, if the form says."""
    path = request.values.get("back", "")
    return path if is_on_this_site(path) else None


def _this_page() -> str:
    """Where the reader is, even when a live part or the answer to a form is being drawn."""
    if htmx and htmx.current_url:
        address = urlsplit(htmx.current_url)
    elif request.method == "POST":
        address = urlsplit(request.referrer or "")
    else:
        address = urlsplit(request.url)
    return f"{address.path}?{address.query}".rstrip("?")


def forget_draft(name: str) -> None:
    """Tells the next page that the text box with this `data-draft` has been sent."""
    flash(name, "sent_draft")


def reader_zone() -> ZoneInfo:
    """The browser's zone, which the pages' script leaves in a cookie.

    A form in another site's frame gets no cookie, so it has a field for the zone.
    """
    name = request.form.get("reader_zone") or unquote(request.cookies.get("zone", ""))
    with suppress(ValueError):
        return ZoneInfo(zones.canonical(name))
    return ZoneInfo("UTC")


def _nonce() -> str:
    return str(g.setdefault("nonce", secrets.token_urlsafe(16)))


def _stamp(html: str) -> str:
    """A hash of a live part. Its next poll sends this back, and gets 204 if it still matches."""
    # The CSRF token and the nonce differ at each rendering, which does not count as a change.
    stable = str(html).replace(g.get("csrf_token", "\0"), "").replace(_nonce(), "")
    g.stamp = stamp = hashlib.sha256(stable.encode()).hexdigest()[:16]
    return stamp


def _when(moment: datetime | None, style: str = "both") -> Markup:
    """A time that rota.js shows in the reader's zone. `style` is "exact", "relative" or "both"."""
    if moment is None:
        return Markup("–")
    text = f"{moment.astimezone(UTC):%-d %b %Y, %H:%M:%S} UTC"
    return Markup('<time datetime="{}" data-style="{}">{}</time>').format(iso(moment), style, text)


def _local_times(text: str | None) -> Markup:
    """A stored sentence has its times in UTC, for the API. A page shows them in the reader's zone."""
    parts = _STAMP.split(text or "")
    for place in range(1, len(parts), 2):
        with suppress(ValueError, OverflowError):  # a user's text may only look like a time
            parts[place] = _when(datetime.fromisoformat(parts[place]), "exact")
    return Markup("").join(parts)


def _roughly(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min {seconds} s"


def _whole_minutes(seconds: float) -> str:
    """A live part that showed the seconds would change at every poll."""
    hours, minutes = divmod(max(1, round(seconds / 60)), 60)
    return " ".join(f"{n} {unit}" for n, unit in ((hours, "h"), (minutes, "min")) if n)


def _with_args(**changes: object) -> str:
    """This page's address, with some of its query changed."""
    args = {**request.args.to_dict(), **changes}
    return f"{request.path}?{urlencode({name: value for name, value in args.items() if value})}"


def init_app(app: Flask) -> None:
    htmx.init_app(app)
    env = app.jinja_env
    env.trim_blocks = env.lstrip_blocks = True
    env.filters.update(
        when=_when, roughly=_roughly, stamp=_stamp, duration=words.duration, plural=words.plural
    )
    env.filters.update(
        with_links=with_links, whole_minutes=_whole_minutes, local_times=_local_times
    )
    env.globals.update(nonce=_nonce, utcnow=utcnow, this_page=_this_page)
    env.globals.update(with_args=_with_args, reader_zone=reader_zone, zone_names=zones.names)
    # A global, not an import, so that a block that is rendered alone has it too.
    env.globals["ui"] = env.get_template("ui.html").module
