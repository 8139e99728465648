from dataclasses import dataclass
from datetime import date, datetime, timedelta

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column, relationship

from portal.accounts import access
from portal.accounts.models import Role, Team, User
from portal.db import Model
from portal.timetable.days import Days

WARNING_PERIOD = timedelta(days=31)

_NO_DATES = (
    "After that day, a job that runs only on its days does not run, and a job or a desk that is "
    "closed on its days works through every holiday."
)
_ONLY_HOLIDAYS = (
    "After that day it has only its public holidays. If that is as it should be, remove the "
    "listed dates once they have passed."
)
_ONLY_LISTED_DATES = "After that day it has only its listed dates."


@dataclass(frozen=True)
class Expiry:
    last_day: date
    what: str  # that runs out
    warning: str
    consequence: str


class Calendar(Model):
    """Anyone may use it. It is kept by a team, by the desk's managers, or by admins alone."""

    __tablename__ = "calendars"

    name: Mapped[str] = mapped_column(primary_key=True)
    team_id: Mapped[int | None] = mapped_column(sa.ForeignKey("teams.id"))
    for_desk: Mapped[bool] = mapped_column(default=False)
    holidays: Mapped[str | None]
    dates: Mapped[list[str]] = mapped_column(sa.JSON)
    changed_at: Mapped[datetime]
    followed: Mapped[bool]  # whether the jobs that use it have been re-planned since
    warned_last_day: Mapped[date | None] = mapped_column(
        "warned_of"
    )  # the last day about which its keepers have been told

    team: Mapped[Team | None] = relationship()

    @property
    def days(self) -> Days:
        return Days(frozenset(map(date.fromisoformat, self.dates)), self.holidays)

    @property
    def last_day(self) -> date | None:
        return self.days.last_day

    def expiry(self, today: date) -> Expiry | None:
        """What has run out or will within a month. Its dates and its holidays may end apart."""
        days, soon = self.days, today + WARNING_PERIOD
        last_listed, holidays_end = max(days.listed, default=None), days.last_day_of_holidays
        if days.last_day and days.last_day <= soon:
            last, what, consequence = days.last_day, "dates", _NO_DATES
        elif last_listed and last_listed <= soon:
            last, what, consequence = last_listed, "listed dates", _ONLY_HOLIDAYS
        # Its listed dates may be the later holidays, so this warning ends with the list.
        elif holidays_end and today <= holidays_end <= soon:
            last, what, consequence = holidays_end, "public holidays", _ONLY_LISTED_DATES
        else:
            return None
        verb = "ran" if last < today else "runs"
        warning = f"The calendar {self.name} {verb} out of {what} on {last:%-d %B %Y}."
        return Expiry(last, what, warning, consequence)

    def editable_by(self, user: User) -> bool:
        if self.for_desk and Role.MANAGER in user.roles:
            return True
        return access.acts_for(user, self.team_id) if self.team_id else user.is_admin
