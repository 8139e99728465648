"""Writes versions that have been checked, and puts them into effect.

Each function takes any number of one team's jobs, and issues as many statements for 10,000 as for
one. A form and an import both come here.
"""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypedDict

import sqlalchemy as sa

from portal.accounts import audit
from portal.accounts.models import Team, User
from portal.db import behind_the_session, db, insert_all, update_all
from portal.scheduler.actions import replanning
from portal.scheduler.jobs import approvals, job_names, references, versions
from portal.scheduler.jobs.approvals import Requirement
from portal.scheduler.jobs.models import (
    Dependency,
    DependencyKind,
    Incomplete,
    Job,
    JobState,
    Mode,
    Tag,
    Version,
)
from portal.scheduler.jobs.spec import JobSpec
from portal.scheduler.runs.job_status import JobStatus, statuses_of
from portal.scheduler.runs.resources import dispatch
from portal.scheduler.workflow import dependants


class InitialState(TypedDict):
    state: JobState
    paused_by: str | None
    pause_reason: str | None
    mode: Mode | None
    unmapped: str | None
    incomplete: Incomplete | None


ACTIVE = InitialState(
    state=JobState.ACTIVE,
    paused_by=None,
    pause_reason=None,
    mode=None,
    unmapped=None,
    incomplete=None,
)


@dataclass
class NewVersion:
    job_id: uuid.UUID
    spec: JobSpec
    body: dict[str, Any]  # as it is stored
    required: Requirement | None = None  # the approval that it waits for
    can_go_live: bool = True  # false while it names a calendar that is still to come
    author_id: int | None = None  # if it only repeats a version that someone else wrote
    detail: str = ""  # for the audit trail
    initial: InitialState = field(default_factory=ACTIVE.copy)  # if its job is new

    @property
    def goes_live(self) -> bool:
        return self.can_go_live and not self.required


def create_all(
    actor: User, team: Team, new: Sequence[NewVersion], now: datetime, batch: int | None = None
) -> None:
    """`batch` is the import whose approval covers them."""
    if not new:
        return
    job_names.require_free(team, {it.job_id: it.spec.name for it in new})
    rows = {it.job_id: _job_row(actor, team, it, now) for it in new}
    insert_all(Job, list(rows.values()))
    first = {"number": 1, "author_id": actor.id, "created_at": now}
    insert_all(Version, [{"job_id": it.job_id, "body": it.body, **first} for it in new])
    insert_all(Tag, [{"job_id": it.job_id, "tag": tag} for it in new for tag in {*it.spec.tags}])
    live = [it for it in new if it.goes_live]
    insert_all(Dependency, [row for it in live for row in references.rows_of(it.job_id, it.spec)])
    asked = [(it.job_id, 1, actor.id, it.required) for it in new if it.required]
    approvals.ask_for_versions(actor, team.id, asked, now, batch)
    replanning.begin([(it.job_id, it.spec, rows[it.job_id]) for it in live], now, _note(1))
    subjects = [(it.job_id, f"{team.name}/{it.spec.name}", it.detail) for it in new]
    audit.record_for_jobs(actor, "job.created", team.id, subjects, now)


def _job_row(actor: User, team: Team, new: NewVersion, now: datetime) -> dict[str, Any]:
    live = new.spec if new.goes_live else None
    return {
        "id": new.job_id,
        "team_id": team.id,
        "owner_id": actor.id,
        "name": new.spec.name,
        "name_key": new.spec.name.casefold(),
        "created_at": now,
        "version": 1,
        "live_version": live and 1,
        "anchor_at": now,
        **new.initial,
        "not_yet_resumed": new.initial["state"] is JobState.PAUSED,
        **references.copied_columns(live),
        **replanning.cursor(live, new.initial["state"], now, now),
    }


