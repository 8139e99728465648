"""How long records are kept, and removing the old ones a small batch at a time."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Annotated

import sqlalchemy as sa
from pydantic import Field
from sqlalchemy.orm import InstrumentedAttribute, Mapped, aliased, mapped_column

from portal.accounts import audit
from portal.accounts.models import User
from portal.alerts.models import DeadLetter, DeadLetterState, Incident
from portal.db import Model, db, lock, transaction
from portal.desk.inbox_models import IncomingMail, MailState
from portal.desk.models import CLOSED_STATES, Assignment, Message, Query
from portal.fields import Input
from portal.outbox.models import DeliveryState, OutgoingMessage
from portal.scheduler.hooks import deliveries
from portal.scheduler.hooks.models import Delivery
from portal.scheduler.jobs.approvals import Approval
from portal.scheduler.jobs.models import Job, Period, Version
from portal.scheduler.runs.attempts import output_changes
from portal.scheduler.runs.attempts.artifacts import Artifact, StoredChunk
from portal.scheduler.runs.backfills import Backfill
from portal.scheduler.runs.job_status import IS_FAILING, JobStatus
from portal.scheduler.runs.models import OPEN, Attempt, OutputChunk, Run, RunState
from portal.scheduler.runs.resources.models import allocations
from portal.tasks.models import Task

BATCH = 200
ARTIFACT_CHUNKS = 20  # about 5 MB
Days = Annotated[int, Field(ge=1, le=36_500)] | None


class RetentionPeriod(Model):
    """An admin's choice of how many days one kind of record is kept. None means for ever."""

    __tablename__ = "keeping"

    kind: Mapped[str] = mapped_column(primary_key=True)
    days: Mapped[int | None]


class Retention(Input):
    """How many days each kind of record is kept. Null keeps it for ever."""

    output: Days = 90
    timings: Days = 90
    runs: Days = None
    versions: Days = None
    audit: Days = None
    queries: Days = None


def current() -> Retention:
    return Retention.model_validate(
        dict(db.session.execute(sa.select(RetentionPeriod.kind, RetentionPeriod.days)).all())
    )


@transaction()
def change(actor: User, retention: Retention, now: datetime) -> bool:
    """Saves the periods that were given, and returns whether any of them changed."""
    before = current().model_dump()
    wanted = retention.model_dump(exclude_unset=True)
    if not (changed := {kind: days for kind, days in wanted.items() if days != before[kind]}):
        return False
    for kind, days in changed.items():
        db.session.merge(RetentionPeriod(kind=kind, days=days))
    detail = ", ".join(f"{kind}: {days or 'for ever'}" for kind, days in changed.items())
    audit.record(actor, "system.keeping_changed", "days kept", now, detail)
    return True


def delete_batch(
    key: InstrumentedAttribute[int],
    *old: sa.ColumnElement[bool],
    before_delete: Callable[[list[int]], object] = lambda _: None,
    after_delete: Callable[[], object] = lambda: None,
    among: sa.Select[int] | None = None,
) -> int:
    """Deletes up to BATCH rows that meet the conditions `old`, and returns how many it found.

    `among` narrows the search to a few ids, for a table in which no index leads to the old rows.
    """
    found = sa.select(key).where(*old).limit(BATCH)
    ids = list(db.session.scalars(found.where(key.in_(among)) if among is not None else found))
    if ids:
        with transaction():
            before_delete(ids)
            db.session.execute(sa.delete(key.class_).where(key.in_(ids), *old))
            after_delete()
    return len(ids)


def _oldest_ids(key: InstrumentedAttribute[int]) -> sa.Select[int]:
    return sa.select(key).order_by(key).limit(5 * BATCH)


def _delete_output(cutoff: datetime) -> int:
    oldest = (
        sa.select(OutputChunk.attempt_id)
        .distinct()
        .order_by(OutputChunk.attempt_id)
        .limit(5 * BATCH)
    )
    ids = db.session.scalars(
        sa.select(Attempt.id).where(Attempt.id.in_(oldest), Attempt.finished_at < cutoff).limit(20)
    ).all()
    if ids:
        with transaction():
            output_changes.record_removal(Attempt.id.in_(ids))
            db.session.execute(sa.delete(OutputChunk).where(OutputChunk.attempt_id.in_(ids)))
            db.session.execute(
                sa.update(Attempt).where(Attempt.id.in_(ids)).values(output_removed=True)
            )
    return len(ids) + _delete_artifacts(Attempt.finished_at < cutoff)


def _delete_artifacts(*old: sa.ColumnElement[bool]) -> int:
    """An attempt's artifacts leave the list together, and their bytes go a few chunks at a time."""
    key = (StoredChunk.attempt_id, StoredChunk.number, StoredChunk.start)
    oldest = sa.select(key[0]).distinct().order_by(key[0]).limit(5 * BATCH).correlate(None)
    found = sa.select(*key).join(Attempt).join(Run).where(Attempt.id.in_(oldest), *old)
    if chunks := db.session.execute(found.limit(ARTIFACT_CHUNKS)).all():
        ids = {chunk.attempt_id for chunk in chunks}
        with transaction():
            db.session.execute(sa.delete(Artifact).where(Artifact.attempt_id.in_(ids)))
            db.session.execute(sa.delete(StoredChunk).where(sa.tuple_(*key).in_(chunks)))
            db.session.execute(
                sa.update(Attempt).where(Attempt.id.in_(ids)).values(output_removed=True)
            )
    return len(chunks)


