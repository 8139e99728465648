"""An admin's view of outgoing mail."""

from urllib.parse import urlsplit

import sqlalchemy as sa
from flask import Blueprint, Response

from portal.clock import utcnow
from portal.db import db, settings
from portal.desk.queries import emails
from portal.errors import Conflict
from portal.outbox import mail
from portal.outbox.models import OutgoingMessage
from portal.web.access import actor, admins
from portal.web.pages import page, redirect_to

blueprint = Blueprint("mail", __name__, url_prefix="/mail")
blueprint.add_app_template_global(mail.is_configured, "mail_works")


@blueprint.get("")
@admins
def show() -> Response:
    messages = db.session.scalars(
        sa.select(OutgoingMessage).order_by(OutgoingMessage.id.desc()).limit(30)
    ).all()
    server = urlsplit(settings().smtp_url or "").netloc.rpartition("@")[2]
    return page(
        "accounts/mail.html",
        messages=messages,
        server=server,
        sender=settings().mail_from,
        is_to_a_customer=emails.is_to_a_customer,
    )


@blueprint.post("/test")
@admins
def send_test() -> Response:
    if not mail.queue(actor().email, "A test from Rota", "Rota can send you mail.\n", utcnow()):
        raise Conflict("No mail server is set.")
    return redirect_to("mail.show", f"A test email to {actor().email} is queued.")
