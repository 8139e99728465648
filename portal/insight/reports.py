"""Requests and schedules reports. Their files are in the database, as machines share no disk."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial
from itertools import count
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from pydantic import Field
from sqlalchemy.orm import Mapped, mapped_column, relationship

from portal.accounts import access, audit
from portal.accounts.models import Right, Role, Team, User
from portal.clock import utcnow
from portal.db import Model, db, settings, transaction
from portal.errors import Forbidden, Invalid, Refusal
from portal.fields import AnyCase, Input, Line, Moment, Slug, parse
from portal.isolation import isolated
from portal.outbox import mail
from portal.tasks.models import Task, TaskArguments, TaskState, submit
from portal.timetable.schedule import Schedule, Zone

TASK = "report"
Kind = Literal["runs", "audit", "desk", "timings"]


def _reads_all_of(user: User, kind: str) -> bool:
    """The timing events that belong to no team are Rota's own, which are for admins."""
    return user.is_admin if kind == "timings" else user.reads_every_team


class Report(Model):
    __tablename__ = "reports"

    id: Mapped[int] = mapped_column(
        sa.ForeignKey("tasks.id", ondelete="CASCADE"), primary_key=True, autoincrement=False
    )
    kind: Mapped[str]
    format: Mapped[str]
    since: Mapped[datetime]
    until: Mapped[datetime]
    # The teams whose data it holds, which decides who may download it. None means every team.
    teams: Mapped[list[int] | None] = mapped_column(sa.JSON)
    of_the_desk: Mapped[bool]

    task: Mapped[Task] = relationship()

    def is_visible_to(self, user: User) -> bool:
        desk = (
            not self.of_the_desk
            or Role.MANAGER in user.roles
            or (self.kind == "audit" and user.reads_every_team)
        )
        return desk and (
            _reads_all_of(user, self.kind)
            if self.teams is None
            else all(access.acts_for(user, each, Right.READ) for each in self.teams)
        )


class ReportPart(Model):
    """One piece of a report's file."""

    __tablename__ = "report_parts"

    report_id: Mapped[int] = mapped_column(
        sa.ForeignKey("reports.id", ondelete="CASCADE"), primary_key=True
    )
    number: Mapped[int] = mapped_column(primary_key=True)
    data: Mapped[bytes]


class ScheduledReport(Model):
    """A report that is built on a schedule, each time for the period since the last."""

    __tablename__ = "standing_reports"

    id: Mapped[int] = mapped_column(primary_key=True)
    owner_id: Mapped[int] = mapped_column(sa.ForeignKey("users.id"))
    asked: Mapped[dict[str, Any]]  # a `ReportRequest`, without its team
    # It has no foreign key, as alembic cannot add one on SQLite. Teams are never deleted.
    team_id: Mapped[int | None]  # None means all of its owner's teams
    covered_to: Mapped[datetime]
    next_at: Mapped[datetime | None] = mapped_column(index=True)
    stopped_because: Mapped[str | None]

    owner: Mapped[User] = relationship()
    team: Mapped[Team | None] = relationship(
        primaryjoin="foreign(ScheduledReport.team_id) == Team.id"
    )

    @property
    def request(self) -> dict[str, Any]:
        """What was asked for, with the team's present name."""
        return {**self.asked, "team": self.team and self.team.name}


class ReportRequest(Input):
    kind: Annotated[Kind, AnyCase]
    format: Annotated[Literal["csv", "xlsx"], AnyCase] = "csv"
    team: Slug | None = Field(None, description="By default, all of your teams.")
    since: Moment | None = Field(None, description="By default, 30 days before `until`.")
    until: Moment | None = None
    when: Literal["now", "off_peak", "schedule"] = "now"
    cron: Line | None = None
    timezone: Zone = "UTC"

    @property
    def schedule(self) -> Schedule:
        if self.when == "off_peak":
            return off_peak_schedule(settings().off_peak)
        try:
            return parse(Schedule, {"cron": self.cron or "", "timezone": self.timezone})
        except Invalid as refusal:
            raise Invalid(refusal.fields["cron"], "cron") from None


def off_peak_schedule(cron: str) -> Schedule:
    """The schedule is in UTC, because the machines' quiet hours do not depend on who asks."""
    try:
        schedule = parse(Schedule, {"cron": cron})
    except Invalid as refusal:
        raise Invalid(f"The setting ROTA_OFF_PEAK is wrong: {refusal.fields['cron']}") from None
    if schedule.slots(now := utcnow()).next(now) is None:
        raise Invalid("The setting ROTA_OFF_PEAK is wrong: all of its times are in the past.")
    return schedule


