"""Estimates the start of waiting queries. It reads no database and no clock."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from math import inf, sqrt
from statistics import fmean

from portal.desk.dispatch.playback import staffed_spans
from portal.desk.dispatch.rule import QueuedQuery
from portal.desk.forecast import plays
from portal.desk.forecast.features import Pace, from_opening
from portal.desk.forecast.learner import ENOUGH_WAITS, Basis, Estimate, Kind, Learner
from portal.desk.forecast.nights import LONG_CLOSURE, AfterHours
from portal.desk.forecast.snapshot import Snapshot
from portal.desk.forecast.staffed_time import StaffedClock
from portal.desk.spans import Span, clip


@dataclass(frozen=True)
class _Conditions:
    """What is the same for all the queries that the same advisors can take at the same times."""

    rota_clock: StaffedClock  # the plays follow this one
    clock: StaffedClock
    pace: Pace | None = None  # None while nobody can take them
    after_hours: AfterHours | None = None


def forecast(desk: Snapshot, learner: Learner, wanted: Collection[int]) -> dict[int, Estimate]:
    """Returns estimates by ticket number. A query that the rota does not reach is left out."""
    lengths = plays.Lengths(desk)
    starts = plays.starts(desk, lengths, wanted)
    known = _KnownConditions(desk, learner, lengths.mean)
    found = {}
    for ticket, place, head in _places(desk):
        if ticket.number not in starts:
            continue
        is_deferred = ticket.is_deferred(desk.now)
        conditions = known.of_deferred(ticket) if is_deferred else known.of(ticket)
        waits = [max(0, conditions.rota_clock.reading(start)) for start in starts[ticket.number]]
        played = fmean(waits)
        stdev = sqrt(fmean([(wait - played) ** 2 for wait in waits]))
        if conditions.pace:
            due_at = desk.now if head is ticket else head.due_at
            usual = learner.usual_wait(place, lengths.mean, played)
            kind, features = Kind.OPEN, list(conditions.pace.features(played, usual, place, due_at))
        else:
            # The line that stands before a deferred query now will have moved by the time it is due.
            kind, place = (Kind.DEFERRED, 1) if is_deferred else (Kind.CLOSED, place)
            features = list(from_opening(played, place, lengths.mean))
        # The clock is stored with a promise, so it keeps only the closures that the wait might reach.
        clock = conditions.clock.up_to(4 * played + 20 * lengths.mean)
        basis = Basis(
            kind, place, features, played, stdev, lengths.mean, clock, conditions.after_hours
        )
        found[ticket.number] = learner.estimate(basis, desk.now)
    return found


def _places(desk: Snapshot) -> Iterator[tuple[QueuedQuery, int, QueuedQuery]]:
    """Yields each query, its place among those that share an advisor with it, and its topic's head."""
    ahead = Counter[frozenset[int] | None]()
    heads: dict[frozenset[int] | None, QueuedQuery] = {}
    for ticket in desk.line:
        ours = ticket.advisors
        rivals = (n for theirs, n in ahead.items() if not (ours and theirs) or ours & theirs)
        yield ticket, 1 + sum(rivals), heads.get(ours, ticket)
        if not ticket.is_deferred(desk.now):
            ahead[ours] += 1
            heads.setdefault(ours, ticket)


class _KnownConditions:
    """Works out the conditions once for each set of advisors and usual length."""

    def __init__(self, desk: Snapshot, learner: Learner, length: float) -> None:
        self._desk, self._learner, self._length = desk, learner, length
        self._spans, self._of = cache(self._spans_for), cache(self._conditions_for)

    def of(self, ticket: QueuedQuery) -> _Conditions:
        return self._of(ticket.advisors, ticket.time_needed)

    def of_deferred(self, ticket: QueuedQuery) -> _Conditions:
        if ticket.prefer is None and not ticket.excluded:
            spans = clip(self._spans(ticket.advisors, ticket.time_needed), ticket.not_before, inf)
        else:
            spans = staffed_spans(ticket, self._desk.people)
        clock = StaffedClock.over(spans, self._desk.now)
        return _Conditions(clock, clock)

    def _spans_for(self, advisors: frozenset[int] | None, time_needed: float) -> list[Span]:
        plain = QueuedQuery(0, advisors=advisors, time_needed=time_needed)
        return staffed_spans(plain, self._desk.people)

    def _conditions_for(self, advisors: frozenset[int] | None, time_needed: float) -> _Conditions:
        desk, now, spans = self._desk, self._desk.now, self._spans(advisors, time_needed)
        clock = StaffedClock.over(spans, now)
        since = next((start for start, end in spans if start <= now < end), None)
        if since is not None:
            return _Conditions(clock, clock, Pace(desk, advisors, since, self._length))
        if clock.origin - now < LONG_CLOSURE:
            return _Conditions(clock, clock)
        lately = now - 4 * self._length
        is_someone_about = bool(desk.open_work) or any(p.free_since > lately for p in desk.people)
        post = AfterHours((now, clock.origin), is_someone_about)
        if self._learner.nights.waits_for_opening(post, self._learner.count >= ENOUGH_WAITS):
            return _Conditions(clock, clock, None, post)
        return _Conditions(
            clock, StaffedClock(now, []), Pace(desk, None, lately, self._length), post
        )
