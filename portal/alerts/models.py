import uuid
from datetime import datetime
from enum import StrEnum
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column, relationship

from portal.accounts.models import Team
from portal.db import Model, partial_index
from portal.desk.models import Topic
from portal.runtime.state_machine import enforce_moves
from portal.scheduler.jobs.models import Job


class DeadLetterState(StrEnum):
    OPEN = "open"
    REPAIRING = "repairing"
    REPLAYED = "replayed"
    DISMISSED = "dismissed"
    SETTLED = "settled"  # by a later run, a mark, or its worker's return


_D = DeadLetterState
MOVES: dict[DeadLetterState, set[DeadLetterState]] = {
    _D.OPEN: {_D.REPAIRING, _D.REPLAYED, _D.DISMISSED, _D.SETTLED},
    _D.REPAIRING: {_D.OPEN, _D.REPLAYED, _D.SETTLED},
    _D.REPLAYED: set(),
    _D.DISMISSED: set(),
    _D.SETTLED: set(),
}


class DeadLetter(Model):
    """A run, an outgoing message, a task or an internal step that Rota has given up on."""

    __tablename__ = "dead_letters"
    __table_args__ = (sa.Index(None, "state", "team_id", "cause"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    run_id: Mapped[int | None] = mapped_column(
        sa.ForeignKey("runs.id", ondelete="CASCADE"), index=True
    )
    message_id: Mapped[int | None] = mapped_column("letter_id")  # an outgoing message
    task_id: Mapped[int | None]
    step_id: Mapped[int | None]
    team_id: Mapped[int | None] = mapped_column(sa.ForeignKey("teams.id"))  # None: only for admins
    job_id: Mapped[uuid.UUID | None] = mapped_column(sa.ForeignKey("jobs.id"))
    title: Mapped[str]
    cause: Mapped[str]
    created_at: Mapped[datetime]

    state: Mapped[DeadLetterState] = mapped_column(default=DeadLetterState.OPEN)
    repair_run_id: Mapped[int | None]
    replay_run_id: Mapped[int | None]
    note: Mapped[str | None]


enforce_moves(DeadLetter.state, MOVES, "dead letter")


class IncidentKind(StrEnum):
    FAILED = "failed"
    LOST = "lost"
    MISSED = "missed"
    LATE = "late"
    TOO_LONG = "too_long"
    NO_SUCCESS = "no_success"
    AT_RISK = "at_risk"
    DEADLINE_MISSED = "deadline_missed"
    SUCCEEDED = "succeeded"  # news rather than a problem, so its incident is closed from the start
    NO_WORKER = "no_worker"
    DESK_WAIT = "desk_wait"
    DESK_TARGET = "desk_target"
    DESK_EMAIL = "desk_email"
    THRESHOLD = "threshold"
    INTERNAL = "internal"  # an alert that bounced, or an internal step that failed
    RECOVERED = "recovered"


DESK_KINDS = frozenset({IncidentKind.DESK_WAIT, IncidentKind.DESK_TARGET, IncidentKind.DESK_EMAIL})


class AlertChannel(StrEnum):
    EMAIL = "email"
    WEBHOOK = "webhook"
    APPRISE = "apprise"
    DESK = "desk"


class PrivateAddress(Model):
    """A team's webhook or Apprise URL, under a name that rules and files can use."""

    __tablename__ = "alert_addresses"

    team_id: Mapped[int] = mapped_column(sa.ForeignKey("teams.id"), primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    channel: Mapped[AlertChannel]
    target: Mapped[str]  # the part of the URL that may be shown
    sealed: Mapped[bytes]  # the whole URL, encrypted

    team: Mapped[Team] = relationship()


class Rule(Model):
    """Says who is notified of which incidents. With no team, it is for the company or the desk."""

    __tablename__ = "alert_rules"

    id: Mapped[int] = mapped_column(primary_key=True)
    team_id: Mapped[int | None] = mapped_column(sa.ForeignKey("teams.id"))
    job_id: Mapped[uuid.UUID | None] = mapped_column(sa.ForeignKey("jobs.id"), index=True)
    for_desk: Mapped[bool] = mapped_column(default=False)
    events: Mapped[list[str]] = mapped_column(sa.JSON)
    limits: Mapped[dict[str, Any]]  # in seconds, by event
    timed: Mapped[bool] = mapped_column(index=True)  # it has limits or a figure to be checked
    figure: Mapped[dict[str, Any] | None]  # the threshold, for the event `threshold`
    channel: Mapped[AlertChannel]
    target: Mapped[str]  # an address or topic, or the part of a URL that may be shown
    sealed: Mapped[bytes | None]  # the whole URL, encrypted
    address: Mapped[str | None]  # the name of the team's private address that has this URL
    topic_id: Mapped[int | None]  # for the channel `desk`
    imported: Mapped[bool] = mapped_column(default=False)  # if so, an import may replace it

    team: Mapped[Team | None] = relationship()
    job: Mapped[Job | None] = relationship()
    topic: Mapped[Topic | None] = relationship(primaryjoin="foreign(Rule.topic_id) == Topic.id")

    @property
    def shown_target(self) -> str:
        return self.topic.name if self.topic else self.target


class Incident(Model):
    """One problem, from its first alert to its recovery. Each of those is sent once."""

    __tablename__ = "incidents"
    __table_args__ = (
        partial_index("uq_incidents_open", "key", where="closed_at IS NULL", unique=True),
        partial_index("ix_incidents_open", "team_id", "id", where="closed_at IS NULL"),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    key: Mapped[str]  # identifies the problem, which has at most one open incident
    kind: Mapped[IncidentKind]
    team_id: Mapped[int | None] = mapped_column(sa.ForeignKey("teams.id"))
    job_id: Mapped[uuid.UUID | None] = mapped_column(sa.ForeignKey("jobs.id"))
    rule_id: Mapped[int | None]  # set if it is measured against one rule's own limit
    title: Mapped[str]
    detail: Mapped[str]
    path: Mapped[str]
    correlation: Mapped[str | None] = mapped_column(index=True)
    count: Mapped[int] = mapped_column(default=1)
    opened_at: Mapped[datetime]
    last_at: Mapped[datetime]
    closed_at: Mapped[datetime | None]
    deadline_at: Mapped[datetime | None]  # the time that is at risk, or was missed
    facts: Mapped[dict[str, Any] | None]  # more fields for a webhook

    acknowledged_by: Mapped[str | None]
    acknowledged_at: Mapped[datetime | None]
    acknowledgement: Mapped[str | None]  # the reason that they gave
    # Its alert has not been sent, because its job was silenced.
    withheld: Mapped[bool] = mapped_column(default=False, server_default=sa.false())

    job: Mapped[Job | None] = relationship()


class Silence(Model):
    """Until this time, the alerts of a job and of the jobs within it are withheld."""

    __tablename__ = "silences"

    job_id: Mapped[uuid.UUID] = mapped_column(sa.ForeignKey("jobs.id"), primary_key=True)
    until: Mapped[datetime]
    reason: Mapped[str]
    set_by: Mapped[str]