def _new_report(actor: User, request: ReportRequest) -> Report:
    """An unsaved report on the data that the actor may see. Refuses if there is none."""
    report = Report(
        kind=request.kind, format=request.format, teams=[], of_the_desk=request.kind == "desk"
    )
    if request.kind != "desk":
        own = None if _reads_all_of(actor, request.kind) else access.readable_team_ids(actor)
        report.teams = (
            [access.chosen_team(actor, request.team, Right.READ).id] if request.team else own
        )
        report.of_the_desk = (
            request.kind == "audit" and not request.team and Role.MANAGER in actor.roles
        )
    if not report.is_visible_to(actor) or (report.teams == [] and not report.of_the_desk):
        raise Forbidden(
            f"Your roles and teams do not give you access to the {request.kind} report.", "kind"
        )
    return report


def first_build_time(request: ReportRequest, now: datetime) -> datetime | None:
    """When a report will first be built, or None for at once. It does not use the database."""
    if request.cron and request.when != "schedule":
        raise Invalid("Only a report that is built on a schedule takes a cron expression.", "when")
    start = None if request.when == "now" else request.schedule.slots(now).next(now)
    if request.when == "schedule":
        if start is None or (request.schedule.shortest_gap(now) or 0) < 3600:
            raise Invalid(
                "Use a schedule that has a time in the future, and is due at most once an hour.",
                "cron",
            )
        if request.until or (request.since and request.since >= start):
            raise Invalid(
                "A scheduled report ends at the time it is built. Leave the end empty, and use a start before the first build.",
                "until",
            )
    return start


def request_report(actor: User, request: ReportRequest, now: datetime) -> Report | ScheduledReport:
    return save(actor, request, first_build_time(request, now), now)


@transaction()
def save(
    actor: User, request: ReportRequest, start: datetime | None, now: datetime
) -> Report | ScheduledReport:
    """Queues or schedules a report.

    `start` comes from `first_build_time`, which can be too slow to call inside a transaction.
    """
    report = _new_report(actor, request)
    if request.when == "schedule":
        scheduled = ScheduledReport(
            owner_id=actor.id,
            asked=request.model_dump(mode="json", exclude={"team"}),
            team_id=report.teams[0] if request.team and report.teams else actor.token_team_id,
            covered_to=request.since or now,
            next_at=start,
        )
        db.session.add(scheduled)
        db.session.flush()
        return scheduled
    report.until = request.until or start or now
    report.since = request.since or report.until - timedelta(days=30)
    if report.since >= report.until:
        raise Invalid("The period must end after it starts.", "until")
    since, until = (
        each.astimezone(ZoneInfo(request.timezone)) for each in (report.since, report.until)
    )
    title = (
        f"{request.kind.capitalize()} report, {since:%-d %b %Y %H:%M} to {until:%-d %b %Y %H:%M %Z}"
    )
    report.task = submit(actor, TASK, title, {}, now, next_try_at=start)
    report.task.link = f"/reports/{report.task.id}/download"
    db.session.add(report)
    db.session.flush()
    audit.record(
        actor, "desk.report_asked" if request.kind == "desk" else "report.asked", title, now
    )
    return report


def queue_due_reports(now: datetime) -> None:
    due = sa.select(ScheduledReport).where(ScheduledReport.next_at <= now)
    for scheduled_id in db.session.scalars(
        due.with_only_columns(ScheduledReport.id).limit(50)
    ).all():
        locked = due.where(ScheduledReport.id == scheduled_id).with_for_update(skip_locked=True)
        with transaction():
            if scheduled := db.session.scalar(locked):
                with isolated(partial(_stop, scheduled, now=now)):
                    _queue_next_report(scheduled, now)


def _queue_next_report(scheduled: ScheduledReport, now: datetime) -> None:
    if not scheduled.owner.active:
        raise Refusal("Its owner's account was deactivated.")
    request = ReportRequest(**scheduled.request)
    period = {"when": "now", "cron": None, "since": scheduled.covered_to, "until": now}
    try:
        report = request_report(scheduled.owner, request.model_copy(update=period), now)
    except Forbidden:
        raise Refusal("You no longer have access to its data.") from None
    assert isinstance(report, Report)
    report.task.token_team_id = scheduled.team_id  # so that a token for that team can list it
    scheduled.covered_to, scheduled.next_at = now, request.schedule.slots(now).next(now)


def _stop(scheduled: ScheduledReport, reason: str, now: datetime) -> None:
    """Stops a scheduled report. Its owner gets an email and a failed task, which pages announce."""
    scheduled.next_at, scheduled.stopped_because = None, reason
    title = f"Scheduled {scheduled.asked.get('kind')} report"
    outcome = f"The report will not be built again. {reason}"
    db.session.add(
        Task(
            kind=TASK,
            owner_id=scheduled.owner_id,
            title=title,
            arguments=TaskArguments(args={}),
            created_at=now,
            state=TaskState.FAILED,
            outcome=outcome,
            link="/reports",
        )
    )
    if scheduled.owner.active:
        body = f"{outcome}\n\n{settings().address()}/reports\n"
        mail.queue(scheduled.owner.address, f"{title}: stopped", body, now)


def contents(report_id: int) -> Iterator[bytes]:
    parts = sa.select(ReportPart.data).filter_by(report_id=report_id)
    for number in count():
        if (data := db.session.scalar(parts.filter_by(number=number))) is None:
            return
        yield data
