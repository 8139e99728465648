import re
from datetime import datetime
from enum import StrEnum

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column, relationship

from portal.db import Model, partial_index
from portal.runtime.leases import Leasable
from portal.runtime.state_machine import enforce_moves

# A mail server's reply follows its code. Earlier releases stored it with no sentence in front.
_START_OF_REPLY = re.compile(r"^\(?\d{3}\b|\(\d{3}\): ")


class DeliveryState(StrEnum):
    PENDING = "pending"
    SENT = "sent"
    FAILED = "failed"


MOVES: dict[DeliveryState, set[DeliveryState]] = {
    DeliveryState.PENDING: {DeliveryState.SENT, DeliveryState.FAILED},
    DeliveryState.SENT: set(),
    DeliveryState.FAILED: {DeliveryState.PENDING},  # when its dead letter is replayed
}


class Channel(StrEnum):
    EMAIL = "email"
    WEBHOOK = "webhook"
    APPRISE = "apprise"


class Undeliverable(Exception):
    """The message was refused, and trying again will not help."""


class Deferred(Exception):
    """The server is up but did not accept this message, so it is tried again later."""


class OutgoingFile(Model):
    """An email's attachment. It is deleted once the email is sent."""

    __tablename__ = "outbox_files"

    id: Mapped[int] = mapped_column(primary_key=True)
    message_id: Mapped[int] = mapped_column(
        sa.ForeignKey("outbox.id", ondelete="CASCADE"), index=True
    )
    name: Mapped[str]
    data: Mapped[bytes]


class OutgoingMessage(Leasable):
    __tablename__ = "outbox"
    __table_args__ = (
        partial_index("ix_outbox_due", "next_try_at", where="next_try_at IS NOT NULL"),
        partial_index("ix_outbox_mailbox", "mailbox", "created_at", where="mailbox IS NOT NULL"),
        sa.Index(None, "state", "noticed"),
        {"sqlite_autoincrement": True},
    )

    channel: Mapped[Channel] = mapped_column(default=Channel.EMAIL)
    recipient: Mapped[str]  # an email address, or the part of the URL that may be shown
    sealed: Mapped[bytes | None]  # the URL, encrypted because it usually holds a token
    may_use_loopback: Mapped[bool] = mapped_column(default=False)
    subject: Mapped[str]
    body: Mapped[str]  # emptied once it is sent, as it may hold a private link
    # An email's own headers, in printable ASCII. They are removed with the body.
    headers: Mapped[dict[str, str] | None] = mapped_column(sa.JSON(none_as_null=True))
    sender: Mapped[str | None]  # an email's From, if it is not ROTA_MAIL_FROM
    about: Mapped[str | None] = mapped_column(index=True)  # a tag by which its sender finds it
    team_id: Mapped[int | None]
    correlation: Mapped[str | None]
    mailbox: Mapped[str | None]  # a hash, for counting the mail that strangers cause
    created_at: Mapped[datetime]

    state: Mapped[DeliveryState] = mapped_column(default=DeliveryState.PENDING)
    error: Mapped[str | None]
    noticed: Mapped[bool] = mapped_column(default=False)  # its failure has become a dead letter

    files: Mapped[list[OutgoingFile]] = relationship(
        order_by=OutgoingFile.id, cascade="all, delete-orphan", passive_deletes=True
    )

    @property
    def problem(self) -> str:
        """The last error, with the recipient's email address removed from the server's reply."""
        error = self.error or ""
        # Rota's own words are left alone, or the recipient mail@example.com would garble them.
        reply = _START_OF_REPLY.search(error)
        start = reply.end() if reply else 0 if "@" in error else len(error)
        return error[:start] + self.without_recipient(error[start:])

    def without_recipient(self, reply: str) -> str:
        """A refusal may repeat the address, or only the part before the @, or respell the domain."""
        if self.channel is not Channel.EMAIL:
            return reply
        mailbox = re.escape(self.recipient.rpartition("@")[0])
        address = rf"(?<![\w.+-]){mailbox}(?!\w)(@[\w.-]*\w)?"
        return re.sub(address, "the recipient", reply, flags=re.IGNORECASE)


enforce_moves(OutgoingMessage.state, MOVES, "message")
