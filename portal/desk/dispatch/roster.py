"""A snapshot of the advisors, the open assignments and the line, for the dispatch rule."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, datetime, timedelta
from enum import StrEnum
from functools import cached_property
from math import inf
from typing import NamedTuple
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from sqlalchemy.orm import contains_eager, joinedload

from portal.accounts.models import Role, User
from portal.calendars.editing import days_of
from portal.db import db
from portal.desk import settings, shifts
from portal.desk.dispatch import rule
from portal.desk.dispatch.availability import AdvisorStatus, RosterEntry, to_datetime
from portal.desk.dispatch.rule import QueuedQuery, Seat
from portal.desk.models import Assignment, Query, QueryState
from portal.desk.shifts import HORIZON
from portal.desk.staffing_models import Advisor, OneOff, Presence, PublishedRota


class AssignmentFlag(StrEnum):
    """Why work in progress needs the manager's attention. The API returns these values."""

    ADVISOR_LEFT = "held by someone who is no longer an advisor"
    ADVISOR_AWAY = "left open while away"
    SHIFT_ENDED = "left open after a shift"
    OVERRUNNING = "overrunning"


class _TopicTerms(NamedTuple):
    usual_length: float  # in seconds
    advisors: frozenset[int] | None  # None means any advisor
    time_needed: float  # how much of a shift must be left, in seconds


