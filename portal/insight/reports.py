"""Reports, built by a worker and kept in the database, as machines share no disk."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import count
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from pydantic import Field
from sqlalchemy.orm import Mapped, mapped_column, relationship

from portal.accounts import access, audit
from portal.accounts.models import Role, User
from portal.db import Model, db, settings, transaction
from portal.errors import Forbidden, Invalid, Refusal
from portal.fields import AnyCase, Input, Line, Moment, Slug, parse
from portal.tasks.models import Task, submit
from portal.timetable.schedule import Schedule, Zone

TASK = "report"
Kind = Literal["runs", "audit", "desk", "timings"]


class Report(Model):
    __tablename__ = "reports"

    id: Mapped[int] = mapped_column(
        sa.ForeignKey("tasks.id", ondelete="CASCADE"), primary_key=True, autoincrement=False
    )
    kind: Mapped[str]
    format: Mapped[str]
    since: Mapped[datetime]
    until: Mapped[datetime]
    # Whose data it holds, which decides who may download it. No list means every team's.
    teams: Mapped[list[int] | None] = mapped_column(sa.JSON)
    of_the_desk: Mapped[bool]

    task: Mapped[Task] = relationship()

    def open_to(self, user: User) -> bool:
        desk = (
            not self.of_the_desk
            or Role.MANAGER in user.roles
            or (self.kind == "audit" and user.is_admin)
        )
        return desk and (
            user.is_admin
            if self.teams is None
            else all(access.acts_for(user, each) for each in self.teams)
        )


class Part(Model):
    __tablename__ = "report_parts"

    report_id: Mapped[int] = mapped_column(
        sa.ForeignKey("reports.id", ondelete="CASCADE"), primary_key=True
    )
    number: Mapped[int] = mapped_column(primary_key=True)
    data: Mapped[bytes]


class Standing(Model):
    """A report that is built on a schedule, each time for the period since the last."""

    __tablename__ = "standing_reports"

    id: Mapped[int] = mapped_column(primary_key=True)
    owner_id: Mapped[int] = mapped_column(sa.ForeignKey("users.id"))
    asked: Mapped[dict[str, Any]]
    covered_to: Mapped[datetime]
    next_at: Mapped[datetime | None] = mapped_column(index=True)

    owner: Mapped[User] = relationship()


class Request(Input):
    kind: Annotated[Kind, AnyCase]
    format: Annotated[Literal["csv", "xlsx"], AnyCase] = "csv"
    team: Slug | None = Field(None, description="Without it, all of yours.")
    since: Moment | None = Field(None, description="By default, 30 days before `until`.")
    until: Moment | None = None
    when: Literal["now", "off_peak", "schedule"] = "now"
    cron: Line | None = None
    timezone: Zone = "UTC"

    @property
    def schedule(self) -> Schedule:
        try:
            cron = self.cron if self.when == "schedule" else settings().off_peak
            # The machines' quiet hours are the same for everyone who asks.
            zone = self.timezone if self.when == "schedule" else "UTC"
            return parse(Schedule, {"cron": cron or "", "timezone": zone})
        except Invalid as refusal:
            if self.when == "off_peak":
                raise Invalid(
                    f"The setting ROTA_OFF_PEAK is wrong: {refusal.fields['cron']}"
                ) from None
            raise Invalid(refusal.fields["cron"], "cron") from None


def _scoped(actor: User, given: Request) -> Report:
    report = Report(
        kind=given.kind, format=given.format, teams=[], of_the_desk=given.kind == "desk"
    )
    if given.kind != "desk":
        own = None if actor.is_admin else [team.id for team in access.teams_of(actor)]
        report.teams = [access.chosen_team(actor, given.team).id] if given.team else own
        report.of_the_desk = (
            given.kind == "audit" and not given.team and Role.MANAGER in actor.roles
        )
    if not report.open_to(actor) or (report.teams == [] and not report.of_the_desk):
        raise Forbidden(f"Your roles give you no {given.kind} to report on.", "kind")
    return report


@transaction()
def ask(actor: User, given: Request, now: datetime) -> Report | Standing:
    report = _scoped(actor, given)
    if given.cron and given.when != "schedule":
        raise Invalid("A cron line is for a report that is built on a schedule.", "when")
    start = None if given.when == "now" else given.schedule.slots(now).next(now)
    if given.when == "schedule":
        if start is None or (given.schedule.shortest_gap(now) or 0) < 3600:
            raise Invalid(
                "A report can be built once an hour at most, and at a time still to come.", "cron"
            )
        if given.until or (given.since and given.since >= start):
            raise Invalid(
                "On a schedule, each report ends as it is built, and the first starts before that.",
                "until",
            )
        standing = Standing(
            owner_id=actor.id,
            asked=given.model_dump(mode="json"),
            covered_to=given.since or now,
            next_at=start,
        )
        db.session.add(standing)
        db.session.flush()
        return standing
    report.until = given.until or start or now
    report.since = given.since or report.until - timedelta(days=30)
    if report.since >= report.until:
        raise Invalid("The period must end after it starts.", "until")
    since, until = (
        each.astimezone(ZoneInfo(given.timezone)) for each in (report.since, report.until)
    )
    title = (
        f"{given.kind.capitalize()} report, {since:%-d %b %Y %H:%M} to {until:%-d %b %Y %H:%M %Z}"
    )
    report.task = submit(actor, TASK, title, {}, now, next_try_at=start)
    report.task.link = f"/reports/{report.task.id}/download"
    db.session.add(report)
    db.session.flush()
    audit.record(actor, "desk.report_asked" if given.kind == "desk" else "report.asked", title, now)
    return report


def ask_for_those_due(now: datetime) -> None:
    due = sa.select(Standing).where(Standing.next_at <= now).limit(50)
    if not db.session.scalar(due):
        return
    with transaction():
        for standing in db.session.scalars(due.with_for_update(skip_locked=True)).all():
            given = Request(**standing.asked)
            once = given.model_copy(
                update={"when": "now", "cron": None, "since": standing.covered_to, "until": now}
            )
            standing.covered_to, standing.next_at = now, given.schedule.slots(now).next(now)
            try:
                ask(standing.owner, once, now)
            except Refusal:  # its owner may no longer see its data
                standing.next_at = None


def contents(report_id: int) -> Iterator[bytes]:
    for number in count():
        if (
            data := db.session.scalar(
                sa.select(Part.data).filter_by(report_id=report_id, number=number)
            )
        ) is None:
            return
        yield data