def _delete_runs(cutoff: datetime) -> int:
    box = aliased(Run)
    unsettled = sa.exists().where(
        DeadLetter.run_id == Run.id,
        DeadLetter.state.in_([DeadLetterState.OPEN, DeadLetterState.REPAIRING]),
    )
    emptied = Backfill.created_at < cutoff, ~sa.exists().where(Run.backfill_id == Backfill.id)
    deleted = delete_batch(Incident.id, Incident.closed_at < cutoff) + delete_batch(
        Backfill.id, *emptied
    )
    old = (
        Run.state.in_(set(RunState) - OPEN),
        Run.due_at < cutoff,
        Run.finished_at < cutoff,
        ~unsettled,
        Run.id.not_in(sa.select(JobStatus.failed_run_id).where(IS_FAILING)),  # Tonight shows it
        ~sa.exists().where(allocations.c.run_id == Run.id),  # a lost run that still has units
        # A box's run can be reopened for as long as it is kept, and then needs all of its members'.
        ~sa.exists().where(box.id == Run.box_run_id),
    )
    # Its artifacts go first, or one transaction might have to delete gigabytes.
    has_artifacts = sa.exists().where(
        Attempt.run_id == Run.id, StoredChunk.attempt_id == Attempt.id
    )
    deleted += _delete_artifacts(*old)
    return deleted + delete_batch(
        Run.id,
        *old,
        ~has_artifacts,
        before_delete=lambda ids: output_changes.record_removal(Attempt.run_id.in_(ids)),
        after_delete=output_changes.rewind,
    )


def _delete_versions(cutoff: datetime) -> int:
    """Deletes old versions, except a job's live version and those that a stored run used."""
    used = sa.exists().where(Run.job_id == Version.job_id, Run.version == Version.number)
    old = (
        sa.select(Version.job_id, Version.number)
        .join(Job)
        .where(Version.created_at < cutoff, Version.number < Job.live_version, ~used)
    )
    if found := db.session.execute(old.limit(BATCH)).all():
        with transaction():
            db.session.execute(
                sa.delete(Period).where(sa.tuple_(Period.job_id, Period.version).in_(found))
            )
            db.session.execute(
                sa.delete(Version).where(sa.tuple_(Version.job_id, Version.number).in_(found))
            )
    return len(found)


def _forget_unwanted_email(cutoff: datetime) -> int:
    """Drops the text and sender of old email that was ignored or dismissed.

    Its digests and its ticket's number stay, because an erasure finds the original by them.
    """
    old = (IncomingMail.received_at < cutoff) & (
        (IncomingMail.state == MailState.IGNORED)
        | ((IncomingMail.state == MailState.DISMISSED) & IncomingMail.sender.is_not(None))
    )
    found = sa.select(IncomingMail).where(old).limit(BATCH)
    if not db.session.scalar(found):
        return 0
    with transaction():
        lock("desk")
        records = db.session.scalars(found).all()
        for record in records:
            record.drop_contents(MailState.DISMISSED)
            record.sender = None
    return len(records)


def _delete_queries(cutoff: datetime) -> int:
    old = (
        Query.state.in_(CLOSED_STATES),
        Query.posted_at < cutoff,
        Query.since < cutoff,
        Query.merged_into.is_(None),  # it goes with the ticket that it was merged into
    )

    def delete_children(numbers: list[int]) -> None:
        lock("desk")
        # A query that was reopened since the batch was chosen is kept.
        still = sa.select(Query.number).where(Query.number.in_(numbers), *old)
        merged = sa.select(Query.number).where(Query.merged_into.in_(still))
        for model in (Message, Assignment):
            db.session.execute(sa.delete(model).where(model.query_number.in_(still)))
            db.session.execute(sa.delete(model).where(model.query_number.in_(merged)))
        db.session.execute(sa.delete(Query).where(Query.number.in_(merged)))
        # An email's digest stays, so that it is not taken again. The mailbox is not touched.
        its_email = sa.update(IncomingMail).where(IncomingMail.query_number.in_(still))
        db.session.execute(its_email.where(IncomingMail.size.is_(None)).values(sender=None))
        db.session.execute(its_email.values(query_number=None))

    return delete_batch(Query.number, *old, before_delete=delete_children)


def clean_up(now: datetime) -> int:
    """Deletes one batch of each kind of old record, and returns how many rows that was."""
    kinds: dict[str, Callable[[datetime], int]] = {
        "output": _delete_output,
        "runs": _delete_runs,
        "versions": _delete_versions,
        "queries": _delete_queries,
        "audit": lambda cutoff: delete_batch(
            audit.Entry.id, audit.Entry.at < cutoff, among=_oldest_ids(audit.Entry.id)
        ),
    }
    retention, month_ago = current(), now - timedelta(30)
    deleted = sum(
        act(now - timedelta(days))
        for kind, act in kinds.items()
        if (days := getattr(retention, kind))
    )
    to_replay = sa.exists().where(
        DeadLetter.state == DeadLetterState.OPEN, DeadLetter.message_id == OutgoingMessage.id
    )
    done_with = OutgoingMessage.state.in_([DeliveryState.SENT, DeliveryState.FAILED]) & ~to_replay
    deleted += delete_batch(OutgoingMessage.id, done_with, OutgoingMessage.created_at < month_ago)
    deleted += _forget_unwanted_email(month_ago)
    deleted += delete_batch(Delivery.id, deliveries.has_expired(now))
    over = (Task.next_try_at.is_(None), Task.created_at < month_ago)
    return deleted + delete_batch(Task.id, *over, before_delete=_detach_from_tasks)


def _detach_from_tasks(task_ids: list[int]) -> None:
    db.session.execute(sa.update(Approval).where(Approval.batch.in_(task_ids)).values(batch=None))
