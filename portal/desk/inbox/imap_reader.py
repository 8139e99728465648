"""Reads the desk's mailbox by IMAP.

Every worker that does chores reads it, and the intake's digests keep them from taking an email
twice. The stored UID only saves work: it commits with each email, and starts again from 1 when the
server renumbers the folder. Whether an email is marked as read matters only for those that were
there before Rota first looked, so people can open the mailbox too.
"""

import logging
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa
from imapclient import SEEN, IMAPClient
from imapclient.exceptions import IMAPClientAbortError, IMAPClientError

from portal.clock import utcnow
from portal.db import db, transaction
from portal.desk import locking
from portal.desk.inbox import imap_connection, intake, parsing
from portal.desk.inbox.parsing import ParsedEmail
from portal.desk.inbox_models import IncomingMail, Mailbox, MailboxCopy, MailState
from portal.errors import Refusal
from portal.runtime import encryption, leases
from portal.text import one_line

log = logging.getLogger(__name__)

EVERY = timedelta(seconds=3)
# Signing in again and again with a wrong password can lock the account.
LONGEST_PAUSE = timedelta(minutes=5)
BATCH = 100
FETCH_TRIES = 5
RETRY_UNFETCHED_EVERY = timedelta(minutes=10)
_RECORD_CHECK_EVERY = timedelta(minutes=1)


class Reader:
    def __init__(self) -> None:
        self._client: IMAPClient | None = None
        self._failures = 0
        self._retry_at = utcnow()
        self._undeletable: set[int] = set()
        self._tries = Counter[tuple[int, int]]()  # failed fetches, by UIDVALIDITY and UID

    def step(self) -> float:
        """Takes the email that has come, and returns the seconds until it should be called again."""
        was_connected = self._client is not None
        try:
            self._client = self._client or imap_connection.connect()
            has_more = self._read(self._client)
        except (OSError, IMAPClientError, Refusal, intake.StoreIsFull, UnicodeError) as error:
            self.close()
            # A server ends a connection in the normal course, as when its access token expires.
            if was_connected and isinstance(error, OSError | IMAPClientAbortError):
                return 0
            self._failures += 1
            is_full = isinstance(error, intake.StoreIsFull)
            cause = error if is_full else imap_connection.describe_failure(error)
            _record_check(one_line(cause, 400), utcnow(), error)
            return leases.backoff(self._failures, EVERY, LONGEST_PAUSE).total_seconds()
        self._failures = 0
        _record_check(None, utcnow())
        return 0 if has_more else EVERY.total_seconds()

    def close(self) -> None:
        if self._client:
            with suppress(OSError, IMAPClientError):
                self._client.shutdown()
        self._client = None

    def _read(self, client: IMAPClient) -> bool:
        """Takes one batch, and returns whether there is more."""
        status = client.select_folder(imap_connection.folder())
        validity, is_empty = status[b"UIDVALIDITY"], not status[b"EXISTS"]
        end = status.get(b"UIDNEXT") or 1 + max(client.search("ALL"), default=0)
        mailbox = _position(validity, end, utcnow())
        self._undeletable.update(_delete_erased(client, validity, self._undeletable))
        self._retry_unfetched(client, validity, utcnow())
        if is_empty or (first := mailbox.next_uid) >= end:
            return False
        # "n:*" always matches the last email, even if its UID is below n.
        uids = sorted(uid for uid in client.search(["UID", f"{first}:*"]) if uid >= first)
        for uid, facts in sorted(client.fetch(uids[:BATCH], ["FLAGS", "INTERNALDATE"]).items()):
            if b"INTERNALDATE" in facts:  # a server also reports other emails' changes of flags
                self._take(client, mailbox, validity, uid, facts)
        with _advancing(validity, uids[:BATCH][-1] if uids else end - 1):
            return len(uids) > BATCH

    def _take(
        self, client: IMAPClient, mailbox: Mailbox, validity: int, uid: int, facts: dict[bytes, Any]
    ) -> None:
        arrived_at = facts[b"INTERNALDATE"]
        is_old_and_read = (
            uid < mailbox.backlog_end and SEEN in facts[b"FLAGS"] and arrived_at < mailbox.began_at
        )
        # Rota may have taken such an email before the folder was renumbered, and marked it itself.
        if is_old_and_read and (not mailbox.oldest_at or arrived_at < mailbox.oldest_at):
            return
        if not (email := self._fetch(client, validity, uid)):
            return
        with _advancing(validity, uid) as current:
            record = (
                intake.record_of(email) if is_old_and_read else intake.receive(email, utcnow())[0]
            )
            if current and record:
                current.oldest_at = min(arrived_at, current.oldest_at or arrived_at)
                db.session.merge(MailboxCopy(uid=uid, mail_id=record.id))
        if email.raw:
            with suppress(IMAPClientError):  # the folder may be read-only
                client.add_flags([uid], [SEEN], silent=True)

    def _retry_unfetched(self, client: IMAPClient, validity: int, now: datetime) -> None:
        """Asks again for one of the emails that the server would not give out."""
        if now < self._retry_at:
            return
        self._retry_at = now + RETRY_UNFETCHED_EVERY
        held = (
            sa.select(MailboxCopy.uid, IncomingMail)
            .join(IncomingMail)
            .filter_by(state=MailState.HELD, size=0)
        )
        if not (found := db.session.execute(held.order_by(sa.func.random()).limit(1)).first()):
            return
        uid, placeholder = found
        self._tries.pop((validity, uid), None)
        if email := self._fetch(client, validity, uid):
            with _advancing(validity, uid) as current:
                record, _ = intake.receive(email, now)
                if current and placeholder.state is MailState.HELD:
                    placeholder.drop_contents(MailState.DISMISSED)
                    db.session.merge(MailboxCopy(uid=uid, mail_id=record.id))

    def _fetch(self, client: IMAPClient, validity: int, uid: int) -> ParsedEmail | None:
        """Returns None if the email has been deleted meanwhile."""
        if self._tries[validity, uid] >= FETCH_TRIES:
            # One email that the server cannot give out must not hold up those after it.
            where = f"UID {uid} in {imap_connection.description()}"
            problem = f"The server would not give it out. It is {where}, and Rota will ask again."
            return ParsedEmail(b"", False, encryption.digest(f"{where} {validity}"), problem)
        self._tries[validity, uid] += 1  # a server may refuse it, hang up, or never answer
        found = client.fetch([uid], [f"BODY.PEEK[]<0.{parsing.MAX_BYTES + 1}>"]).get(uid, {})
        raw = found.get(b"BODY[]<0>", found.get(b"BODY[]"))
        if raw is None and client.search(["UID", uid]):
            raise Refusal("The server sent no text for an email.")
        del self._tries[validity, uid]
        return None if raw is None else parsing.read(raw)


