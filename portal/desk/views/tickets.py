"""The customer's pages. A ticket opens only by its private link."""

from collections.abc import Callable

from flask import Blueprint, Response, request

from portal.clock import utcnow
from portal.desk import settings
from portal.desk.forecast import estimates
from portal.desk.models import Query
from portal.desk.queries import addresses, emails, tickets
from portal.fields import Address
from portal.outbox import mail
from portal.timetable import parsing
from portal.web.access import public, visitor
from portal.web.downloads import download
from portal.web.forms import Form
from portal.web.pages import reader_zone, redirect_to
from portal.web.security import accepts, throttle

blueprint = Blueprint("tickets", __name__)
blueprint.add_app_template_global(settings.current, "desk_settings")
blueprint.add_app_template_global(emails.mail_reaches)

# This is well above the limit for a file, so that someone whose file is too large still gets
# their form back with an error.
MAX_UPLOAD_BYTES = 5 * tickets.MAX_FILE_BYTES
# Every address gets the same notice, so that it does not reveal who has tickets.
LOST_LINK_NOTICE = f"If that address has tickets, we email it their links, {mail.DAILY_LIMIT_FROM_STRANGERS} times a day at most."


def throttle_posts(email: str) -> None:
    """Limits posts tightly by email address, and loosely by IP address, which a campus may share."""
    if visitor() is None:
        throttle("20 per 10 minutes", "one customer", email)
        throttle("1000 per 10 minutes", "one address")


def throttle_ticket(query: Query) -> None:
    throttle("60 per 10 minutes", "one ticket", str(query.number))


def uploaded_file() -> tuple[str, bytes] | None:
    file = request.files.get("file")
    if not file:
        return None
    data = file.read(tickets.MAX_FILE_BYTES + 1)
    return file.filename or "", data


@blueprint.app_template_global()
def topic_names() -> list[str]:
    return [topic.name for topic in settings.topics() if not topic.retired]


@blueprint.route("/ask", methods=["GET", "POST"])
@public
def ask() -> Response:
    form = Form()
    if form.posted:
        with form.attempt():
            fields = form.parse(tickets.NewQuery, not_before=form.moment("not_before"))
            throttle_posts(fields.email)
            return redirect_to("tickets.show", key=tickets.post(fields, utcnow()).key)
    return form.page("desk/ask.html", opening=estimates.opening(utcnow()))


def _page(query: Query, form: Form) -> Response:
    now, token = utcnow(), request.args.get("confirm", "")
    later_start = query.not_before if query.not_before and query.not_before > now else None
    shown = parsing.local(later_start, reader_zone())
    asks_to_confirm = not query.email_confirmed and addresses.is_mailed_token(query, token)
    return form.page(
        "desk/ticket.html",
        later=form if "not_before" in form.values else Form({"not_before": shown}, posted=False),
        shown_start=shown,
        mailed_token=token if asks_to_confirm else None,
        query=query,
        now=now,
        link=emails.link(query),
        position=tickets.position(query, now),
        opening=estimates.opening(now),
    )


@blueprint.get("/ticket/<key>")
@public
def show(key: str) -> Response:
    return _page(tickets.by_key(key), Form())


def _change_start(query: Query, form: Form) -> str:
    # The field shows no seconds and no zone, so parsing an untouched one could change the time.
    if form.values.get("shown") == form.text("not_before"):
        return "Nothing was changed."
    fields = form.parse(tickets.NotBefore, not_before=form.moment("not_before"))
    if not tickets.set_not_before(query, fields, utcnow()):
        return "Nothing was changed."
    return "Your later start is saved." if fields.not_before else "We will start as soon as we can."


@blueprint.post("/ticket/<key>/<any(add, later, cancel, reopen, rate):verb>")
@public
@accepts(MAX_UPLOAD_BYTES)
def act(key: str, verb: str) -> Response:
    query, form, now, file = tickets.by_key(key), Form(), utcnow(), uploaded_file()
    # An action returns a notice only if the page would not otherwise show what it did.
    actions: dict[str, Callable[[], str | None]] = {
        "add": lambda: tickets.add_message(query, form.parse(tickets.CustomerMessage), now, file),
        "later": lambda: _change_start(query, form),
        "cancel": lambda: tickets.cancel(query, now),
        "reopen": lambda: tickets.reopen(query, now),
        "rate": lambda: tickets.rate(query, form.parse(tickets.Rating)),
    }

    with form.attempt():
        throttle_ticket(query)
        return redirect_to("tickets.show", actions[verb](), key=key)
    return _page(query, form)


# Mail scanners open every link, and so may someone whose address a stranger typed. So the mailed
# link only shows the query, and it takes a button to confirm it.
@blueprint.post("/ticket/<key>/confirm")
@public
def confirm(key: str) -> Response:
    addresses.confirm(tickets.by_key(key), Form().parse(addresses.EmailToken), utcnow())
    return redirect_to("tickets.show", "Thank you. Your email address is confirmed.", key=key)


@blueprint.post("/ticket/<key>/disown")
@public
def disown(key: str) -> Response:
    addresses.disown(tickets.by_key(key), Form().parse(addresses.EmailToken), utcnow())
    return redirect_to(
        "tickets.ask",
        "Your address is removed from that ticket. We will not email you about it again.",
    )


@blueprint.get("/ticket/<key>/files/<int:message_id>")
@public
def file(key: str, message_id: int) -> Response:
    return download(*tickets.file_of(tickets.by_key(key), message_id))


@blueprint.route("/lost-link", methods=["GET", "POST"])
@public
def lost_link() -> Response:
    form = Form()
    if form.posted and mail.is_configured():
        with form.attempt():
            email = form.parse(Address).email
            throttle_posts(email)
            tickets.resend_links(email, utcnow())
            return redirect_to("tickets.lost_link", LOST_LINK_NOTICE)
    return form.page("desk/lost_link.html")
