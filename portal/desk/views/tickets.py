"""The customer's pages. A ticket opens only by its private link."""

from collections.abc import Callable, Sequence

from flask import Blueprint, Response, flash, request

from portal.clock import utcnow
from portal.desk import settings
from portal.desk.forecast import estimates
from portal.desk.models import Message, MessageKind, Query
from portal.desk.queries import (
    addresses,
    attachments,
    desk_address,
    emails,
    later_starts,
    merging,
    tickets,
)
from portal.desk.views import ticket_polls
from portal.desk.views.uploads import MAX_UPLOAD_BYTES, uploaded_files
from portal.fields import Address
from portal.outbox import mail
from portal.timetable import parsing
from portal.web.access import public, visitor
from portal.web.downloads import download
from portal.web.forms import Form
from portal.web.pages import forget_draft, page, reader_zone, redirect_to
from portal.web.security import accepts, embeddable, throttle

blueprint = Blueprint("tickets", __name__)
blueprint.add_app_template_global(settings.current, "desk_settings")
blueprint.add_app_template_global(emails.mail_reaches)
blueprint.add_app_template_global(addresses.can_confirm)
blueprint.add_app_template_global(desk_address.reads_mail)

# Every address gets the same notice, so that it does not reveal who has tickets.
LOST_LINK_NOTICE = f"If that address has tickets, we email it their links, {mail.DAILY_LIMIT_FROM_STRANGERS} times a day at most."


def throttle_posts(email: str) -> None:
    """Limits posts tightly by email address, and loosely by IP address, which a campus may share."""
    if visitor() is None:
        throttle("20 per 10 minutes", "one customer", email)
        throttle("1000 per 10 minutes", "one address")


def throttle_ticket(query: Query) -> None:
    throttle("60 per 10 minutes", "one ticket", str(query.number))


@blueprint.app_template_global()
def topic_names() -> list[str]:
    return [topic.name for topic in settings.topics() if not topic.retired]


@blueprint.app_template_global()
def thread_posts(
    query: Query, messages: Sequence[Message]
) -> tuple[list[Message], list[list[Message]]]:
    """Returns the query's own files, and each later message with the entries of its other files."""
    posts: list[list[Message]] = [[]]
    last = (MessageKind.CUSTOMER, query.posted_at)
    for each in messages:
        if each.text or (each.kind, each.at) != last:
            posts.append([])
        posts[-1].append(each)
        last = (each.kind, each.at)
    return posts[0], posts[1:]


@blueprint.app_template_global()
def is_embedded() -> bool:
    in_a_frame = "embedded" in request.args or request.headers.get("Sec-Fetch-Dest") == "iframe"
    return in_a_frame and request.endpoint == "tickets.ask"


@blueprint.route("/ask", methods=["GET", "POST"])
@public
@accepts(MAX_UPLOAD_BYTES)
@embeddable(lambda: settings.current().embedding_sites)
def ask() -> Response:
    # A link may name a topic that has since been renamed or retired. The form still opens.
    wanted = request.args.get("topic", "").strip().casefold()
    form = Form({"topic": next((name for name in topic_names() if name.casefold() == wanted), "")})
    if form.posted:
        with form.attempt():
            fields = form.parse(tickets.NewQuery, not_before=form.moment("not_before"))
            throttle_posts(fields.email)
            query = tickets.post(fields, utcnow(), uploaded_files())
            shortage = later_starts.shortage(query, utcnow(), reader_zone())
            if is_embedded():  # a ticket's own page is never shown in a frame
                link = emails.link(query)
                return page("desk/sent.html", query=query, link=link, shortage=shortage)
            forget_draft("ask")
            return redirect_to("tickets.show", shortage, warning=True, key=query.key)
    return form.page("desk/ask.html", opening=estimates.opening(utcnow()))


def _page(key: str, form: Form) -> Response:
    now, token, owner = utcnow(), request.args.get("confirm", ""), tickets.owner_of_link(key)
    is_confirmed = owner.email_confirmed and owner.link_trusted
    mailed_token = token if not is_confirmed and addresses.can_disown(owner, token) else None
    if owner.link_frozen_at:
        return form.page(
            "desk/frozen.html",
            key=key,
            owner=owner,
            query=owner,
            messages=merging.frozen_thread(owner),
            mailed_token=mailed_token,
        )
    query = tickets.surviving(owner)
    later_start = query.later_start(now)
    shown = parsing.local(later_start, reader_zone())
    return form.page(
        "desk/ticket.html",
        later=form if "not_before" in form.values else Form({"not_before": shown}, posted=False),
        shown_start=shown,
        mailed_token=mailed_token,
        key=key,
        owner=owner,
        query=query,
        now=now,
        link=emails.link(owner),
        position=tickets.position(query, now),
        opening=estimates.opening(now),
    )


@blueprint.get("/ticket/<key>")
@public
def show(key: str) -> Response:
    return ticket_polls.answer(key, lambda: _page(key, Form()))


def _change_start(query: Query, form: Form) -> str | None:
    # The field shows no seconds and no zone, so parsing an untouched one could change the time.
    if form.values.get("shown") == form.text("not_before"):
        return "Nothing was changed."
    fields = form.parse(later_starts.NotBefore, not_before=form.moment("not_before"))
    if not later_starts.set_not_before(query, fields, utcnow()):
        return "Nothing was changed."
    if shortage := later_starts.shortage(query, utcnow(), reader_zone()):
        flash(shortage, "warning")
    return "Your later start is saved." if fields.not_before else "We will start as soon as we can."


def _add_message(query: Query, form: Form, key: str) -> None:
    tickets.add_message(query, form.parse(tickets.CustomerMessage), utcnow(), uploaded_files())
    forget_draft(f"message {tickets.owner_of_link(key).number}")


@blueprint.post("/ticket/<key>/<any(add, later, cancel, reopen, rate):verb>")
@public
@accepts(MAX_UPLOAD_BYTES)
def act(key: str, verb: str) -> Response:
    query, form, now = tickets.by_key(key), Form(), utcnow()
    # An action returns a notice only if the page would not otherwise show what it did.
    actions: dict[str, Callable[[], str | None]] = {
        "add": lambda: _add_message(query, form, key),
        "later": lambda: _change_start(query, form),
        "cancel": lambda: tickets.cancel(query, now),
        "reopen": lambda: tickets.reopen(query, now),
        "rate": lambda: tickets.rate(query, form.parse(tickets.Rating)),
    }

    with form.attempt():
        throttle_ticket(query)
        return redirect_to("tickets.show", actions[verb](), key=key)
    return _page(key, form)


# Mail scanners open every link, and so may someone whose address a stranger typed. So the mailed
# link only shows the query, and it takes a button to confirm it.
@blueprint.post("/ticket/<key>/confirm")
@public
def confirm(key: str) -> Response:
    addresses.confirm(tickets.owner_of_link(key), Form().parse(addresses.EmailToken), utcnow())
    return redirect_to("tickets.show", "Thank you. Your email address is confirmed.", key=key)


@blueprint.post("/ticket/<key>/disown")
@public
def disown(key: str) -> Response:
    fields = Form().parse(addresses.EmailToken)
    return redirect_to(
        "tickets.ask", addresses.disown(tickets.owner_of_link(key), fields, utcnow())
    )


@blueprint.get("/ticket/<key>/files/<int:message_id>")
@public
def file(key: str, message_id: int) -> Response:
    return download(*attachments.file_of(tickets.by_key(key), message_id))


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
