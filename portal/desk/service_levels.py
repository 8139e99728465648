"""Targets for the first reply and the resolution, and the clock that measures them.

A query's clock counts the desk's opening hours. It runs while the next step is the desk's, so it
stops while the customer is awaited and until a later start that they asked for. A snooze does not
stop it. A result is stored with its target, so that a later change of target does not rewrite it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import NamedTuple

import sqlalchemy as sa

from portal.db import db
from portal.desk import settings
from portal.desk.models import ACTIVE_STATES, CLOSED_STATES, Query, QueryState
from portal.desk.open_time import OpenTime
from portal.desk.spans import Span, merge_spans

# How far ahead a due time is worked out. A later one is shown as the open time that is left.
_AHEAD = timedelta(days=28)


class Target(StrEnum):
    FIRST_REPLY = "first_reply"
    RESOLUTION = "resolution"

    @property
    def words(self) -> str:
        return self.replace("_", " ")


def targets_by_topic() -> dict[int | None, dict[Target, float | None]]:
    """Returns the targets in seconds, by topic. The key None is for queries with no topic."""
    desk = settings.current()

    def seconds(first_reply: float | None, resolution: float | None) -> dict[Target, float | None]:
        hours = (first_reply or desk.first_reply_hours, resolution or desk.resolution_hours)
        return {target: each and each * 3600 for target, each in zip(Target, hours, strict=True)}

    return {None: seconds(None, None)} | {
        topic.id: seconds(topic.first_reply_hours, topic.resolution_hours)
        for topic in settings.topics()
    }


def _elapsed(query: Query, now: datetime) -> float:
    since = query.clock_from
    running = OpenTime(since, now).between(since, now) if since and since < now else 0
    return (query.clock_seconds or 0) + running


def _spans(query: Query, now: datetime) -> list[Span]:
    """Returns the periods in which the query's clock has run."""
    running = [(query.clock_from.timestamp(), now.timestamp())] if query.clock_from else []
    return merge_spans([*((start, end) for start, end in query.clock_spans or ()), *running])


def update_clock(query: Query, now: datetime) -> None:
    """Starts or stops the clock to suit the query. Call it after a change of state or start."""
    if query.clock_seconds is None:
        return
    later = query.later_start(now)
    is_active = query.state in ACTIVE_STATES
    if is_active and not later and query.clock_from and query.clock_from <= now:
        return
    query.clock_seconds = _elapsed(query, now)
    query.clock_spans = [list(span) for span in _spans(query, now)]
    query.clock_from = (later or now) if is_active else None
    if query.state in CLOSED_STATES:
        targets = targets_by_topic()[query.topic_id]
        query.resolution_target = targets[Target.RESOLUTION]
        if not query.first_replied_at:
            query.first_reply_target = targets[Target.FIRST_REPLY]


def record_reply(query: Query, now: datetime) -> None:
    """Call this whenever an advisor writes to the customer."""
    if query.first_replied_at:
        return
    query.first_replied_at = now
    if query.clock_seconds is not None:
        query.first_reply_seconds = _elapsed(query, now)
        query.first_reply_target = targets_by_topic()[query.topic_id][Target.FIRST_REPLY]


def merge_clocks(older: Query, newer: Query, now: datetime) -> None:
    """Gives the older ticket the time that the customer has waited on either, and the first reply.

    Call this before either changes state.
    """
    if older.clock_seconds is None:
        older.first_replied_at = older.first_replied_at or newer.first_replied_at
        return
    open_time = OpenTime(older.posted_at, now)
    spans = merge_spans([*_spans(older, now), *_spans(newer, now)])

    def waited_until(moment: datetime) -> float:
        times = ([datetime.fromtimestamp(at, UTC) for at in span] for span in spans)
        return sum(open_time.between(start, min(end, moment)) for start, end in times)

    older.clock_seconds, older.clock_spans = waited_until(now), [list(span) for span in spans]
    older.clock_from = older.clock_from and max(older.clock_from, now)
    if newer.first_replied_at and not older.first_replied_at:
        record_reply(older, newer.first_replied_at)
        older.first_reply_seconds = waited_until(newer.first_replied_at)


class ClockRow(NamedTuple):
    """The columns of a query that its results follow from."""

    number: int
    state: QueryState
    topic_id: int | None
    advisor_id: int | None
    merged_into: int | None
    clock_seconds: float | None
    clock_from: datetime | None
    first_reply_seconds: float | None
    first_reply_target: float | None
    resolution_target: float | None