def _position(validity: int, end: int, now: datetime) -> Mailbox:
    """Returns the mailbox's row, having reset it if its UIDs no longer mean what they did."""
    folder = imap_connection.description()
    mailbox = db.session.get(Mailbox, 1, populate_existing=True)
    if mailbox and (mailbox.folder, mailbox.uid_validity) == (folder, validity):
        return mailbox
    with locking.locked():
        mailbox = intake.mailbox()
        if (mailbox.folder, mailbox.uid_validity) != (folder, validity):
            if mailbox.folder != folder:
                mailbox.folder, mailbox.began_at = folder, now
            mailbox.uid_validity, mailbox.backlog_end, mailbox.next_uid = validity, end, 1
            db.session.execute(sa.delete(MailboxCopy))
    return mailbox


@contextmanager
def _advancing(validity: int, uid: int) -> Iterator[Mailbox | None]:
    """Moves past this UID with the block's commit. Yields None if the folder has been renumbered."""
    with locking.locked():
        mailbox = intake.mailbox()
        if (mailbox.folder, mailbox.uid_validity) == (imap_connection.description(), validity):
            mailbox.next_uid = max(mailbox.next_uid, uid + 1)
            yield mailbox
        else:
            yield None


def _delete_erased(client: IMAPClient, validity: int, skip: Collection[int]) -> list[int]:
    """Returns the UIDs that the server would not delete. They are tried again after a restart."""
    is_current = sa.exists().where(
        Mailbox.uid_validity == validity, Mailbox.folder == imap_connection.description()
    )
    erased = MailboxCopy.of_erased().where(MailboxCopy.uid.not_in(skip))
    if not (uids := list(db.session.scalars(erased.where(is_current).limit(BATCH)))):
        return []
    try:
        client.delete_messages(uids, silent=True)
        # A plain EXPUNGE would also remove whatever a person has marked as deleted.
        if client.has_capability("UIDPLUS"):
            client.uid_expunge(uids)
        # A read-only folder may accept the commands, and do nothing.
        if client.search(["UID", ",".join(map(str, uids)), "UNDELETED"]):
            raise IMAPClientError("The server did not delete it.")
    except IMAPClientAbortError:
        raise
    except IMAPClientError as error:
        log.error("Erased email is still in the mailbox, as UIDs %s: %s", uids, error)
        return uids
    with transaction():
        db.session.execute(sa.delete(MailboxCopy).where(MailboxCopy.uid.in_(uids), is_current))
    return []


def _record_check(problem: str | None, now: datetime, error: Exception | None = None) -> None:
    mailbox = db.session.get(Mailbox, 1, populate_existing=True)
    before, at = (mailbox.problem, mailbox.checked_at) if mailbox else (None, None)
    if problem == before and at and now - at < _RECORD_CHECK_EVERY:
        return
    if problem and problem != before:
        log.error(
            "The desk's mailbox cannot be read, and will be tried again: %s (%r)", problem, error
        )
    with locking.locked():
        mailbox = intake.mailbox()
        mailbox.problem, mailbox.checked_at = problem, now
