"""must_complete_times as a deadline, and must_start_times as an alert for a late start."""

import re
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from portal.importers.jil import times
from portal.importers.jil.keys import Keys
from portal.importers.jil.times import DAY, Timetable

_WEEK = 7 * DAY
_COMPLETE, _START = "must_complete_times", "must_start_times"


@dataclass
class Expectations:
    """By when a job must start and finish, as a deadline and as limits for its alerts."""

    deadline: dict[str, Any] | None = None
    limits: dict[str, int] = field(default_factory=dict)  # seconds, for each alert


class _MustTimes(NamedTuple):
    """In minutes: after each start, or after the midnight that begins the start's day."""

    minutes: list[int]
    are_relative: bool


def _must_times(text: str) -> _MustTimes:
    parts = times.listed(text)
    if all(re.fullmatch(r"\+[0-9]{1,4}", part) for part in parts) and parts:
        return _MustTimes([max(int(part), 1) for part in parts], True)
    # 26:00 is 02:00 on the next day.
    return _MustTimes([times.minute_of(part, hours=72) for part in parts or [""]], False)


def _spans(must: _MustTimes, starts: list[int]) -> list[tuple[int, int]]:
    """Returns each start with the time that is asked of it. Equally long lists pair up in order."""
    if len(must.minutes) == len(starts):
        paired = list(zip(starts, must.minutes, strict=True))
    elif must.are_relative:
        paired = [(start, must.minutes[0]) for start in sorted(set(starts))]
    else:
        ordered = sorted(starts)
        paired = [(ordered[bisect_right(ordered, end - 1) - 1], end) for end in must.minutes]
    if must.are_relative:
        return [(start, start + minutes) for start, minutes in paired]
    # A time that is not after its start is on a later day.
    return [
        (start, end if end > start else start + (end - start - 1) % DAY + 1)
        for start, end in paired
    ]


def _passes_the_next_start(spans: list[tuple[int, int]], table: Timetable) -> bool:
    """A deadline is for the newest start before it, so one that is later would be for another run."""
    # A calendar's days are seldom adjacent, so one day is taken to stand for them.
    days = {0} if "only_on" in table.calendars else table.days
    week = sorted({(day * DAY + start) % _WEEK for day in days for start in table.starts})
    week.append(week[0] + _WEEK)
    for day in days:
        for start, end in spans:
            at = (day * DAY + start) % _WEEK
            if end - start > week[bisect_right(week, at)] - at:
                return True
    return False


def _as_it_runs(own: Timetable | None, box: Timetable | None) -> Timetable | None:
    """A member takes the times, and the days, that it does not give from its box."""
    if not box or not own:
        return own or box
    if not own.starts:
        if not own.picks_days:
            return box
        return replace(
            box, days=own.days & box.days or own.days, calendars=box.calendars | own.calendars
        )
    if own.picks_days or own.zone != box.zone or len(box.starts) > 1:
        return own
    starts = [start + DAY * (start < box.starts[0]) for start in own.starts]
    return replace(box, starts=starts)


def read(keys: Keys, own: Timetable | None, box: Timetable | None) -> Expectations:
    """`box` is the timetable of the nearest box around the job that has start times."""
    expected, table = Expectations(), _as_it_runs(own, box)
    starts = table.starts if table else []
    if must := keys.get(_START, _must_times):
        _alert(keys, _START, "late", must, own.starts if own else [], expected)
    if not (must := keys.get(_COMPLETE, _must_times)):
        return expected
    if table is None and keys.text("box_name") and not must.are_relative:
        zone = keys.get("timezone", times.zone_named)
        table = Timetable(zone or keys.reading.zone_for(keys.statement.place))
    if table is None or (must.are_relative and not starts):
        _alert(keys, _COMPLETE, "too_long", must, [], expected)
    elif starts and _passes_the_next_start(_spans(must, starts), table):
        _alert(keys, _COMPLETE, "too_long", must, starts, expected)
    else:
        ends = [end for _, end in _spans(must, starts)] if starts else must.minutes
        expected.deadline = _deadline(keys, ends, table)
        if must.are_relative and not (own and own.starts):
            keys.approximate(_COMPLETE, "It has no start time, so this counts from its box's.")
    return expected


def _deadline(keys: Keys, ends: list[int], table: Timetable) -> dict[str, Any]:
    by_days: defaultdict[frozenset[int], list[int]] = defaultdict(list)
    for end in sorted(ends):
        by_days[frozenset((day + end // DAY) % 7 for day in table.days)].append(end % DAY)
    lines = [line for days, those in by_days.items() for line in times.cron_lines(those, days)]
    message = (
        f"{_COMPLETE} is now a deadline. Only a success meets it, and it counts while the job is "
        "paused too, once it has first been resumed."
    )
    calendars = table.calendars
    if calendars and max(ends) >= DAY:
        calendars = {}
        message += (
            " It falls on a later day than the start, so it has no calendars: after a day with no "
            "run, the last run's success meets it, and before the first run it is missed."
        )
    elif keys.text("box_name") and not table.starts:
        message += " No file gives its box's start times, so check its days."
    keys.approximate(_COMPLETE, message)
    return times.schedule(lines, table.zone, calendars)


def _alert(
    keys: Keys, key: str, event: str, must: _MustTimes, starts: list[int], expected: Expectations
) -> None:
    if starts:
        minutes = min(end - start for start, end in _spans(must, starts))
    elif must.are_relative:
        minutes = must.minutes[0]
    else:
        keys.approximate(
            key,
            f"{key} has no start time to count from, so it raises no alert. Give the job a "
            "deadline in Rota.",
        )
        return
    expected.limits[event] = minutes * 60
    what = "has not started" if event == "late" else "is still going"
    since = "it fell due" if event == "late" else "it started"
    keys.approximate(
        key, f"{key} becomes an alert for a run that {what} {minutes} minutes after {since}."
    )