def clock_rows(*where: sa.ColumnElement[bool]) -> Iterator[ClockRow]:
    """Yields the matching queries, at a fraction of the cost of loading each."""
    columns = sa.select(*(getattr(Query, name) for name in ClockRow._fields))
    found = db.session.execute(columns.where(Query.clock_seconds.is_not(None), *where))
    return map(ClockRow._make, found)


class Result(NamedTuple):
    """How one query stands against one target."""

    seconds: float  # of open time, so far
    target: float | None
    reached: bool  # the reply was sent, or the query is resolved

    @property
    def met(self) -> bool | None:
        """None if there is no target, or if it has been neither met nor missed."""
        if self.target is None:
            return None
        return False if self.seconds > self.target else self.reached or None


@dataclass(frozen=True)
class PendingTarget:
    """A target that an open query has not reached yet."""

    number: int
    target: Target
    seconds_left: float  # of open time; negative once it is missed
    due_at: datetime | None  # None once it is missed, or if it is weeks away
    is_close: bool  # it is about to be missed, or has been

    @property
    def missed(self) -> bool:
        return self.seconds_left < 0


class Calculator:
    """Measures many queries at the moment `now`, with one reading of the hours and the targets."""

    def __init__(self, now: datetime, since: datetime | None = None) -> None:
        """`since` is the earliest `clock_from` to be measured. By default it is that of any query."""
        earliest = sa.select(sa.func.min(Query.clock_from)).where(Query.state.in_(ACTIVE_STATES))
        start = min(since or db.session.scalar(earliest) or now, now)
        self._now = now
        self._targets = targets_by_topic()
        self._open = OpenTime(start, now + _AHEAD)
        self._warning = settings.current().warning_minutes * 60

    def results(self, query: Query | ClockRow) -> dict[Target, Result]:
        """A ticket that was merged into another keeps only a first reply that it had missed."""
        if query.clock_seconds is None:
            return {}
        running = self._open.between(query.clock_from, self._now) if query.clock_from else 0
        so_far, is_closed = query.clock_seconds + running, query.state in CLOSED_STATES
        stored = dict(zip(Target, (query.first_reply_target, query.resolution_target), strict=True))
        targets = stored if is_closed else self._targets.get(query.topic_id, self._targets[None])
        first_reply = Result(so_far, targets[Target.FIRST_REPLY], False)
        if query.first_reply_seconds is not None:
            first_reply = Result(query.first_reply_seconds, query.first_reply_target, True)
        if query.merged_into:
            return {Target.FIRST_REPLY: first_reply} if first_reply.met is False else {}
        resolution = Result(so_far, targets[Target.RESOLUTION], query.state is QueryState.RESOLVED)
        return {Target.FIRST_REPLY: first_reply, Target.RESOLUTION: resolution}

    def pending(self, query: Query | ClockRow) -> Iterator[PendingTarget]:
        """Yields the targets that the query's clock is running towards, or has run past."""
        if not query.clock_from or query.clock_from > self._now:
            return
        for target, result in self.results(query).items():
            if result.target is None or result.reached:
                continue
            left = result.target - result.seconds
            due_at = self._open.after(self._now, left) if left >= 0 else None
            # A target that is shorter than the warning must not be close from the start.
            is_close = left <= min(self._warning, result.target / 2)
            yield PendingTarget(query.number, target, left, due_at, is_close)


def results_of(query: Query, now: datetime) -> dict[Target, Result]:
    return Calculator(now, query.clock_from or now).results(query)


def has_targets() -> bool:
    return any(seconds for each in targets_by_topic().values() for seconds in each.values())


def next_target(query: Query, now: datetime) -> PendingTarget | None:
    if not query.clock_from or not has_targets():
        return None
    pending = Calculator(now, query.clock_from).pending(query)
    return min(pending, key=lambda each: each.seconds_left, default=None)


def at_risk(now: datetime) -> list[PendingTarget]:
    """Returns the targets that need attention. Those that can still be met come first."""
    if not has_targets():
        return []
    calculator, rows = Calculator(now), clock_rows(Query.state.in_(ACTIVE_STATES))
    found = [each for row in rows for each in calculator.pending(row) if each.is_close]
    return sorted(found, key=lambda each: (each.missed, each.seconds_left, each.number))
