"""The customer's pages. A ticket opens only by its private link."""

from collections.abc import Callable

from flask import Blueprint, Response, request

from portal.clock import utcnow
from portal.desk import estimates, letters, settings, tickets
from portal.desk.models import Query
from portal.fields import Address
from portal.outbox import mail
from portal.web.access import public, visitor
from portal.web.downloads import download
from portal.web.forms import Form
from portal.web.idempotency import once_per_form
from portal.web.pages import go
from portal.web.security import accepts, throttle

blueprint = Blueprint("tickets", __name__)
blueprint.add_app_template_global(settings.current, "desk_settings")

# Well above a file's own limit, so that one which is too large still gets the form back.
UPLOAD = 5 * tickets.MAX_FILE


def throttle_posts(email: str) -> None:
    """One person is held to a few. An address is not, as a whole campus may share it."""
    if visitor() is None:
        throttle("20 per 10 minutes", "one customer", email)
        throttle("1000 per 10 minutes", "one address")


def throttle_ticket(query: Query) -> None:
    throttle("60 per 10 minutes", "one ticket", str(query.number))


def uploaded() -> tuple[str, bytes] | None:
    file = request.files.get("file")
    return (file.filename or "", file.read(tickets.MAX_FILE + 1)) if file else None


@blueprint.app_template_global()
def topic_names() -> list[str]:
    return [topic.name for topic in settings.topics() if not topic.retired]


@blueprint.route("/ask", methods=["GET", "POST"])
@public
def ask() -> Response:
    form = Form()
    if form.posted:
        with form.attempt():
            given = form.parse(tickets.NewQuery, not_before=form.moment("not_before"))
            throttle_posts(given.email)
            return once_per_form(lambda: go("tickets.show", key=tickets.post(given, utcnow()).key))
    return form.page("desk/ask.html", opening=estimates.opening(utcnow()))


def _page(query: Query, form: Form) -> Response:
    now = utcnow()
    return form.page(
        "desk/ticket.html",
        query=query,
        now=now,
        link=letters.link(query),
        position=tickets.position(query, now),
        opening=estimates.opening(now),
    )


@blueprint.get("/ticket/<key>")
@public
def show(key: str) -> Response:
    return _page(tickets.by_key(key), Form())


@blueprint.post("/ticket/<key>/<any(add, later, cancel, reopen, rate):verb>")
@public
@accepts(UPLOAD)
def act(key: str, verb: str) -> Response:
    query, form, now = tickets.by_key(key), Form(), utcnow()
    actions: dict[str, Callable[[], None]] = {
        "add": lambda: tickets.add(query, form.parse(tickets.Addition), now, uploaded()),
        "later": lambda: tickets.set_not_before(
            query, form.parse(tickets.NotBefore, not_before=form.moment("not_before")), now
        ),
        "cancel": lambda: tickets.cancel(query, now),
        "reopen": lambda: tickets.reopen(query, now),
        "rate": lambda: tickets.rate(query, form.parse(tickets.Rating)),
    }

    def do() -> Response:
        actions[verb]()
        return go("tickets.show", key=key)

    with form.attempt():
        throttle_ticket(query)
        return once_per_form(do)
    return _page(query, form)


@blueprint.get("/ticket/<key>/files/<int:message_id>")
@public
def file(key: str, message_id: int) -> Response:
    return download(*tickets.file_of(tickets.by_key(key), message_id))


@blueprint.route("/lost-link", methods=["GET", "POST"])
@public
def lost_link() -> Response:
    form = Form()
    if form.posted and mail.works():
        with form.attempt():
            email = form.parse(Address).email
            throttle_posts(email)
            tickets.resend_links(email, utcnow())
            notice = "If that address has tickets, we email it their links, 5 times a day at most."
            return go("tickets.lost_link", notice)
    return form.page("desk/lost_link.html")
