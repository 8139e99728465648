"""The desk as it stands at one moment, read from SQL in the terms that the rule uses."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from math import inf
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from sqlalchemy.orm import contains_eager, joinedload

from portal.accounts.models import Role, User
from portal.calendars.editing import days_of
from portal.db import db
from portal.desk import settings, shifts
from portal.desk.dispatch import rule
from portal.desk.dispatch.playback import ALWAYS, Person
from portal.desk.dispatch.rule import Seat, Ticket
from portal.desk.models import Advisor, Assignment, OneOff, Presence, Query, QueryState
from portal.desk.shifts import Stint

# Far enough to see past a long holiday.
HORIZON = timedelta(days=28)


def to_datetime(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


@dataclass
class RosterEntry:
    advisor: Advisor
    rota: shifts.Rota
    rota_is_unreadable: bool  # then `rota` is empty, so that the rest of the desk goes on
    planned: list[Stint]  # by the rota alone
    shift_starts: list[float]  # of shifts, for someone who is away
    assignments: list[Assignment]
    now: float

    @cached_property
    def _stints_after_away(self) -> list[Stint]:
        since = self.advisor.presence_since.timestamp()
        begins = (
            at
            for at in self.shift_starts
            if at > since and any(s.start <= at < s.end for s in self.planned)
        )
        after_time_off = (stint.shift_start for stint in self.planned if stint.shift_start > since)
        back = min(next(begins, inf), next(after_time_off, inf))
        return [s._replace(start=max(s.start, back)) for s in self.planned if s.end > back]

    @property
    def presence(self) -> Presence:
        """Both overrides of the rota end by themselves.

        Being away ends when the next shift begins. Being on duty ends at the time that was
        worked out when the advisor went on duty, or last changed their rota.
        """
        chosen, until = self.advisor.presence, self.advisor.on_duty_until
        if (
            chosen is Presence.AWAY
            and self._stints_after_away
            and self._stints_after_away[0].start <= self.now
        ):
            return Presence.ROTA
        if chosen is Presence.ON and until and until.timestamp() <= self.now:
            return Presence.ROTA
        return chosen

    @property
    def _stints_while_on_duty(self) -> list[Stint]:
        if self.advisor.on_duty_until is None:
            return [ALWAYS]
        until = self.advisor.on_duty_until.timestamp()
        shift_end = next((s.shift_end for s in self.planned if s.end == until), until)
        later = [s._replace(start=max(s.start, until)) for s in self.planned if s.end > until]
        return [ALWAYS._replace(end=until, shift_end=shift_end), *later]

    @cached_property
    def stints(self) -> list[Stint]:
        if self.presence is Presence.ON:
            coming = self._stints_while_on_duty
        elif self.advisor.presence is Presence.AWAY:
            coming = self._stints_after_away
        else:
            coming = self.planned
        coming = [stint for stint in coming if stint.end > self.now]
        return [s._replace(shift_end=inf) for s in coming] if self.rota.stay_late else coming

    @property
    def stint(self) -> Stint | None:
        return self.stints[0] if self.stints and self.stints[0].start <= self.now else None

    @property
    def on_shift(self) -> bool:
        return any(stint.shift_start <= self.now < stint.shift_end for stint in self.planned)

    @property
    def is_free(self) -> bool:
        return self.stint is not None and len(self.assignments) < self.advisor.capacity

    @property
    def status(self) -> str:
        if self.presence is Presence.AWAY:
            return "away"
        if self.stint:
            return "free" if self.is_free else "busy"
        return "on_a_break" if self.on_shift else "off_duty"

    @property
    def stops_at(self) -> datetime | None:
        """When the present stint ends, for a break or for the day."""
        return (
            to_datetime(self.stint.end)
            if self.stint and self.stint.end < self.now + 86400
            else None
        )

    @property
    def has_a_break_next(self) -> bool:
        end = self.stint.end if self.stint else None
        return any(end == stint.end < stint.shift_end for stint in self.planned)

    def seat(self) -> Seat | None:
        if self.stint is None:
            return None
        free_since = max(self.advisor.free_since.timestamp(), self.stint.start)
        advisor = self.advisor
        return Seat(
            advisor.user_id,
            advisor.capacity,
            len(self.assignments),
            free_since,
            self.stint.shift_end,
        )

    def for_forecast(self) -> Person:
        """For the forecast, in which someone who has only just stepped away is soon back."""
        advisor, stints = self.advisor, self.stints
        if self.presence is Presence.AWAY and self.now - advisor.presence_since.timestamp() < 3600:
            back = self.now + 15 * 60
            stints = [s._replace(start=max(s.start, back)) for s in self.planned if s.end > back]
        return Person(advisor.user_id, stints, advisor.capacity, advisor.free_since.timestamp())


class Roster:
    def __init__(
        self, now: datetime, start: datetime | None = None, end: datetime | None = None
    ) -> None:
        self.now, self.settings = now, settings.current()
        self.open_assignments = db.session.scalars(
            sa.select(Assignment)
            .where(Assignment.ended_at.is_(None))
            .options(joinedload(Assignment.query), joinedload(Assignment.advisor))
            .order_by(Assignment.query_number)
        ).all()
        self.entries = {
            m.advisor.user_id: m for m in self._read_entries(start or now, end or now + HORIZON)
        }

    def _read_entries(self, start: datetime, end: datetime) -> Iterator[RosterEntry]:
        query = sa.select(Advisor).join(Advisor.user).options(contains_eager(Advisor.user))
        advisors = db.session.scalars(
            query.where(User.serving_as(Role.ADVISOR)).order_by(User.name)
        ).all()
        # Back far enough to see whether a shift has begun since someone went away.
        away = [each.presence_since for each in advisors if each.presence is Presence.AWAY]
        earliest = max(min([start, *away]), start - HORIZON)
        one_offs = defaultdict(list)
        for each in db.session.scalars(sa.select(OneOff).where(OneOff.ends_at > earliest)):
            span = (each.starts_at.timestamp(), each.ends_at.timestamp())
            one_offs[each.advisor_id, each.working].append(span)
        days, zone = days_of(self.settings.calendar), ZoneInfo(self.settings.timezone)
        closed = shifts.closed_spans(days, zone, earliest, end)
        for advisor in advisors:
            stored = shifts.stored_rota(advisor.rota)
            rota, key = stored or shifts.Rota(), advisor.user_id
            since = earliest if advisor.presence is Presence.AWAY else start
            planned = shifts.stints(
                rota, since, end, closed, one_offs[key, True], one_offs[key, False]
            )
            assignments = [each for each in self.open_assignments if each.advisor_id == key]
            shift_starts = (
                shifts.shift_starts(rota, since, end, one_offs[key, True]) if away else []
            )
            yield RosterEntry(
                advisor,
                rota,
                stored is None,
                planned,
                shift_starts,
                assignments,
                self.now.timestamp(),
            )

    def seats(self) -> list[Seat]:
        return [seat for entry in self.entries.values() if (seat := entry.seat())]

    @cached_property
    def _topics(self) -> dict[int | None, tuple[float, frozenset[int] | None, float]]:
        """Each topic's usual length, its advisors, and how much of a shift it needs."""
        serving = {user.id for user in settings.advisors()}
        listed = [(t.id, t.minutes, {u.id for u in t.advisors}) for t in settings.topics()]
        found = {}
        for key, minutes, named in [(None, self.settings.usual_minutes, set()), *listed]:
            # A topic whose advisors have all left is anyone's, so its queries are not stranded.
            advisors = frozenset(named & serving) or None
            needed = rule.time_needed(minutes * 60, self._longest_shift(advisors))
            found[key] = (minutes * 60.0, advisors, needed)
        return found

    def _longest_shift(self, advisors: frozenset[int] | None) -> float:
        now = self.now.timestamp()
        return max(
            (
                stint.shift_end - max(stint.start, now)
                for key, entry in self.entries.items()
                if advisors is None or key in advisors
                for stint in entry.stints
                if stint.start < now + rule.SHIFT_LOOKAHEAD
            ),
            default=0,
        )

    def usual_length(self, topic_id: int | None) -> float:
        return self._topics[topic_id][0]

    def line(self) -> Iterator[Ticket]:
        """Read a page at a time, as dispatch seldom needs more than the first few."""
        columns = (Query.number, Query.since, Query.not_before, Query.topic_id)
        waiting = sa.select(*columns, Query.prefer_id, Query.avoid_id).filter_by(
            state=QueryState.WAITING
        )
        last, size = 0, 32
        while rows := db.session.execute(
            waiting.where(Query.number > last).order_by(Query.number).limit(size)
        ).all():
            for number, since, not_before, topic, prefer, avoid in rows:
                if topic not in self._topics:  # made since the topics were read
                    return
                _, advisors, needed = self._topics[topic]
                earliest_start = not_before.timestamp() if not_before else -inf
                yield Ticket(
                    number,
                    since.timestamp(),
                    earliest_start,
                    topic,
                    advisors,
                    needed,
                    prefer,
                    avoid,
                )
            if len(rows) < size:
                return
            last, size = rows[-1].number, 1000

    def next_start(self) -> datetime | None:
        """When someone next comes on duty."""
        now = self.now.timestamp()
        shift_starts = (
            s.start for entry in self.entries.values() for s in entry.stints if s.start > now
        )
        return to_datetime(first) if (first := min(shift_starts, default=None)) else None

    def next_available(self, entry: RosterEntry) -> datetime | None:
        """When this advisor can be expected to have room."""
        free_at = self.now.timestamp()
        if len(entry.assignments) >= entry.advisor.capacity:
            ends = sorted(self._expected_end(each) for each in entry.assignments)
            free_at = max(free_at, ends[len(ends) - entry.advisor.capacity])
        stint = next((stint for stint in entry.stints if stint.end > free_at), None)
        return stint and to_datetime(max(stint.start, free_at))

    def _expected_end(self, assignment: Assignment) -> float:
        if assignment.started_at:
            return assignment.due_at.timestamp()
        return assignment.offered_at.timestamp() + self.usual_length(assignment.query.topic_id)

    def flag(self, assignment: Assignment) -> str | None:
        """What the manager should know about work in progress."""
        entry = self.entries.get(assignment.advisor_id)
        if not assignment.started_at:
            return None
        if entry is None:
            return "held by someone who is no longer an advisor"
        if entry.status in ("off_duty", "away"):
            return "left open while away" if entry.status == "away" else "left open after a shift"
        return "overrunning" if assignment.due_at < self.now else None

    def unstaffed_topics(self) -> Sequence[int | None]:
        return [
            key
            for key, (_, advisors, _) in self._topics.items()
            if not self._longest_shift(advisors)
        ]
