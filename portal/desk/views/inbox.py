"""The manager's view of the mailbox, and of the email that is on no ticket."""

import sqlalchemy as sa
from flask import Blueprint, Response
from pydantic import Field

from portal.clock import utcnow
from portal.db import db, get
from portal.desk.inbox import quarantine
from portal.desk.inbox_models import NEEDS_ATTENTION, IncomingMail, Mailbox, MailboxCopy, MailState
from portal.desk.queries import mailbox_health
from portal.errors import NotFound
from portal.fields import Input, Moment
from portal.web.access import actor, managers
from portal.web.api import Output, api_blueprint, list_of
from portal.web.downloads import download
from portal.web.forms import Form
from portal.web.pages import page, redirect_to
from portal.web.paging import Paging, paged

blueprint = Blueprint("inbox", __name__, url_prefix="/desk/inbox")
api = api_blueprint("inbox")


class InboxQuery(Paging):
    state: MailState | None = Field(None, description="By default, `waiting` and `held`.")


class Dismissal(Input):
    erase: bool = Field(False, description="Also forget its sender, and delete it in the mailbox.")


class MailInfo(Output):
    id: int
    received_at: Moment
    state: MailState
    sender: str | None
    subject: str | None
    reason: str | None
    query_number: int | None


def _matching(fields: InboxQuery) -> sa.Select[IncomingMail]:
    states = [fields.state] if fields.state else NEEDS_ATTENTION
    return sa.select(IncomingMail).where(IncomingMail.state.in_(states))


def _record(mail_id: int) -> IncomingMail:
    return get(IncomingMail, mail_id, "email")


@blueprint.get("")
@managers
def index() -> Response:
    fields = Form.from_query().parse(InboxQuery)
    return page(
        "desk/inbox.html",
        found=paged(_matching(fields), fields, IncomingMail.id),
        state=fields.state,
        mailbox=db.session.get(Mailbox, 1),
        problem=mailbox_health.problem(utcnow()),
        left_in_mailbox=db.session.scalar(
            sa.select(sa.func.count()).select_from(MailboxCopy.of_erased().subquery())
        ),
    )


def _page(record: IncomingMail, form: Form) -> Response:
    email = quarantine.contents_of(record) if record.size else None
    return form.page("desk/email.html", record=record, email=email)


@blueprint.get("/<int:mail_id>")
@managers
def show(mail_id: int) -> Response:
    return _page(_record(mail_id), Form())


@blueprint.get("/<int:mail_id>/original")
@api.get("/desk/inbox/<int:mail_id>/original")
@managers
@api.file("application/octet-stream")
def original(mail_id: int) -> Response:
    record = _record(mail_id)
    if not record.can_be_downloaded or not record.raw:
        raise NotFound("Only an email that is held can be downloaded.")
    return download(f"email-{record.id}.eml", record.raw)


@blueprint.post("/<int:mail_id>/take")
@managers
def take(mail_id: int) -> Response:
    record, form = _record(mail_id), Form()
    with form.attempt():
        query = quarantine.take(actor(), record, utcnow())
        return redirect_to("queries.show", "The email is on this ticket.", number=query.number)
    return _page(record, form)


@blueprint.post("/<int:mail_id>/dismiss")
@managers
def dismiss(mail_id: int) -> Response:
    record, form = _record(mail_id), Form()
    with form.attempt():
        quarantine.dismiss(actor(), record, utcnow(), form.parse(Dismissal).erase)
        return redirect_to("inbox.index", f"The email is {record.state}.")
    return _page(record, form)


@api.get("/desk/inbox")
@managers
@api.input(InboxQuery, location="query", arg_name="fields")
@api.output(list_of(MailInfo))
def list_email(fields: InboxQuery) -> dict[str, object]:
    return paged(_matching(fields), fields, IncomingMail.id).json()


@api.post("/desk/inbox/<int:mail_id>/take")
@managers
@api.output(MailInfo)
def take_email(mail_id: int) -> IncomingMail:
    quarantine.take(actor(), record := _record(mail_id), utcnow())
    return record


@api.post("/desk/inbox/<int:mail_id>/dismiss")
@managers
@api.input(Dismissal, arg_name="body")
@api.output(MailInfo)
def dismiss_email(mail_id: int, body: Dismissal) -> IncomingMail:
    quarantine.dismiss(actor(), record := _record(mail_id), utcnow(), body.erase)
    return record
