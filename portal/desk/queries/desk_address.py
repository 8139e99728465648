"""The addresses from which the desk writes, and at which it reads."""

from email.utils import parseaddr
from urllib.parse import unquote, urlsplit

from portal.db import db, settings
from portal.desk.inbox_models import Mailbox
from portal.errors import Invalid
from portal.fields import Address, parse


def sender() -> str:
    return settings().desk_mail_from or settings().mail_from


def reply_to() -> str | None:
    """Returns the mailbox's own address, if replies have to be steered to it."""
    login = unquote(urlsplit(settings().imap_url or "").username or "")
    if settings().desk_mail_from or not login.isascii():
        return None
    try:
        return parse(Address, {"email": login}).email
    except Invalid:
        return None


def own_addresses() -> set[str]:
    found = (parseaddr(settings().mail_from)[1], parseaddr(sender())[1], reply_to())
    return {address.lower() for address in found if address}


def reads_mail() -> bool:
    """Returns whether an emailed reply will reach the desk.

    Nothing tells Rota of a mail server's pipe, so an email that came through one counts too.
    """
    config = settings()
    return bool(config.imap_url or config.desk_mail_from or db.session.get(Mailbox, 1))
