"""Compares a file's drafts with a team's jobs, to decide which job each is and where it runs."""

import hashlib
import json
import re
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import sqlalchemy as sa
from pydantic import Field
from sqlalchemy.orm import joinedload

from portal.accounts.models import Team
from portal.db import db
from portal.fields import Input, Line, Slug
from portal.importers.drafts import JobDraft as Draft
from portal.importers.drafts import Reading
from portal.importers.reading import MAX_SIZE
from portal.importers.reading import read_import as read
from portal.scheduler.jobs import conditions
from portal.scheduler.jobs.models import Job, JobState
from portal.scheduler.jobs.team_values import Global
from portal.timetable.schedule import Zone

# The pool of a job that nobody has placed. No worker is meant to serve it.
UNMAPPED = "unmapped"


class ImportOptions(Input):
    text: Annotated[str, Field(max_length=MAX_SIZE)]
    source: Annotated[Line, Field(max_length=200)] = Field(
        "", description="The file's name. A crontab with the same name and pool replaces the last."
    )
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
    confirm: bool = False


@dataclass
class PlannedJob:
    draft: Draft
    job_id: uuid.UUID | None = None
    unmapped: str | None = None
    digest: str = ""
    action: Literal["new", "changed", "unchanged"] = "new"


@dataclass
class Plan:
    reading: Reading
    source: str
    steps: list[PlannedJob]  # each after those that it names, as far as that can be
    placeholders: list[str]


def named_by(draft: Draft) -> Iterator[str]:
    for text in filter(None, (draft.body.get("condition"), *draft.body.get("box", {}).values())):
        yield from (
            term.name for term in conditions.terms(conditions.parse(text)) if term.kind != "v"
        )


def _place(step: PlannedJob, order: ImportOptions, team: Team) -> None:
    draft = step.draft
    if not draft.needs_a_machine:
        step.draft.body["pool"] = order.pool or next(iter(order.machines.values()), "default")
        return
    chosen = order.machines.get(draft.machine) or order.pool
    grant = team.grant_for(chosen or draft.machine.lower())
    if grant is None and chosen:
        step.unmapped = f"the team has no grant to run commands in the pool {chosen}."
    elif grant is None:
        step.unmapped = f"{draft.machine or 'its machine'} is not mapped to a pool in which the team may run commands."
    elif draft.owner and draft.owner not in (grant.account, *order.owners):
        step.unmapped = f"its owner, {draft.owner}, is not mapped to the team's account in the pool {grant.pool}."
    draft.body["pool"] = UNMAPPED if step.unmapped or not grant else grant.pool


def make(order: ImportOptions, team: Team) -> Plan:
    reading = read(order.text, order.timezone, order.system)
    source = "jil" if reading.kind == "jil" else f"{order.source} {order.pool or UNMAPPED}"
    live = (
        sa.select(Job)
        .where(Job.team_id == team.id, Job.state != JobState.DELETED)
        .options(joinedload(Job.current))
    )
    existing = {job.name_key: job for job in db.session.scalars(live)}
    steps = [PlannedJob(draft) for draft in reading.drafts]
    for step in steps:
        _place(step, order, team)
    if reading.kind == "crontab":
        ours = [
            job for job in existing.values() if job.source in (source, f"{order.source} {UNMAPPED}")
        ]
        _match_lines(steps, ours, set(existing), reading, order.source not in ("", "crontab"))
    kept = []
    for step in steps:
        draft, job = step.draft, existing.get(step.draft.name.casefold())
        said = [draft.body, draft.alerts, draft.mode, step.unmapped]
        step.digest = hashlib.sha256(json.dumps(said, sort_keys=True).encode()).hexdigest()[:32]
        if job and job.source is None:
            reading.refuse(
                draft.line, f"The team already has a job {job.name}, which no import made."
            )
            continue
        if job and source == "jil" and job.source not in ("jil", "placeholder"):
            reading.refuse(draft.line, f"The team already has a job {job.name}, from a crontab.")
            continue
        if job and step.unmapped and not job.unmapped and job.source != "placeholder":
            # It may be running, and a forgotten option must not stop it.
            reading.refuse(draft.line, f"{job.name} is left as it is, as {step.unmapped}")
            continue
        if job:
            step.job_id, step.action = (
                job.id,
                "unchanged" if job.imported_as == step.digest else "changed",
            )
        kept.append(step)
    for name, value in reading.variables.items():
        if (known := db.session.get(Global, (team.id, name))) and known.value != value:
            reading.approximate(0, f"The global {name} has another value in Rota, which is kept.")
    placeholders = _outside_jobs(kept, set(existing), team, reading)
    reading.findings.sort(key=lambda finding: finding.line)
    return Plan(reading, source, _in_order(kept), placeholders)


