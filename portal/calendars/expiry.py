"""When a calendar runs out of dates, and what its owners are told about that."""

from dataclasses import dataclass
from datetime import date, timedelta
from enum import Enum, auto

from portal.timetable.days import Days

WARNING_PERIOD = timedelta(days=31)


class ExpiryKind(Enum):
    """Which part of a calendar ends. Its listed dates and its holidays may end on different days."""

    ALL_DATES = auto()
    LISTED_DATES = auto()
    HOLIDAYS = auto()


_NAMES = {
    ExpiryKind.ALL_DATES: "dates",
    ExpiryKind.LISTED_DATES: "listed dates",
    ExpiryKind.HOLIDAYS: "public holidays",
}
_CONSEQUENCES = {
    ExpiryKind.ALL_DATES: "After that day, a job that runs only on the calendar’s days does not "
    "run, and a job or a desk that is closed on those days works through every holiday.",
    ExpiryKind.LISTED_DATES: "After that day the calendar has only its public holidays. If that "
    "is what you want, remove the listed dates once they have passed.",
    ExpiryKind.HOLIDAYS: "After that day the calendar has only its listed dates.",
}


@dataclass(frozen=True)
class Expiry:
    calendar_name: str
    kind: ExpiryKind
    last_day: date
    has_passed: bool

    @property
    def what(self) -> str:
        return _NAMES[self.kind]

    @property
    def headline(self) -> str:
        """One sentence, without its full stop, as it is also the subject of an email."""
        verb = "ran" if self.has_passed else "runs"
        day = f"{self.last_day:%-d %B %Y}"
        return f"The calendar {self.calendar_name} {verb} out of {self.what} on {day}"

    @property
    def consequence(self) -> str:
        return _CONSEQUENCES[self.kind]


def find_expiry(calendar_name: str, days: Days, today: date) -> Expiry | None:
    """Returns what has run out, or will run out within the warning period."""
    soon = today + WARNING_PERIOD
    last_listed, holidays_end = max(days.listed, default=None), days.last_day_of_holidays
    if days.last_day and days.last_day <= soon:
        kind, last_day = ExpiryKind.ALL_DATES, days.last_day
    elif last_listed and last_listed <= soon:
        kind, last_day = ExpiryKind.LISTED_DATES, last_listed
    # The owners may have listed the later holidays themselves, so this warning stops once the
    # list of holidays has ended.
    elif holidays_end and today <= holidays_end <= soon:
        kind, last_day = ExpiryKind.HOLIDAYS, holidays_end
    else:
        return None
    return Expiry(calendar_name, kind, last_day, has_passed=last_day < today)