def edit_all(
    actor: User,
    team: Team,
    edits: Sequence[NewVersion],
    verb: str,
    now: datetime,
    batch: int | None = None,
) -> dict[uuid.UUID, int]:
    """The jobs must be locked. Each gets a new current version, whose number this returns."""
    if not edits:
        return {}
    ids, team_name = [it.job_id for it in edits], team.name
    with behind_the_session():
        approvals.supersede_versions(ids, now)
        numbers = {job_id: newest + 1 for job_id, newest in versions.newest_numbers(ids).items()}
        authors = {it.job_id: it.author_id or actor.id for it in edits}
        insert_all(
            Version,
            [
                {
                    "job_id": it.job_id,
                    "number": numbers[it.job_id],
                    "body": it.body,
                    "author_id": authors[it.job_id],
                    "created_at": now,
                }
                for it in edits
            ],
        )
        update_all(
            Job, {it.job_id: _current(numbers[it.job_id]) for it in edits if not it.goes_live}
        )
        asked = [
            (it.job_id, numbers[it.job_id], authors[it.job_id], it.required)
            for it in edits
            if it.required
        ]
        approvals.ask_for_versions(actor, team.id, asked, now, batch)
        live = {it.job_id: it.spec for it in edits if it.goes_live}
        # A job that has never been live is listed by the version that people see.
        never_live = set(
            db.session.scalars(sa.select(Job.id).where(Job.id.in_(ids), Job.live_version.is_(None)))
        )
        versions.copy_labels(
            team, live | {it.job_id: it.spec for it in edits if it.job_id in never_live}
        )
        subjects = [
            (it.job_id, f"{team_name}/{it.spec.name}", f"version {numbers[it.job_id]}: {it.detail}")
            for it in edits
        ]
        audit.record_for_jobs(actor, f"job.{verb}", team.id, subjects, now)
    if live:
        _make_live(team, live, numbers, now)
    return numbers


def make_live(job: Job, version: Version, now: datetime) -> None:
    """Puts into effect a version that has waited for approval."""
    specs = {job.id: version.spec}
    versions.copy_labels(job.team, specs)
    _make_live(job.team, specs, {job.id: version.number}, now)


def _current(number: int) -> dict[str, Any]:
    return {"version": number, "rejected": False}


def _note(number: int) -> str:
    return f"Version {number} took effect."


def _make_live(
    team: Team, specs: Mapping[uuid.UUID, JobSpec], numbers: Mapping[uuid.UUID, int], now: datetime
) -> None:
    notes = {job_id: _note(numbers[job_id]) for job_id in specs}
    with replanning.changing_all(notes, now, new_specs=specs):
        columns = (Job.id, Job.live_version, Job.pool, JobStatus.anchor_at, JobStatus.result_at)
        before = db.session.execute(sa.select(*columns).where(Job.id.in_(specs))).all()
        restarted = _with_other_intervals(specs)
        rows = {
            old.id: {
                **_current(numbers[old.id]),
                "live_version": numbers[old.id],
                "anchor_at": now if old.id in restarted or not old.live_version else old.anchor_at,
                **references.copied_columns(specs[old.id]),
            }
            for old in before
        }
        update_all(Job, rows)
        added = references.register(specs)
        _ignore_earlier_results({old.id: old.result_at for old in before if old.result_at}, added)
        insert_all(Dependency, added)
        dependants.forget_pending([job_id for job_id, spec in specs.items() if not spec.condition])
        if any(old.pool and old.pool != rows[old.id]["pool"] for old in before):
            dispatch.note_change([team.id], now)  # an old pool may have been passed over


def _ignore_earlier_results(ran_at: dict[uuid.UUID, datetime], added: list[dict[str, Any]]) -> None:
    """When a job gains a dependency, a result from before the job last ran must not start it."""
    gained = [row for row in added if row["use"] is DependencyKind.JOB and row["job_id"] in ran_at]
    others = statuses_of({row["upstream_id"] for row in gained}) if gained else {}
    for row in gained:
        other = others.get(row["upstream_id"])  # it may be one that is created along with this edit
        if other and other.result_at and other.result_at <= ran_at[row["job_id"]]:
            row["seen"] = other.results


def _with_other_intervals(specs: Mapping[uuid.UUID, JobSpec]) -> set[uuid.UUID]:
    """Returns the jobs whose interval changes. Only those count their slots afresh from now."""
    new = {
        job_id: (schedule.every, schedule.delay)
        for job_id, spec in specs.items()
        if (schedule := spec.schedule) and (schedule.every or schedule.delay)
    }
    old = {
        key: (it.get("every"), it.get("delay"))
        for key, it in versions.live_field("schedule", new).items()
        if it
    }
    return {job_id for job_id, interval in new.items() if interval != old.get(job_id)}
