"""The record of each email that came to the desk, and the state of the mailbox that is read."""

import hashlib
from datetime import datetime
from enum import StrEnum

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from portal.db import Model
from portal.runtime.state_machine import enforce_moves


class MailState(StrEnum):
    TAKEN = "taken"  # it is on a ticket
    WAITING = "waiting"  # for room in the line
    HELD = "held"  # Rota could not take it, so a manager has to look
    IGNORED = "ignored"  # no person wrote it
    DISMISSED = "dismissed"
    ERASED = "erased"


_M = MailState
NEEDS_ATTENTION = (_M.WAITING, _M.HELD)
MOVES: dict[MailState, set[MailState]] = {
    _M.WAITING: {_M.TAKEN, _M.HELD, _M.DISMISSED, _M.ERASED},
    _M.HELD: {_M.TAKEN, _M.DISMISSED, _M.ERASED},
    _M.IGNORED: {_M.TAKEN, _M.DISMISSED, _M.ERASED},
    _M.TAKEN: {_M.ERASED},
    _M.DISMISSED: {_M.ERASED},
    _M.ERASED: set(),
}


def author_digest(address: str | None) -> str:
    return hashlib.sha256(repr(address).encode()).hexdigest()[:32]


class IncomingMail(Model):
    """The row outlasts the email's ticket, as its digest keeps the email from being taken again."""

    __tablename__ = "incoming_mail"
    __table_args__ = (
        sa.Index(None, "state", "id"),
        sa.Index(None, "sender"),
        sa.Index(None, "author", "received_at"),
        {"sqlite_autoincrement": True},
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    digest: Mapped[str] = mapped_column(unique=True)
    received_at: Mapped[datetime]
    state: Mapped[MailState]
    query_number: Mapped[int | None] = mapped_column(index=True)
    sender: Mapped[str | None]  # where an answer would go
    author: Mapped[str | None]  # a digest of its From, for counting floods and for erasure
    # These are kept only while the email is on no ticket.
    subject: Mapped[str | None]
    reason: Mapped[str | None]
    size: Mapped[int | None]  # of `raw`
    is_cut: Mapped[bool] = mapped_column(default=False)  # `raw` is only the start of the email
    raw: Mapped[bytes | None] = mapped_column(deferred=True)

    @property
    def can_be_downloaded(self) -> bool:
        """Only a held email can be. Any other can be read on its page, with its tokens removed."""
        return self.state is MailState.HELD and bool(self.size)

    def drop_contents(self, state: MailState) -> None:
        self.state = state
        self.subject = self.reason = self.raw = self.size = None


enforce_moves(IncomingMail.state, MOVES, "email")


class Mailbox(Model):
    """The table has one row once the desk has had any email, or has tried to read its mailbox."""

    __tablename__ = "mailbox"

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    checked_at: Mapped[datetime | None]
    problem: Mapped[str | None]

    # The rest is IMAP's. A UID means nothing outside one folder and one UIDVALIDITY.
    folder: Mapped[str | None]  # with its account and server
    began_at: Mapped[datetime | None]  # when Rota first read that folder
    oldest_at: Mapped[datetime | None]  # the earliest arrival of any email that it has taken
    uid_validity: Mapped[int | None]
    # The folder's UIDNEXT when its UIDVALIDITY was first seen.
    backlog_end: Mapped[int] = mapped_column(default=0)
    next_uid: Mapped[int] = mapped_column(default=1)

    sealed: Mapped[bytes | None]  # the newest OAuth refresh token, encrypted
    token_origin: Mapped[str | None]  # a digest of the configured token that it descends from


class MailboxCopy(Model):
    """Where an email's original is in the mailbox, so that an erasure can delete it there too."""

    __tablename__ = "mailbox_copies"

    uid: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    mail_id: Mapped[int] = mapped_column(sa.ForeignKey("incoming_mail.id"), index=True)

    @classmethod
    def of_erased(cls) -> sa.Select[int]:
        return sa.select(cls.uid).join(IncomingMail).filter_by(state=MailState.ERASED)
