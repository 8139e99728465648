"""Imports crontabs and JIL, as a task. The jobs arrive paused, so nothing runs in both systems."""

from collections import Counter
from dataclasses import asdict
from datetime import datetime
from typing import Annotated, Any

from pydantic import Field

from portal.accounts import access, audit
from portal.accounts.models import Team, User
from portal.clock import utcnow
from portal.db import db, insert_all, transaction
from portal.errors import Invalid, Refusal
from portal.fields import Input, Line, Slug, parse
from portal.importers import carrying_out, loading
from portal.importers.carrying_out import PreparedPlan
from portal.importers.drafts import Reading
from portal.importers.models import ImportedJob
from portal.importers.planner import planning
from portal.importers.planner.plan import Action, Plan
from portal.importers.planner.state import Request, TeamState
from portal.importers.reading import MAX_FILES, MAX_SIZE, File, read_import
from portal.runtime.garbage import collection_paused
from portal.tasks.models import Task, submit
from portal.tasks.runner import Progress
from portal.timetable.schedule import Zone
from portal.timetable.words import plural

TASK = "import"
_PREVIEW_AGAIN = "The files or Rota have changed since the preview. Look at the new one."


class ImportOptions(Input):
    text: Annotated[str, Field(max_length=MAX_SIZE)] = ""
    source: Annotated[Line, Field(max_length=200)] = Field(
        "", description="The name of `text`. A crontab is known by its name and its pool."
    )
    files: list[File] = Field([], max_length=MAX_FILES, description="To import several together.")
    team: Slug | None = None
    timezone: Zone | None = None
    system: bool | None = None
    pool: Slug | None = Field(
        None, description="For a crontab, and for machines that `machines` lacks."
    )
    machines: dict[Line, Slug] = Field({}, description="A pool for each machine.")
    owners: list[Line] = Field(
        [], description="Owners whose jobs may run as the team's account in their pool."
    )
    overwrite: bool = Field(False, description="Replace what has been edited in Rota.")
    confirm: bool = False
    fingerprint: Annotated[Line, Field(max_length=64)] | None = Field(
        None, description="A preview's fingerprint. The import is refused if its plan differs."
    )

    @property
    def all_files(self) -> list[File]:
        return [File(name=self.source, text=self.text)] * bool(self.text) + self.files

    @property
    def title(self) -> str:
        first, *others = [file.name or "pasted text" for file in self.all_files] or ["nothing"]
        return f"{first} and {plural(len(others), 'other file')}" if others else first

    def request(self, actor: User | None, now: datetime) -> Request:
        return Request(
            now,
            actor.email if actor else "nobody@example.com",
            is_admin=actor.is_admin if actor else True,
            overwrite=self.overwrite,
            pool=self.pool,
            machines=self.machines,
            owners=frozenset(self.owners),
        )


def read(options: ImportOptions, team: Team | None, now: datetime) -> Reading:
    reading = Reading(now.date(), options.timezone, loading.known_calendars(team) if team else {})
    return read_import(options.all_files, reading, options.system)


@collection_paused()
def preview(actor: User, options: ImportOptions, now: datetime) -> Plan:
    team = access.chosen_team(actor, options.team)
    return carrying_out.preview(team, read(options, team, now), options.request(actor, now))


@collection_paused()
def preview_alone(options: ImportOptions, now: datetime) -> Plan:
    """Returns the plan for a team that has nothing yet, which needs no database."""
    team = TeamState(name=options.team or "", grants=None)
    return planning.make(read(options, None, now), team, options.request(None, now))


@collection_paused()
def check(actor: User, options: ImportOptions, now: datetime) -> tuple[Team, Reading]:
    """A large file takes seconds, so call this outside any transaction."""
    team = access.chosen_team(actor, options.team)
    reading = read(options, team, now)
    if reading.lacks_a_zone:
        raise Invalid("The file names no time zone. Say which one its times are in.", "timezone")
    if reading.is_empty:
        why = next((it.message for it in reading.refusals), "")
        raise Invalid(f"There is nothing here that Rota can import. {why}".strip(), "text")
    if not options.confirm:
        raise Invalid(
            "As before, these jobs have no time limit unless the file gives one. Confirm that.",
            "confirm",
        )
    if options.fingerprint:
        plan = carrying_out.preview(team, reading, options.request(actor, now))
        carrying_out.require_fingerprint(plan, options.fingerprint, _PREVIEW_AGAIN)
    return team, reading


@transaction()
def start(
    actor: User, team: Team, options: ImportOptions, now: datetime, at: datetime | None = None
) -> Task:
    """The task keeps the files until it has done its work, and from then on only the findings."""
    args = {"team": team.id, "options": options.model_dump(), "findings": []}
    task = submit(actor, TASK, f"Import of {options.title}", args, now, next_try_at=at)
    task.link = f"/import/{task.id}"
    audit.record(actor, "import.started", options.title, now, team_id=team.id)
    return task


def work(progress: Progress) -> str:
    args = progress.task.args
    if "options" in args:
        run(progress)
    elif "outcome" not in args:
        raise Refusal("Rota was upgraded before this import was done. Import the file again.")
    return str(progress.task.args["outcome"])


@collection_paused()
def run(progress: Progress, reading: Reading | None = None) -> Plan:
    task, now = progress.task, utcnow()
    actor, team = task.owner, db.session.get_one(Team, task.args["team"])
    options = parse(ImportOptions, task.args["options"])

    def write(prepared: PreparedPlan) -> Plan:
        plan = prepared.plan
        carrying_out.require_fingerprint(plan, options.fingerprint, _PREVIEW_AGAIN)
        if plan.refusals and not plan.steps:
            raise Invalid(f"Nothing could be imported. {plan.refusals[0].message}")
        result = _result(plan)
        by_the_planner = set(plan.refusals) - set(plan.reading.findings)
        with progress.step():
            prepared.lock()
            prepared.writer.write(utcnow(), batch=task.id)
            insert_all(ImportedJob, [{"task_id": task.id, "job_id": it.job_id} for it in plan.jobs])
            task.arguments.args = result
            task.refusals = [
                f"{it.place}: {it.message}" for it in plan.refusals if it in by_the_planner
            ]
        return plan

    reading = reading or read(options, team, now)
    return carrying_out.carry_out(actor, team, reading, options.request(actor, now), write)


def _result(plan: Plan) -> dict[str, Any]:
    jobs = Counter(step.action for step in plan.jobs if not step.is_stand_in)
    words = {Action.CREATE: "new and paused", Action.UPDATE: "changed", Action.KEEP: "as before"}
    counts = ", ".join(f"{jobs[action]:,} {said}" for action, said in words.items() if jobs[action])
    outcome = f"The team {plan.team.name} has {plural(jobs.total(), 'job')} of this import"
    outcome += f": {counts}." if counts else "."
    others = Counter(step.kind for step in plan.value_steps if step.action is not Action.KEEP)
    if others:
        outcome += f" It set {', '.join(plural(count, kind) for kind, count in others.items())}."
    if plan.refusals:
        outcome += f" {plural(len(plan.refusals), 'refusal')} left something out."
    if plan.approval:
        outcome += " It waits for approval."
    return {
        "team": plan.team.id,
        "findings": list(map(asdict, plan.findings)),
        "outcome": outcome,
        "held_back": sorted(map(str, plan.held_back)),
    }
