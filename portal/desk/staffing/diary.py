"""Each advisor's days in one week, in words, for a table of rotas."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from zoneinfo import ZoneInfo

from portal.accounts.models import User
from portal.desk.shifts import Plan, Rota, day_span
from portal.desk.spans import Span, clip, merge_spans, subtract
from portal.desk.staffing.week import Week
from portal.timetable.windows import WEEKDAYS


@dataclass(frozen=True)
class DiaryDay:
    """Its times are on the advisor's own clock."""

    day: date
    hours: str  # what the rota says, or "" for none
    live_hours: str | None  # what it says today, if a draft has changed that
    is_closed: bool
    is_not_worked: bool  # the day is closed, or time off takes up all of the hours
    time_off: list[str]
    extra: list[str]


@dataclass(frozen=True)
class Diary:
    advisor: User
    rota: Rota
    is_published: bool  # the week has shifts of its own
    hours: float  # on duty
    days: list[DiaryDay]
    next_time_off: datetime | None  # after this week


def of_week(week: Week, drafted: Mapping[int, Rota]) -> list[Diary]:
    return [_diary(week, user, drafted.get(key)) for key, user in week.advisors.items()]


def _diary(week: Week, user: User, drafted: Rota | None) -> Diary:
    plan, rota = week.plans[user.id], drafted or week.rota_of(user.id)
    later = min((start for start, _ in plan.off if start >= week.span[1]), default=None)
    return Diary(
        advisor=user,
        rota=rota,
        is_published=week.monday in plan.weeks,
        hours=week.hours(user.id, rota),
        days=[_day(week, plan, rota, day) for day in week.days],
        next_time_off=datetime.fromtimestamp(later, ZoneInfo(rota.timezone)) if later else None,
    )


def _day(week: Week, plan: Plan, rota: Rota, day: date) -> DiaryDay:
    zone, name = ZoneInfo(rota.timezone), WEEKDAYS[day.weekday()]
    start, end = day_span(day, zone)

    def in_words(spans: Sequence[Span]) -> list[str]:
        return [
            "all day" if (first, last) == (start, end) else f"{clock(first)}-{clock(last)}"
            for first, last in clip(merge_spans(spans), start, end)
        ]

    def clock(at: float) -> str:
        return "24:00" if at == end else f"{datetime.fromtimestamp(at, zone):%H:%M}"

    hours, live = rota.day_in_words(name), plan.rota_for(week.monday).day_in_words(name)
    shifts = [span for span in rota.spans(week.monday)[0] if start <= span[0] < end]
    return DiaryDay(
        day=day,
        hours="" if hours == "off" else hours,
        live_hours=None if live == hours else live,
        is_closed=day in week.closed_days,
        is_not_worked=not any(subtract(shifts, [*plan.off, *plan.closed])),
        time_off=in_words(plan.off),
        extra=in_words(plan.extra),
    )
