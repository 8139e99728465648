"""Rebuilds a desk from its records, one event at a time, so that it never knows what comes next."""

from bisect import bisect_right
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field, replace
from math import inf
from operator import itemgetter

from portal.desk.backtest.guessed_shifts import ShiftGuesser
from portal.desk.dispatch.playback import SimulatedAdvisor
from portal.desk.dispatch.rule import QueuedQuery
from portal.desk.files.shift_sheets import Shifts
from portal.desk.forecast.snapshot import (
    HISTORY_SIZE,
    RECENT_STARTS,
    OpenAssignment,
    PastAssignment,
    Pauses,
    Snapshot,
    Start,
)
from portal.desk.shifts import HORIZON, unbroken
from portal.desk.spans import Span, merge_spans

FIRST_GUESS = 600  # the length of an assignment, until one has ended
# In mean lengths: how long an advisor with no shift can pass over a waiting line, or do nothing at
# all, and still count as on duty.
GONE_IF_IGNORING, GONE_IF_IDLE = 3, 8
# Work with no end in the records is taken to be over after this many mean lengths, or a day.
FORGOTTEN_WORK = 50
# After this many starts, a topic is taken to belong to the advisors who have taken it.
KNOWN_TOPIC = 30
# A customer whom this many later ones have passed is no longer taken to be waiting. Records can
# lack the time at which someone left.
MAX_PASSED = 50


@dataclass
class _Advisor:
    id: int
    shifts: list[Span] = field(default_factory=list)
    work: dict[int, OpenAssignment] = field(default_factory=dict)
    loads: deque[int] = field(default_factory=lambda: deque(maxlen=20))  # at their latest starts
    last_start: float = -inf
    free_since: float = -inf
    line_time: float = 0  # what `PastDesk._line_time` was when they became free


