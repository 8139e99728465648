"""A job's schedule, as it is entered and stored: cron, an interval, a fixed delay or a one-off."""

from collections.abc import Callable
from datetime import datetime, timedelta
from itertools import islice, pairwise
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    Field,
    PrivateAttr,
    ValidationInfo,
    field_validator,
    model_serializer,
    model_validator,
)

from portal.fields import Input, Line, Moment, Slug
from portal.timetable import cron as crons
from portal.timetable import words, zones
from portal.timetable.days import DayRule, Days
from portal.timetable.slots import END_OF_TIME, CronSlots, Grid, Slots, ever_fires

# Pass this as the validation context of a stored schedule, whose cron was checked when it was saved.
STORED = object()
MAX_EXPRESSIONS = 48

Zone = Annotated[Line, AfterValidator(zones.canonical)]
Interval = Annotated[int, Field(ge=1, le=366 * 86400)]


def _to_milliseconds(moment: datetime) -> datetime:
    return moment.replace(microsecond=moment.microsecond // 1000 * 1000)


class Schedule(Input):
    cron: str | list[str] | None = None
    every: Interval | None = None
    delay: Interval | None = None
    at: Moment | None = None
    after: Interval | None = Field(
        None, description="Runs once, this many seconds from now. It is saved as `at`."
    )
    timezone: Zone = "UTC"
    starts_at: Moment | None = None
    ends_at: Moment | None = None
    jitter: int = Field(0, ge=0, le=86400)
    only_on: Slug | None = Field(None, description="The job runs only on this calendar's days.")
    except_on: Slug | None = Field(None, description="A calendar of days that are not worked.")
    move: Literal["before", "after"] | None = Field(
        None,
        description="Moves a run from any other day to the nearest business day in this direction.",
    )
    business_day: int | None = Field(
        None,
        ge=-23,
        le=23,
        description="Runs only on this business day of the month. -1 is the last.",
    )

    # This package reads no database, so whoever loads a schedule passes in the look-up.
    _days_of: Callable[[str], Days] = PrivateAttr()

    @field_validator("cron")
    @classmethod
    def _check_cron(
        cls, value: str | list[str] | None, info: ValidationInfo
    ) -> str | list[str] | None:
        if value is None or info.context is STORED:
            return value
        expressions = [value] if isinstance(value, str) else value
        if not 1 <= len(expressions) <= MAX_EXPRESSIONS or max(map(len, expressions)) > 500:
            raise ValueError(f"Use 1 to {MAX_EXPRESSIONS} expressions of at most 500 characters.")
        for expression in expressions:
            if not ever_fires(crons.parse(expression)):
                raise ValueError(
                    "This expression never fires: no date fits its day, month and year."
                )
        tidy = [" ".join(expression.split()) for expression in expressions]
        return tidy[0] if isinstance(value, str) else tidy

    @field_validator("at", "starts_at", "ends_at")
    @classmethod
    def _as_stored(cls, moment: datetime | None) -> datetime | None:
        """Keeps milliseconds only, as storing does, so that saving a job does not move its slot."""
        return moment and _to_milliseconds(moment)

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        kinds = (self.cron, self.every, self.delay, self.at, self.after)
        if sum(kind is not None for kind in kinds) != 1:
            raise ValueError("Give exactly one of cron, every, delay, at and after.")
        if self.starts_at and self.ends_at and self.ends_at < self.starts_at:
            raise ValueError("The last date is before the first.")
        if not self.cron and (self.calendars or self.move or self.business_day):
            raise ValueError("Calendars and business days can only be used with a cron schedule.")
        if self.business_day == 0:
            raise ValueError("Business days count from 1, or back from -1.")
        return self

    def use_calendars(self, days_of: Callable[[str], Days]) -> None:
        self._days_of = days_of

    def is_like(self, other: Self | None) -> bool:
        """Compares their fields alone. `==` would also compare where they look calendars up."""
        return other is not None and self.__dict__ == other.__dict__

    @property
    def calendars(self) -> list[str]:
        return [name for name in (self.only_on, self.except_on) if name]

    def _day_rule(self) -> DayRule | None:
        if not (self.calendars or self.move or self.business_day):
            return None
        only = self._days_of(self.only_on) if self.only_on else None
        return DayRule(only, self.closed_days, self.move, self.business_day)

    @property
    def closed_days(self) -> Days:
        return self._days_of(self.except_on) if self.except_on else Days()

    @model_serializer(mode="wrap")
    def _omit_empty_fields(self, handler):  # type: ignore[no-untyped-def]
        # Left unannotated so that the OpenAPI document keeps this model's fields.
        fields = {name: value for name, value in handler(self).items() if value}
        if not self.cron and self.timezone == "UTC":
            fields.pop("timezone", None)
        return fields

    @property
    def expressions(self) -> list[str]:
        return [self.cron] if isinstance(self.cron, str) else self.cron or []

    @property
    def gives_only_days(self) -> bool:
        """Whether it picks some days and no time: it fires as they begin, or all through them."""
        parsed = list(map(crons.parse, self.expressions))
        no_time = (crons.parse("0 0 * * *"), crons.parse("* * * * *").on_every_day())
        by_calendar = self.calendars or self.move or self.business_day
        picks_days = by_calendar or any(
            each.day_patterns() != each.on_every_day().day_patterns() for each in parsed
        )
        return bool(picks_days) and all(each.on_every_day() in no_time for each in parsed)

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    def pinned(self, now: datetime) -> Self:
        """Returns the schedule with `after` turned into `at`, so an edit cannot restart the wait."""
        if not self.after:
            return self
        at = _to_milliseconds(now) + timedelta(seconds=self.after)
        return self.model_copy(update={"at": at, "after": None})

    def slots(self, anchor: datetime) -> Slots:
        """Returns the schedule's slots. Intervals count from `anchor`.

        A fixed delay has only one slot, until the caller moves its anchor.
        """
        limits = (self.starts_at, self.ends_at)
        if self.cron:
            parsed = tuple(map(crons.parse, self.expressions))
            return CronSlots(*limits, parsed, self.zone, self._day_rule())
        if self.at:
            return Grid(*limits, self.at)
        step = timedelta(seconds=self.every or self.delay or self.after or 0)
        first = _to_milliseconds(anchor) + step
        if self.starts_at and (self.every or self.starts_at > anchor):
            first = self.starts_at
        return Grid(*limits, first, step if self.every else None)

    def upcoming(
        self, anchor: datetime, now: datetime, count: int, until: datetime = END_OF_TIME
    ) -> list[datetime]:
        """Returns the next slots. For a fixed delay, it assumes that the runs take no time."""
        slots = self.slots(anchor)
        if self.delay and isinstance(slots, Grid):
            step = timedelta(seconds=self.delay)
            first = slots.first if slots.first > now else now + step
            slots = Grid(slots.starts_at, slots.ends_at, first, step)
        return list(islice(slots.between(now, until), count))

    def shortest_gap(self, now: datetime) -> float | None:
        """Returns the shortest time between two slots in seconds, or None for a one-off.

        For cron, the result is exact whenever it is under a minute.
        """
        if not self.cron:
            return self.every or self.delay
        # Two expressions may fire close together only on the rare days that they share. To find
        # that gap, every expression is treated as firing every day.
        daily = tuple(crons.parse(each).on_every_day() for each in self.expressions)
        slots = CronSlots(None, None, daily, ZoneInfo("UTC")).between(now, now + timedelta(days=2))
        return min((b - a).total_seconds() for a, b in pairwise(islice(slots, 3000)))

    def runs_a_day(self, now: datetime) -> float:
        """Returns the number of slots on the first day that has any, or an interval's average."""
        if step := self.every or self.delay:
            return 86400 / step
        slots = self.slots(now)
        first = slots.next(now)
        if first is None:
            return 0
        midnight = first.astimezone(self.zone).replace(hour=0, minute=0, second=0, microsecond=0)
        start = midnight - timedelta(microseconds=1)
        day = slots.stretch(start, start + timedelta(days=1))
        return day.size if day else 0

    def describe(self) -> str:
        def local(moment: datetime) -> str:
            return f"{moment.astimezone(self.zone):%-d %b %Y, %H:%M:%S}".removesuffix(":00")

        if self.cron:
            text = "; ".join(words.describe(crons.parse(each)) for each in self.expressions)
        elif self.every:
            text = f"every {words.duration(self.every).removeprefix('1 ')}"
            text = text if text.count(" ") < 3 else f"every {words.duration(self.every)}"
        elif self.delay:
            text = f"{words.duration(self.delay)} after its last scheduled run ends"
        elif self.at:
            text = f"once, on {local(self.at)}"
        else:
            text = f"once, {words.duration(self.after or 0)} after it is saved"
        if self.business_day:
            text = f"{text.removesuffix(', every day')}, on the {words.nth(self.business_day)} business day of the month"
        text += f", only on the days of {self.only_on}" if self.only_on else ""
        if self.move:
            closed = f" and the days of {self.except_on}" if self.except_on else ""
            text += f", moved from weekends{closed} to the business day {self.move}"
        elif self.except_on:
            text += (
                f", not {'counting' if self.business_day else 'on'} the days of {self.except_on}"
            )
        text += f", from {local(self.starts_at)}" if self.starts_at else ""
        text += f", until {local(self.ends_at)}" if self.ends_at else ""
        if self.cron or self.at or self.starts_at or self.ends_at:
            text += f" ({self.timezone})"
        text += f", up to {words.duration(self.jitter)} later at random" if self.jitter else ""
        return text[0].upper() + text[1:]
