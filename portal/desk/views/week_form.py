"""The fields in which a week's hours are typed, for a rota, a draft or the opening hours."""

from collections.abc import Sequence

from portal.desk import hours
from portal.desk.shifts import Hours, Rota
from portal.timetable.windows import WEEKDAYS
from portal.web.forms import Form

KINDS = ("shifts", "breaks")


def days_as_typed(prefix: str, week: Sequence[Hours]) -> dict[str, str]:
    """Returns the text of seven fields, whose names are such as `shifts_mon`."""
    return {f"{prefix}_{day}": hours.format_day(week, day) for day in WEEKDAYS}


def read_days(form: Form, prefix: str) -> list[dict[str, str]]:
    return [
        {"day": day, **each}
        for day in WEEKDAYS
        for each in form.read(f"{prefix}_{day}", hours.parse) or ()
    ]


def values(rota: Rota) -> dict[str, str]:
    return days_as_typed("shifts", rota.shifts) | days_as_typed("breaks", rota.breaks)


def read(form: Form) -> dict[str, object]:
    """Returns the shifts and the breaks, for a `Rota` to check."""
    return {kind: read_days(form, kind) for kind in KINDS}


def ask_about_overlaps(form: Form, rota: Rota, before: Rota) -> None:
    """An overlap is usually a slip, so a new one is saved only once it is confirmed."""
    new = [pair for pair in rota.overlaps() if pair not in before.overlaps()]
    if not new or form.values.get("overlap"):
        return
    with form.gathering():
        for first, second in new:
            day = "" if first.day == second.day else f" on {first.day.title()}"
            message = f"{second.start}-{second.end} overlaps {first.start}-{first.end}{day}."
            form.fail(f"shifts_{second.day}", message)
        form.values["overlap"] = ""
        form.fail(
            "overlap", "Is the overlap meant? Correct the shifts, or tick this and save again."
        )
