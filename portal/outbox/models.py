import re
from datetime import datetime
from enum import StrEnum

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from portal.db import partial_index
from portal.runtime.leases import Leasable
from portal.runtime.state_machine import enforce_moves


class Delivery(StrEnum):
    PENDING = "pending"
    SENT = "sent"
    FAILED = "failed"


MOVES: dict[Delivery, set[Delivery]] = {
    Delivery.PENDING: {Delivery.SENT, Delivery.FAILED},
    Delivery.SENT: set(),
    Delivery.FAILED: {Delivery.PENDING},  # when its dead letter is replayed
}


class Channel(StrEnum):
    EMAIL = "email"
    WEBHOOK = "webhook"
    APPRISE = "apprise"


class Undeliverable(Exception):
    """Trying again will not help."""


class Deferred(Exception):
    """The other side works, but will not take this one letter just now."""


class OutgoingMessage(Leasable):
    __tablename__ = "outbox"
    __table_args__ = (
        partial_index("ix_outbox_due", "next_try_at", where="next_try_at IS NOT NULL"),
        partial_index("ix_outbox_mailbox", "mailbox", "created_at", where="mailbox IS NOT NULL"),
        sa.Index(None, "state", "noticed"),
        {"sqlite_autoincrement": True},
    )

    channel: Mapped[Channel] = mapped_column(default=Channel.EMAIL)
    recipient: Mapped[str]  # an email address, or what may be shown of `sealed`
    sealed: Mapped[bytes | None]  # a URL, which usually holds a token
    may_use_loopback: Mapped[bool] = mapped_column(default=False)
    subject: Mapped[str]
    body: Mapped[str]  # emptied once it is sent, as it may hold a private link
    about: Mapped[str | None] = mapped_column(index=True)  # by which a feature finds its own
    team_id: Mapped[int | None]
    correlation: Mapped[str | None]
    mailbox: Mapped[str | None]  # set on mail that a stranger can cause, to count it
    created_at: Mapped[datetime]

    state: Mapped[Delivery] = mapped_column(default=Delivery.PENDING)
    error: Mapped[str | None]
    noticed: Mapped[bool] = mapped_column(default=False)  # its failure has become a dead letter

    @property
    def problem(self) -> str:
        """The last error, less the address, which a server's refusal tends to repeat.

        It may repeat only the part before the @, or spell the domain another way.
        """
        if self.channel is not Channel.EMAIL:
            return self.error or ""
        mailbox = re.escape(self.recipient.rpartition("@")[0])
        address = rf"(?<![\w.+-]){mailbox}(?!\w)(@[\w.-]*\w)?"
        return re.sub(address, "the recipient", self.error or "", flags=re.IGNORECASE)


enforce_moves(OutgoingMessage.state, MOVES, "message")