class PastDesk:
    def __init__(self, shifts: Shifts | None) -> None:
        self.now = -inf
        self.line: dict[int, QueuedQuery] = {}
        self.starts: deque[Start] = deque(maxlen=RECENT_STARTS)
        self._advisors = {
            name: _Advisor(key, spans) for key, (name, spans) in enumerate((shifts or {}).items())
        }
        self._guesser = None if shifts else ShiftGuesser()
        self._past: deque[PastAssignment] = deque(maxlen=HISTORY_SIZE)
        self._total_length = 0.0
        self._pauses: deque[float] = deque(maxlen=HISTORY_SIZE)
        self._line_time = 0.0  # the seconds so far for which anyone has been waiting
        self._topics: dict[str | None, int] = {}
        self._takers: dict[int | None, Counter[int]] = defaultdict(Counter)
        self._passed = Counter[int]()

    @property
    def mean_length(self) -> float:
        return max(1, self._total_length / len(self._past)) if self._past else FIRST_GUESS

    def advance(self, now: float) -> None:
        if self.line:
            due_at = min(max(self.now, ticket.not_before) for ticket in self._front())
            self._line_time += max(0, now - due_at)
        self.now = now

    def _front(self) -> list[QueuedQuery]:
        """Returns the line as far as its first query that is due."""
        front = []
        for ticket in self.line.values():
            front.append(ticket)
            if ticket.not_before <= self.now:
                break
        return front

    def arrive(self, number: int, topic: str | None, not_before: float | None) -> QueuedQuery:
        self._catch_up()
        key = self._topics.setdefault(topic, len(self._topics))
        self.line[number] = QueuedQuery(number, self.now, not_before or -inf, key)
        return self.line[number]

    def _catch_up(self) -> None:
        """Forgets stale work, and renews the guessed shifts.

        This cannot be left to `snapshot`, which is called only for a query that will later start.
        The desk's state would then depend on the future.
        """
        forgotten = self.now - max(86400, FORGOTTEN_WORK * self.mean_length)
        for advisor in self._advisors.values():
            advisor.work = {n: w for n, w in advisor.work.items() if w.offered_at > forgotten}
        if self._guesser:
            self._guesser.shifts(self.now)

    def leave(self, number: int) -> None:
        self.line.pop(number, None)
        del self._passed[number]

    def start(self, ticket: QueuedQuery, name: str | None) -> None:
        self._forget_those_passed(ticket)
        self.leave(ticket.number)
        advisor = self._advisor(name) if name else None
        person, due_at = advisor.id if advisor else None, min(self.now, ticket.due_at)
        self.starts.append(Start(person, due_at, self.now))
        if advisor:
            if not advisor.work and (ignored := self._ignored(advisor)) is not None:
                self._pauses.append(ignored)
            advisor.work[ticket.number] = OpenAssignment(advisor.id, ticket.topic, self.now)
            advisor.loads.append(len(advisor.work))
            advisor.last_start = self.now
            self._takers[ticket.topic][advisor.id] += 1
        if self._guesser:
            self._guesser.see_start(person, due_at, self.now)

    def _advisor(self, name: str) -> _Advisor:
        return self._advisors.setdefault(name, _Advisor(len(self._advisors)))

    def _forget_those_passed(self, started: QueuedQuery) -> None:
        for ticket in list(self.line.values()):
            if ticket.number >= started.number:
                break
            if ticket.topic == started.topic and ticket.not_before <= self.now:
                self._passed[ticket.number] += 1
                if self._passed[ticket.number] >= MAX_PASSED:
                    self.leave(ticket.number)

    def end(self, ticket: QueuedQuery, name: str | None, started_at: float) -> None:
        if len(self._past) == HISTORY_SIZE:
            self._total_length -= self._past[0].to_end
        self._past.append(PastAssignment(ticket.topic, 0, self.now - started_at))
        self._total_length += self.now - started_at
        if name:
            advisor = self._advisor(name)
            advisor.work.pop(ticket.number, None)
            advisor.free_since, advisor.line_time = self.now, self._line_time

    def _coming_shifts(self, advisor: _Advisor, since: float) -> list[Span]:
        spans = advisor.shifts
        if self._guesser:
            spans = self._guesser.shifts(self.now).get(advisor.id, [])
        first = bisect_right(spans, since, key=itemgetter(1))
        return spans[first : bisect_right(spans, (self.now + HORIZON.total_seconds(), inf))]

    def _ignored(self, advisor: _Advisor) -> float | None:
        """Returns how long a free advisor has left the line waiting, or None if they are off duty."""
        ignored, length = self._line_time - advisor.line_time, self.mean_length
        for start, _ in self._coming_shifts(advisor, self.now)[:1]:
            if start <= self.now:
                return min(ignored, self.now - start)
        is_gone = self.now - advisor.free_since > GONE_IF_IDLE * length
        if is_gone or ignored > GONE_IF_IGNORING * length or not self._works_off_rota(advisor):
            return None
        return ignored

    def _works_off_rota(self, advisor: _Advisor) -> bool:
        """Returns whether the advisor's last start was well outside their shifts."""
        slack, at = self.mean_length / 2, advisor.last_start
        return not any(a - slack <= at for a, _ in self._coming_shifts(advisor, at - slack)[:1])

    def _stays_until(self, advisor: _Advisor) -> float:
        """Returns how long an advisor who works outside their shifts is assumed to stay.

        The desk's hours are guessed more surely than one advisor's, so they set a limit.
        """
        until = self.now + 2 * self.mean_length
        if not self._guesser:
            return until
        return min(until, self._guesser.closing_after(advisor.last_start, self.mean_length / 2))

    def snapshot(self) -> Snapshot:
        has_rota = self._guesser is None or bool(self._guesser.shifts(self.now))
        people, pausing = [], {}
        for advisor in self._advisors.values():
            spans = self._coming_shifts(advisor, self.now)
            ignored = None if advisor.work else self._ignored(advisor)
            if (advisor.work or ignored is not None) and self._works_off_rota(advisor):
                until = self._stays_until(advisor) if has_rota else inf
                spans = merge_spans([(-inf, until), *spans]) if until > self.now else spans
            if (
                spans
                or advisor.work
                or self.now - advisor.free_since < GONE_IF_IDLE * self.mean_length
            ):
                # Records can overlap by mistake, so it takes several to show a higher capacity.
                capacity = (
                    sorted(advisor.loads)[len(advisor.loads) * 3 // 4] if advisor.loads else 1
                )
                stints = unbroken(spans)
                people.append(SimulatedAdvisor(advisor.id, stints, capacity, advisor.free_since))
                if ignored is not None:
                    pausing[advisor.id] = ignored
        if len(self._topics) > 1:
            takers = {
                topic: frozenset(counts) if counts.total() >= KNOWN_TOPIC else None
                for topic, counts in self._takers.items()
            }
            for ticket in self.line.values():
                ticket.advisors = takers.get(ticket.topic)
        return Snapshot(
            now=self.now,
            line=list(self.line.values()),
            people=people,
            open_work=[work for each in self._advisors.values() for work in each.work.values()],
            past_work=self._past,
            usual_length=lambda _: self.mean_length,
            recent_starts=self.starts,
            pauses=Pauses(self._pauses, pausing),
            has_rota=has_rota,
        )


def with_assumed_advisors(desk: Snapshot) -> Snapshot:
    """Returns the desk with its latest advisors always on duty, for when nobody is known to come."""
    count = max(1, len({start.person for start in list(desk.recent_starts)[-10:]}))
    people = [SimulatedAdvisor(number) for number in range(count)]
    line = [replace(ticket, advisors=None) for ticket in desk.line]
    return replace(desk, line=line, people=people, open_work=(), pauses=None, has_rota=False)
