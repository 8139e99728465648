"""Records each request to a trigger or ping URL, and remembers those that may be repeated."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

import sqlalchemy as sa
from sqlalchemy.orm import contains_eager

from portal.db import db, transaction
from portal.errors import NotFound, Refusal
from portal.runtime.encryption import digest
from portal.scheduler.hooks.models import Delivery, Hook, HookKind, Outcome
from portal.scheduler.jobs.models import lock_job, lock_jobs
from portal.text import one_line

# GitHub and GitLab can send a delivery again for up to a week.
REMEMBERED = timedelta(days=30)
# How many deliveries with no key are kept for each URL. Those with a key are kept for the time
# above, so that a flood of others cannot make Rota forget them.
KEPT = 200


def hook_for(kind: HookKind, url_key: str) -> Hook:
    hook = db.session.scalar(sa.select(Hook).filter_by(digest=digest(url_key), kind=kind))
    if hook is None:
        raise NotFound(f"There is no such {kind} URL. It may have been rotated or deleted.")
    return hook


def lock_hook(kind: HookKind, url_key: str) -> Hook:
    """Locks the URL's job, and reads the URL again, as it may have been rotated meanwhile."""
    lock_job(hook_for(kind, url_key).job)
    return hook_for(kind, url_key)


def of_job(job_id: uuid.UUID) -> sa.Select[Delivery]:
    query = sa.select(Delivery).join(Hook).where(Hook.job_id == job_id)
    return query.options(contains_eager(Delivery.hook))


def with_key(hook: Hook, key: str | None) -> Delivery | None:
    found = sa.select(Delivery).where(Delivery.key.is_not(None), Delivery.key == key)
    return db.session.scalar(found.filter_by(hook_id=hook.id)) if key else None


def record(
    hook: Hook,
    event: str,
    outcome: Outcome,
    detail: str,
    now: datetime,
    run_id: int | None = None,
    key: str | None = None,
) -> Delivery:
    """The URL's job must be locked."""
    delivery = Delivery(hook_id=hook.id, at=now, outcome=outcome, run_id=run_id, key=key)
    delivery.event, delivery.detail = one_line(event, 60), one_line(detail, 500)
    db.session.add(delivery)
    db.session.flush()
    unkeyed = (Delivery.hook_id == hook.id, Delivery.key.is_(None))
    newest_first = sa.select(Delivery.id).where(*unkeyed).order_by(Delivery.id.desc())
    edge = newest_first.offset(KEPT).limit(1).correlate(None).scalar_subquery()
    old = sa.delete(Delivery).where(*unkeyed, Delivery.id <= edge)
    db.session.execute(old.execution_options(synchronize_session=False))
    return delivery


def has_expired(now: datetime) -> sa.ColumnElement[bool]:
    return Delivery.key.is_not(None) & (Delivery.at < now - REMEMBERED)


@transaction()
def record_refusal(hook_id: int, event: str, outcome: Outcome, why: str, now: datetime) -> None:
    lock_jobs(sa.select(Hook.job_id).filter_by(id=hook_id))
    if hook := db.session.scalar(sa.select(Hook).filter_by(id=hook_id)):
        record(hook, event, outcome, why, now)


@contextmanager
def recording_refusals(hook: Hook, event: str, now: datetime) -> Iterator[None]:
    """Many senders never show Rota's answer to anyone, so the job's page must."""
    hook_id = hook.id
    try:
        yield
    except Refusal as refusal:
        record_refusal(hook_id, event, Outcome.REFUSED, refusal.message, now)
        raise


def note_rate_limit(hook: Hook, event: str, why: str, now: datetime) -> None:
    """One entry stands for a whole flood, which must not cause a write for each request."""
    last = sa.select(Delivery.outcome).filter_by(hook_id=hook.id).order_by(Delivery.id.desc())
    if db.session.scalar(last.limit(1)) is not Outcome.RATE_LIMITED:
        detail = f"{why} Any more that were refused until the next entry are not listed."
        record_refusal(hook.id, event, Outcome.RATE_LIMITED, detail, now)
