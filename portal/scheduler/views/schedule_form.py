"""The schedule's part of the job form."""

import re
from datetime import time
from typing import Any
from zoneinfo import ZoneInfo

from portal.errors import Invalid
from portal.timetable import parsing, zones
from portal.timetable.schedule import Schedule
from portal.timetable.windows import Window
from portal.timetable.words import duration
from portal.web.forms import Form

_BY_CALENDAR = ("only_on", "except_on", "move", "business_day")
CLOCK_FIELDS = (
    "schedule",
    "schedule.cron",
    "repeat",
    "repeat_time",
    "repeat_day",
    "repeat_weekdays",
)
_FREQUENT = {"5": "*/5 * * * *", "15": "*/15 * * * *", "30": "*/30 * * * *", "hour": "0 * * * *"}
_PICKED = re.compile(
    r"(?P<minute>[1-5]?[0-9]) (?P<hour>1?[0-9]|2[0-3]) (?:\* \* \*|\* \* (?P<weekday>MON-FRI)"
    r"|\* \* (?P<week>(?=\w)(?:Mon,?)?(?:Tue,?)?(?:Wed,?)?(?:Thu,?)?(?:Fri,?)?(?:Sat,?)?(?:Sun)?)"
    r"|(?P<month>[1-9]|1[0-9]|2[0-8]|LW?) \* \*)"
)


def to_text(schedule: Schedule | None, zone: str, field: str = "schedule") -> dict[str, Any]:
    """`field` is `schedule` or `deadline`, which are entered alike."""
    given = schedule or Schedule.model_construct(timezone=zone)
    kinds = (kind for kind in ("cron", "every", "delay", "at") if getattr(given, kind))
    lengths = {name: getattr(given, name) for name in ("every", "delay", "jitter")}
    return {
        field: next(kinds, "none"),
        f"{field}.cron": "; ".join(given.expressions),
        f"{field}.timezone": given.timezone,
        **{f"{field}.{name}": duration(value) if value else "" for name, value in lengths.items()},
        **{
            f"{field}.{name}": parsing.local(getattr(given, name), given.zone)
            for name in ("at", "starts_at", "ends_at")
        },
        **{f"{field}.{name}": str(getattr(given, name) or "") for name in _BY_CALENDAR},
        **(_picker_fields(given) if field == "schedule" else {}),
    }


def _picker_fields(schedule: Schedule) -> dict[str, Any]:
    """A cron expression that the picker would have written is shown in the picker."""
    fields: dict[str, Any] = {"repeat": "day", "repeat_time": "09:00", "repeat_day": "1"}
    fields["repeat_weekdays"] = []
    cron = schedule.cron if isinstance(schedule.cron, str) else ""
    if repeat := {expression: name for name, expression in _FREQUENT.items()}.get(cron):
        return fields | {"schedule": "common", "repeat": repeat}
    if not (found := _PICKED.fullmatch(cron)):
        return fields
    fields |= {"schedule": "common", "repeat_time": f"{found['hour']:0>2}:{found['minute']:0>2}"}
    if found["weekday"]:
        return fields | {"repeat": "weekday"}
    if found["week"]:
        return fields | {"repeat": "week", "repeat_weekdays": found["week"].split(",")}
    return fields | ({"repeat": "month", "repeat_day": found["month"]} if found["month"] else {})


def from_text(form: Form, field: str = "schedule") -> dict[str, Any] | None:
    kind = form.text(field)
    if kind == "none" or (field == "deadline" and not kind):
        return None
    zone = ZoneInfo(form.read(f"{field}.timezone", zones.canonical) or "UTC")
    value: Any
    if kind == "common":
        kind, value = "cron", _picked(form)
    elif kind in ("every", "delay", "after"):
        value = form.seconds(f"{field}.{kind}")
    elif kind == "at":
        value = form.moment(f"{field}.at", zone)
    else:
        found = [_as_cron(each) for each in form.text(f"{field}.cron").split(";") if each.strip()]
        kind, value = "cron", found[0] if len(found) == 1 else found or None
    if value is None:
        without = "On demand" if field == "schedule" else "None"
        message = form.errors.get(f"{field}.{kind}", f"Fill this in, or choose “{without}”.")
        form.fail(f"{field}.{kind}", message)
        return None
    return {
        kind: value,
        **{name: form.text(f"{field}.{name}") or None for name in _BY_CALENDAR if kind == "cron"},
        "timezone": zone.key,
        "starts_at": form.moment(f"{field}.starts_at", zone),
        "ends_at": form.moment(f"{field}.ends_at", zone),
        "jitter": form.seconds(f"{field}.jitter") or 0,
    }


def _as_cron(text: str) -> str:
    """A time of day, such as 06:00, stands for that time on every day."""
    found = re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])", text.strip())
    return f"{int(found[2])} {int(found[1])} * * *" if found else text


def _clock(text: str) -> time:
    try:
        return time.fromisoformat(text.strip().zfill(5))
    except ValueError:
        raise ValueError("Give a time of day, such as 09:30.") from None


def _picked(form: Form) -> str:
    """Returns the common schedule that was picked, as a cron expression."""
    repeat = form.text("repeat")
    if repeat in _FREQUENT:
        return _FREQUENT[repeat]
    at = form.read("repeat_time", _clock)
    if at is None:
        raise Invalid("Fill this in.", "repeat_time")
    weekdays = ",".join(form.values.getlist("repeat_weekdays"))
    if repeat == "week" and not weekdays:
        raise Invalid("Choose at least one day.", "repeat_weekdays")
    days = {
        "weekday": "* * MON-FRI",
        "week": f"* * {weekdays}",
        "month": f"{form.text('repeat_day')} * *",
    }
    return f"{at.minute} {at.hour} {days.get(repeat, '* * *')}"


def window_to_text(window: Window | None, zone: str) -> dict[str, Any]:
    given = window or Window.model_construct(start="", end="", timezone=zone)
    return {f"window.{name}": value or "" for name, value in given}


def window_from_text(form: Form) -> dict[str, Any] | None:
    if not (form.text("window.start") or form.text("window.end")):
        return None
    window = {name: form.text(f"window.{name}") for name in ("start", "end", "timezone")}
    return window | {
        "days": form.values.getlist("window.days"),
        "except_on": form.text("window.except_on") or None,
    }
