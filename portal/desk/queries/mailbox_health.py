"""Whether the desk's mailbox is being read."""

from datetime import datetime, timedelta

from portal.db import db, settings
from portal.desk.inbox_models import Mailbox

# A worker records a check every minute, and at least every five minutes while it fails.
_RECENT = timedelta(minutes=10)


def problem(now: datetime) -> str | None:
    """Returns why email may be lying unread in the mailbox, if it may."""
    mailbox = db.session.get(Mailbox, 1)
    if mailbox and mailbox.checked_at and now - mailbox.checked_at < _RECENT:
        return mailbox.problem
    if settings().imap_url:
        return "No worker has read it lately. Check that one is running, with ROTA_IMAP_URL set."
    return None
