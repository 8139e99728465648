"""Carries an import out, as a task. Its jobs arrive paused, so nothing runs in both systems."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import aliased, joinedload

from portal.accounts import access, audit
from portal.accounts.models import Team, User
from portal.alerts import rules
from portal.alerts.models import Rule
from portal.calendars import editing as calendars
from portal.calendars.models import Calendar
from portal.clock import utcnow
from portal.db import db, transaction
from portal.errors import Invalid, Refusal
from portal.fields import parse
from portal.importers import plans
from portal.importers.plans import ImportOptions, Plan
from portal.scheduler.actions import editing, lifecycle, set_values
from portal.scheduler.jobs import references
from portal.scheduler.jobs.approvals import Approval
from portal.scheduler.jobs.body import JobBody
from portal.scheduler.jobs.models import Dependency, Job, JobState, Mode
from portal.scheduler.jobs.team_values import Global
from portal.scheduler.runs.job_status import JobStatus
from portal.tasks.models import Task, submit
from portal.tasks.runner import Progress
from portal.timetable.words import plural

TASK = "import"
_HALF_DONE = "its condition has not been imported. Mend that, and import it again."

Item = dict[str, Any]


def _items(plan: Plan) -> list[Item]:
    """Lists the import's steps in order, as JSON, so that a task that is resumed does the same."""
    reading = plan.reading
    used = {name: "" for step in plan.steps for name in step.draft.body.get("globals", ())}
    items: list[Item] = [
        {"calendar": name, "dates": sorted(map(str, days))}
        for name, days in reading.calendars.items()
    ]
    items += [
        {"variable": name, "value": value} for name, value in (used | reading.variables).items()
    ]
    items += [{"placeholder": name} for name in plan.placeholders]
    to_come, later = {step.draft.name.casefold() for step in plan.steps if not step.job_id}, []
    for step in plan.steps:
        draft, own = step.draft, step.draft.name.casefold()
        item = {
            "line": draft.line,
            "body": draft.body,
            "alerts": draft.alerts,
            "mode": draft.mode,
            "unmapped": step.unmapped,
            "digest": step.digest,
        }
        if any(name.casefold() in to_come for name in plans.named_by(draft)):
            # It names a job that must come after it, so its conditions follow as a second version.
            later.append(item)
            bare: Item = (
                draft.body | {"condition": None} | ({"box": {}} if "box" in draft.body else {})
            )
            item = item | {"body": bare, "alerts": [], "unmapped": _HALF_DONE, "digest": ""}
        items += [item] if item["digest"] or own in to_come else []
        to_come.discard(own)
    return items + later


def prepare(actor: User, order: ImportOptions) -> dict[str, Any]:
    """Returns the task's arguments. A large file takes seconds, so call this outside any transaction."""
    team = access.chosen_team(actor, order.team)
    plan = plans.make(order, team)
    if plan.reading.lacks_a_zone:
        raise Invalid("The file names no time zone. Say which one its times are in.", "timezone")
    if not (plan.steps or plan.reading.calendars or plan.reading.variables):
        raise Invalid("There is nothing in this file that Rota can import.", "text")
    if not order.confirm:
        raise Invalid(
            "As before, these jobs have no time limit unless the file gives one. Confirm that.",
            "confirm",
        )
    return {
        "team": team.id,
        "title": order.source or "pasted text",
        "source": plan.source,
        "jobs": len(plan.steps),
        "items": _items(plan),
        "findings": list(map(asdict, plan.reading.findings)),
    }


@transaction()
def start(actor: User, args: dict[str, Any], now: datetime, **more: Any) -> Task:
    title, jobs = args["title"], plural(args["jobs"], "job")
    task = submit(actor, TASK, f"Import of {title}", args, now, total=len(args["items"]), **more)
    task.link = f"/import/{task.id}"
    audit.record(actor, "import.started", title, now, jobs, team_id=args["team"])
    return task