def _match_lines(
    steps: list[PlannedJob], ours: list[Job], taken: set[str], reading: Reading, named: bool
) -> None:
    """A crontab's lines have no names, so each is matched to the most similar job of the last import."""

    def program(name: str) -> str:
        return re.sub(r" \([0-9]+\)$", "", name)

    likenesses: list[Callable[[dict[str, Any]], object]] = [
        lambda body: (body["command"], (body["schedule"] or {}).get("cron")),
        lambda body: body["command"],
        lambda body: program(body["name"]),
    ]
    for likeness in likenesses:
        candidates = defaultdict(list)
        for job in reversed(ours):
            candidates[str(likeness(job.current.body))].append(job)
        for step in steps:
            if not step.job_id and (alike := candidates[str(likeness(step.draft.body))]):
                job = alike.pop()
                step.job_id, step.draft.body["name"] = job.id, job.name
        ours = [job for each in candidates.values() for job in each]
        if not named and not any(step.job_id for step in steps):
            ours = []  # with neither a name nor a line in common, it is another crontab
    for job in ours:
        reading.approximate(
            0,
            f"{job.name} came from this file, which no longer has it. "
            f"It is still {job.state.replace('_', ' ')}: delete it if it should not run.",
        )
    counts: dict[str, int] = defaultdict(lambda: 1)
    for step in (step for step in steps if not step.job_id):
        name = base = program(step.draft.name)
        while name.casefold() in taken:
            counts[base] += 1
            name = f"{base} ({counts[base]})"
        taken.add(name.casefold())
        step.draft.body["name"] = name


def _outside_jobs(
    steps: list[PlannedJob], own: set[str], team: Team, reading: Reading
) -> list[str]:
    """AutoSys's names are company-wide, so a name may mean a job that another team has imported."""
    here = own | {step.draft.name.casefold() for step in steps}
    theirs = sa.select(Job).where(
        Job.source.in_(["jil", "placeholder"]),
        Job.team_id != team.id,
        Job.state != JobState.DELETED,
    )
    elsewhere: dict[tuple[str | None, str], list[Job]] = defaultdict(list)
    for job in (
        db.session.scalars(theirs.options(joinedload(Job.team))) if reading.kind == "jil" else ()
    ):
        elsewhere[job.source, job.name_key].append(job)
    placeholders: dict[str, str] = {}

    def moved(term: conditions.Term) -> conditions.Term:
        key = term.name.casefold()
        if term.kind == "v" or key in here:
            return term
        if len(elsewhere["jil", key]) == 1:
            return replace(term, name=elsewhere["jil", key][0].full_name)
        if key not in placeholders:
            placeholders[key] = term.name
            reading.approximate(
                draft.line,
                f"{term.name} is not in Rota, so it becomes a placeholder, whose status the API sets.",
            )
        return term

    for draft in (step.draft for step in steps):
        for holder, key in (
            (draft.body, "condition"),
            *((draft.body["box"], end) for end in draft.body.get("box", ())),
        ):
            if holder.get(key):
                holder[key] = str(conditions.rewritten(conditions.parse(holder[key]), moved))
        for job in elsewhere["placeholder", draft.name.casefold()]:
            reading.approximate(
                draft.line,
                f"The team {job.team.name} has a placeholder for this job. Once this is "
                f"resumed, their conditions should name {team.name}/{draft.name}.",
            )
    return list(placeholders.values())


def _in_order(steps: list[PlannedJob]) -> list[PlannedJob]:
    by_name = {step.draft.name.casefold(): step for step in steps}

    def needs(step: PlannedJob) -> Iterator[PlannedJob]:
        # Not a box's own conditions for its end, as its members must come after it.
        plain = Draft(0, {"condition": step.draft.body.get("condition")})
        names = (step.draft.body.get("in_box", ""), *named_by(plain))
        return (by_name[name.casefold()] for name in names if name.casefold() in by_name)

    ordered: list[PlannedJob] = []
    seen: set[int] = set()
    for root in sorted(steps, key=lambda step: "box" not in step.draft.body):
        stack = [(root, needs(root))] if id(root) not in seen else []
        seen.add(id(root))
        while stack:
            if (
                first := next((each for each in stack[-1][1] if id(each) not in seen), None)
            ) is None:
                ordered.append(stack.pop()[0])
            else:
                seen.add(id(first))
                stack.append((first, needs(first)))
    return ordered
