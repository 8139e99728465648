"""When one advisor can take queries, worked out from their rota and their presence."""

from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from functools import cached_property
from math import inf

from portal.desk import shifts
from portal.desk.dispatch.playback import ALWAYS, SimulatedAdvisor
from portal.desk.dispatch.rule import Seat
from portal.desk.models import Assignment
from portal.desk.shifts import Stint
from portal.desk.staffing_models import Advisor, Presence

# The forecast assumes that an advisor who stepped away within the last hour is back in 15 minutes.
BRIEF_ABSENCE = 3600
EXPECTED_RETURN = 15 * 60


class AdvisorStatus(StrEnum):
    """What an advisor is doing now. It is worked out each time, and never stored."""

    FREE = "free"
    BUSY = "busy"
    ON_A_BREAK = "on_a_break"
    AWAY = "away"
    OFF_DUTY = "off_duty"


def to_datetime(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


@dataclass
class RosterEntry:
    """One advisor at the moment `now`, with their stints and their open assignments."""

    advisor: Advisor
    plan: shifts.Plan
    rota_is_unreadable: bool  # if so, the rota is empty, so that other advisors are unaffected
    planned: list[Stint]  # the stints before the advisor's presence is applied
    shift_starts: list[float]  # needed only to see when being away ends
    assignments: list[Assignment]
    now: float

    @cached_property
    def _stints_after_away(self) -> list[Stint]:
        """The planned stints, from the first shift that begins after the advisor stepped away."""
        since = self.advisor.presence_since.timestamp()
        begins = (
            at
            for at in self.shift_starts
            if at > since and any(s.start <= at < s.end for s in self.planned)
        )
        after_time_off = (stint.shift_start for stint in self.planned if stint.shift_start > since)
        back = min(next(begins, inf), next(after_time_off, inf))
        return shifts.stints_from(self.planned, back)

    @property
    def presence(self) -> Presence:
        """The presence that applies now, as both overrides of the rota end by themselves.

        Being away ends when the next shift begins. Being on duty ends at the time that was worked
        out when the advisor went on duty, or last changed their rota.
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
        later = shifts.stints_from(self.planned, until)
        return [ALWAYS._replace(end=until, shift_end=shift_end), *later]

    @cached_property
    def stints(self) -> list[Stint]:
        """The current and future stints, with the advisor's presence applied."""
        if self.presence is Presence.ON:
            coming = self._stints_while_on_duty
        elif self.advisor.presence is Presence.AWAY:
            coming = self._stints_after_away
        else:
            coming = self.planned
        return self.plan.as_offered([stint for stint in coming if stint.end > self.now])

    @property
    def stint(self) -> Stint | None:
        """The stint that is under way, or None if the advisor is not on duty."""
        return self.stints[0] if self.stints and self.stints[0].start <= self.now else None

    @property
    def on_shift(self) -> bool:
        return any(stint.shift_start <= self.now < stint.shift_end for stint in self.planned)

    @property
    def is_free(self) -> bool:
        return self.stint is not None and len(self.assignments) < self.advisor.capacity

    @property
    def status(self) -> AdvisorStatus:
        if self.presence is Presence.AWAY:
            return AdvisorStatus.AWAY
        if self.stint:
            return AdvisorStatus.FREE if self.is_free else AdvisorStatus.BUSY
        return AdvisorStatus.ON_A_BREAK if self.on_shift else AdvisorStatus.OFF_DUTY

    @property
    def stops_at(self) -> datetime | None:
        """When the current stint ends, for a break or for the day, if that is within 24 hours."""
        if self.stint and self.stint.end < self.now + 86400:
            return to_datetime(self.stint.end)
        return None

    @property
    def has_a_break_next(self) -> bool:
        end = self.stint.end if self.stint else None
        return any(end == stint.end < stint.shift_end for stint in self.planned)

    def seat(self) -> Seat | None:
        """Returns the advisor as the dispatch rule sees them, or None if they are not on duty."""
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

    def is_briefly_away(self, at: float) -> bool:
        """Returns whether the advisor is away, and by that time has not been for long."""
        away_for = at - self.advisor.presence_since.timestamp()
        return self.presence is Presence.AWAY and away_for < BRIEF_ABSENCE

    def for_forecast(self) -> SimulatedAdvisor:
        """Returns the advisor for a forecast, which expects a recent absence to end soon."""
        advisor, stints = self.advisor, self.stints
        if self.is_briefly_away(self.now):
            stints = shifts.stints_from(self.planned, self.now + EXPECTED_RETURN)
        return SimulatedAdvisor(
            advisor.user_id, stints, advisor.capacity, advisor.free_since.timestamp()
        )
