"""Hours of the week within which work may start."""

from collections.abc import Callable
from datetime import datetime, time, timedelta
from typing import Annotated, Literal, get_args
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field

from portal.fields import Input, Slug
from portal.timetable import zones
from portal.timetable.days import Days
from portal.timetable.schedule import Zone

DayName = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
WEEKDAYS: tuple[DayName, ...] = get_args(DayName)
Weekday = Annotated[DayName, BeforeValidator(lambda day: str(day).strip().lower()[:3])]
Clock = Annotated[str, Field(pattern="^([01][0-9]|2[0-3]):[0-5][0-9]$|^24:00$")]


def minutes(clock: str) -> int:
    return int(clock[:2]) * 60 + int(clock[3:])


class Window(Input):
    """The hours in which a job may start, including the whole minute of `end`.

    An end before the start is on the next day.
    """

    start: Clock
    end: Clock
    days: list[Weekday] = Field(list(WEEKDAYS), min_length=1, max_length=7)
    timezone: Zone = "UTC"
    except_on: Slug | None = Field(
        None, description="The window stays closed on this calendar's days."
    )

    def opens_at(self, now: datetime, days_of: Callable[[str], Days]) -> datetime:
        """Returns when the window next opens, which is `now` if it is open.

        If it stays closed for a whole year, the result is a time at which to check again.
        """
        zone, closed = (
            ZoneInfo(self.timezone),
            days_of(self.except_on) if self.except_on else Days(),
        )
        start, end = minutes(self.start), minutes(self.end)
        span = (timedelta(minutes=start), timedelta(minutes=end + 1, days=end < start))
        for ahead in range(-1, 366):
            day = now.astimezone(zone).date() + timedelta(ahead)
            if WEEKDAYS[day.weekday()] in self.days and day not in closed:
                opens, shuts = (
                    zones.resolve(datetime.combine(day, time()) + edge, zone) for edge in span
                )
                if now < shuts:
                    return max(opens, now)
        return now + timedelta(365)

    def describe(self) -> str:
        days = "" if len(set(self.days)) == 7 else f" on {', '.join(self.days).title()}"
        closed = f", except on the days of {self.except_on}" if self.except_on else ""
        return f"{self.start} to {self.end}{days} ({self.timezone}){closed}"