class Roster:
    """The desk at the moment `now`, with stints from `start` to `end` (by default, `HORIZON`)."""

    def __init__(
        self,
        now: datetime,
        start: datetime | None = None,
        end: datetime | None = None,
        only: int | None = None,
    ) -> None:
        """With `only`, it has an entry for just that advisor."""
        self.now, self.settings, self._only = now, settings.current(), only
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
        query = query.where(User.id == self._only) if self._only else query
        advisors = db.session.scalars(
            query.where(User.active_with_role(Role.ADVISOR)).order_by(User.name)
        ).all()
        # Look back far enough to see whether a shift has begun since an advisor stepped away.
        away = [each.presence_since for each in advisors if each.presence is Presence.AWAY]
        earliest = max(min([start, *away]), start - HORIZON)
        one_offs = defaultdict(list)
        for each in db.session.scalars(sa.select(OneOff).where(OneOff.ends_at > earliest)):
            span = (each.starts_at.timestamp(), each.ends_at.timestamp())
            one_offs[each.advisor_id, each.working].append(span)
        days, zone = days_of(self.settings.calendar), ZoneInfo(self.settings.timezone)
        closed = shifts.closed_spans(days, zone, earliest, end)
        no_rota = shifts.Rota.model_construct(timezone=self.settings.timezone)
        unreadable = no_rota.model_copy()
        published: dict[tuple[int, bool], dict[date, shifts.Rota]] = defaultdict(dict)
        near = PublishedRota.repeats | (PublishedRota.monday > earliest.date() - timedelta(14))
        for row in db.session.scalars(sa.select(PublishedRota).where(near)):
            rota = shifts.stored_rota(row.rota) or unreadable
            published[row.advisor_id, row.repeats][row.monday] = rota
        for advisor in advisors:
            key = advisor.user_id
            usual = (shifts.stored_rota(advisor.rota) or unreadable) if advisor.rota else no_rota
            since = earliest if advisor.presence is Presence.AWAY else start
            extra, time_off = one_offs[key, True], one_offs[key, False]
            plan = shifts.Plan(
                usual, published[key, False], published[key, True], closed, extra, time_off
            )
            applying = plan.rotas_from(usual.monday_at(self.now))
            yield RosterEntry(
                advisor=advisor,
                plan=plan,
                rota_is_unreadable=any(rota is unreadable for rota in applying),
                planned=plan.stints(since, end),
                shift_starts=plan.shift_starts(since, end) if away else [],
                assignments=[each for each in self.open_assignments if each.advisor_id == key],
                now=self.now.timestamp(),
            )

    def seats(self) -> list[Seat]:
        return [seat for entry in self.entries.values() if (seat := entry.seat())]

    @cached_property
    def advisors(self) -> dict[int, User]:
        """Every advisor by id, including those who have no entry because they have no rota yet."""
        return {user.id: user for user in settings.advisors()}

    def takers(self, topic_id: int | None) -> frozenset[int] | None:
        """Returns the ids of the advisors who take this topic, or None if any advisor does."""
        return self._topics[topic_id].advisors

    def entries_for(self, topic_id: int | None) -> list[RosterEntry]:
        """Returns the advisors who take queries on this topic."""
        named = self.takers(topic_id)
        return [entry for key, entry in self.entries.items() if named is None or key in named]

    @cached_property
    def _topics(self) -> dict[int | None, _TopicTerms]:
        """The terms of each topic, by its id. The key None stands for queries with no topic."""
        serving = set(self.advisors)
        listed = [(t.id, t.minutes, {u.id for u in t.advisors}) for t in settings.topics()]
        found = {}
        for key, minutes, named in [(None, self.settings.usual_minutes, set()), *listed]:
            # If all of a topic's advisors have left, anyone may take it, so nothing is stranded.
            advisors = frozenset(named & serving) or None
            needed = rule.time_needed(minutes * 60, self._longest_shift(advisors))
            found[key] = _TopicTerms(minutes * 60.0, advisors, needed)
        return found

    def _longest_shift(self, advisors: frozenset[int] | None) -> float:
        """Returns the most time that any of these advisors has left in a coming shift."""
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
        return self._topics[topic_id].usual_length

    def line(self) -> Iterator[QueuedQuery]:
        """Yields the waiting queries in order.

        They are read a page at a time, because dispatch seldom needs more than the first few.
        """
        columns = (Query.number, Query.since, Query.not_before, Query.topic_id)
        routing = (Query.prefer_id, Query.avoid_id, Query.reserved_until, Query.excluded)
        waiting = sa.select(*columns, *routing).filter_by(state=QueryState.WAITING)
        last, size = 0, 32
        while rows := db.session.execute(
            waiting.where(Query.number > last).order_by(Query.number).limit(size)
        ).all():
            for number, since, not_before, topic, prefer, avoid, reserved, excluded in rows:
                if topic not in self._topics:  # the topic was created after the topics were read
                    return
                terms = self._topics[topic]
                if reserved and prefer not in self.advisors:  # they have left
                    reserved = None
                yield QueuedQuery(
                    number=number,
                    since=since.timestamp(),
                    not_before=not_before.timestamp() if not_before else -inf,
                    topic=topic,
                    advisors=terms.advisors,
                    time_needed=terms.time_needed,
                    prefer=prefer,
                    avoid=avoid,
                    reserved_until=reserved.timestamp() if reserved else -inf,
                    excluded={int(key): at for key, at in excluded.items()} if excluded else None,
                )
            if len(rows) < size:
                return
            last, size = rows[-1].number, 1000

    def next_start(self) -> datetime | None:
        """Returns when an advisor next comes on duty."""
        now = self.now.timestamp()
        starts = (s.start for entry in self.entries.values() for s in entry.stints if s.start > now)
        return to_datetime(first) if (first := min(starts, default=None)) else None

    def next_available(self, entry: RosterEntry) -> datetime | None:
        """Returns when this advisor is expected to be able to take another query."""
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

    def flag(self, assignment: Assignment) -> AssignmentFlag | None:
        """Returns why this work in progress needs the manager's attention, if it does."""
        entry = self.entries.get(assignment.advisor_id)
        if not assignment.started_at:
            return None
        if entry is None:
            return AssignmentFlag.ADVISOR_LEFT
        if entry.status is AdvisorStatus.AWAY:
            return AssignmentFlag.ADVISOR_AWAY
        if entry.status is AdvisorStatus.OFF_DUTY:
            return AssignmentFlag.SHIFT_ENDED
        return AssignmentFlag.OVERRUNNING if assignment.due_at < self.now else None

    def unstaffed_topics(self) -> Sequence[int | None]:
        """Returns the ids of the topics whose advisors have no shift in the coming week."""
        return [
            key for key, terms in self._topics.items() if not self._longest_shift(terms.advisors)
        ]
