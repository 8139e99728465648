from datetime import date, datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column, relationship

from portal.accounts import access
from portal.accounts.models import Role, Team, User
from portal.calendars.expiry import Expiry, find_expiry
from portal.db import Model
from portal.timetable.days import Days


class Calendar(Model):
    """A named set of days, which anyone may use.

    It is owned by a team, by the desk's managers, or by the admins alone.
    """

    __tablename__ = "calendars"

    name: Mapped[str] = mapped_column(primary_key=True)
    team_id: Mapped[int | None] = mapped_column(sa.ForeignKey("teams.id"))
    for_desk: Mapped[bool] = mapped_column(default=False)
    holidays: Mapped[str | None]
    dates: Mapped[list[str]] = mapped_column(sa.JSON)
    changed_at: Mapped[datetime]
    followed: Mapped[bool]  # whether the jobs that use it have been re-planned since `changed_at`
    # The last day that the latest warning email named, so that each expiry is announced once.
    warned_last_day: Mapped[date | None] = mapped_column("warned_of")

    team: Mapped[Team | None] = relationship()

    @property
    def days(self) -> Days:
        return Days(frozenset(map(date.fromisoformat, self.dates)), self.holidays)

    @property
    def last_day(self) -> date | None:
        return self.days.last_day

    def expiry(self, today: date) -> Expiry | None:
        return find_expiry(self.name, self.days, today)

    def editable_by(self, user: User) -> bool:
        if self.for_desk and Role.MANAGER in user.roles:
            return True
        return access.acts_for(user, self.team_id) if self.team_id else user.is_admin


class DeletedCalendar(Model):
    """The days of a deleted calendar, from which the past slots of earlier versions are worked out."""

    __tablename__ = "deleted_calendars"

    name: Mapped[str] = mapped_column(primary_key=True)
    days: Mapped[dict[str, Any]]