def work(progress: Progress) -> str:
    task, args = progress.task, progress.task.args
    actor, team, batch = task.owner, db.session.get_one(Team, args["team"]), task.id

    def one(item: Item) -> None:
        try:
            if "body" in item:
                _import_job(actor, team, item, args["source"], batch, utcnow())
            else:
                _import_non_job(actor, team, item, utcnow())
        except Refusal as refusal:
            name = item["body"]["name"] if "body" in item else next(iter(item.values()))
            raise Refusal(f"Line {item.get('line', 0)}: {name}: {refusal.message}") from None

    refused = progress.each(args["items"], one)
    count = db.session.execute(sa.select(sa.func.count()).where(Job.batch == batch)).scalar_one()
    refused_too = f", and {len(refused):,} more could not be made" if refused else ""
    return f"Rota has {plural(count, 'job')} of this file{refused_too}. New ones are paused."


def _import_non_job(actor: User, team: Team, item: Item, now: datetime) -> None:
    if name := item.get("calendar"):
        calendar = db.session.get(Calendar, name)
        if calendar is None:
            calendars.create(
                actor,
                parse(
                    calendars.NewCalendar, {"name": name, "team": team.name, "dates": item["dates"]}
                ),
                now,
            )
        elif calendar.dates != item["dates"]:
            if calendar.team_id != team.id:
                raise Invalid(
                    "Someone else keeps a calendar of this name, with other days. That one is used."
                )
            calendars.change(
                actor,
                calendar,
                calendars.Contents(dates=item["dates"], holidays=calendar.holidays),
                now,
            )
    elif name := item.get("variable"):
        # A value that has been set since is newer than the file's.
        if db.session.get(Global, (team.id, name)) is None:
            set_values.put(
                actor,
                team,
                parse(set_values.NewGlobal, {"name": name, "value": item["value"]}),
                now,
            )
    elif not references.find(item["placeholder"], team):
        editing.create(
            actor,
            team,
            parse(JobBody, {"name": item["placeholder"], "placeholder": True}),
            now,
            source="placeholder",
        )


def _import_job(
    actor: User, team: Team, item: Item, source: str, batch: int, now: datetime
) -> None:
    body, job = parse(JobBody, item["body"]), references.find(item["body"]["name"], team)
    state: editing.InitialState = {
        "source": source,
        "imported_as": item["digest"],
        "batch": batch,
        "unmapped": item["unmapped"],
    }
    if job is None:
        state |= {
            "state": JobState.PAUSED,
            "paused_by": actor.email,
            "pause_reason": "Imported.",
            "mode": item["mode"] and Mode(item["mode"]),
        }
        job = editing.create(actor, team, body, now, True, **state)
    elif job.imported_as == item["digest"]:
        job.batch = batch
        return
    else:
        if job.source == "placeholder" or item["unmapped"]:
            lifecycle.pause(actor, job, lifecycle.Pause(reason="Imported."), now)
        for name, value in state.items():
            setattr(job, name, value)
        editing.edit(actor, job, body.model_dump(), now, confirm=True, verb="imported")
        for old in db.session.scalars(
            sa.select(Rule).filter_by(job_id=job.id, imported=True)
        ).all():
            rules.remove(actor, old, now)
    if job.version != job.live_version:
        db.session.execute(
            sa.update(Approval).filter_by(job_id=job.id, version=job.version).values(batch=batch)
        )
    for alert in item["alerts"]:
        # A local user's name, or no address at all, reaches whoever imports it.
        target = alert["target"] if "." in alert["target"].partition("@")[2] else actor.email
        given = parse(rules.NewRule, alert | {"job_id": job.id, "target": target})
        rules.add(actor, given, now).imported = True


def without_history(batch: int) -> Sequence[Job]:
    """Returns the jobs that this import's conditions name, and that have no result for them to see yet."""
    waiter = aliased(Job)
    named = (
        sa.select(Dependency.upstream_id)
        .join(waiter, waiter.id == Dependency.job_id)
        .where(waiter.batch == batch, Dependency.follows)
    )
    # A box's start resets its members, so for each other they need none.
    named = named.where(
        Dependency.upstream_id == Job.id,
        waiter.box_id.is_(None) | Job.box_id.is_distinct_from(waiter.box_id),
    )
    found = sa.select(Job).where(
        named.exists(), JobStatus.result.is_(None), Job.state != JobState.DELETED
    )
    return db.session.scalars(
        found.options(joinedload(Job.team)).order_by(Job.name_key).limit(500)
    ).all()
