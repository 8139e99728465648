"""Writes versions that have been checked, and puts them into effect.

Each function takes any number of one team's jobs, and issues as many statements for 10,000 as for
one. A form and an import both come here.
"""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypedDict

from portal.accounts import audit
from portal.accounts.models import Team, User
from portal.db import insert_all
from portal.scheduler.actions import replanning
from portal.scheduler.jobs import approvals, job_names, references, versions
from portal.scheduler.jobs.approvals import Requirement
from portal.scheduler.jobs.models import (
    Dependency,
    DependencyKind,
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
    incomplete: str | None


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
    insert_all(Job, [_job_row(actor, team, it, now) for it in new])
    first = {"number": 1, "author_id": actor.id, "created_at": now}
    insert_all(Version, [{"job_id": it.job_id, "body": it.body, **first} for it in new])
    insert_all(Tag, [{"job_id": it.job_id, "tag": tag} for it in new for tag in {*it.spec.tags}])
    live = [it for it in new if it.goes_live]
    insert_all(Dependency, [row for it in live for row in references.rows_of(it.job_id, it.spec)])
    asked = [(it.job_id, 1, it.required) for it in new if it.required]
    approvals.ask_for_versions(actor, team.id, asked, now, batch)
    replanning.begin([(it.job_id, it.spec, it.initial["state"]) for it in live], now, _note(1))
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
    edits: Sequence[tuple[Job, NewVersion]],
    verb: str,
    now: datetime,
    batch: int | None = None,
) -> None:
    """The jobs must be locked. Each one's new version becomes its current one."""
    if not edits:
        return
    approvals.supersede_versions([job.id for job, _ in edits], now)
    added = versions.add_all(actor, [(job, new.body, new.spec) for job, new in edits], now)
    asked = [(job.id, job.version, new.required) for job, new in edits if new.required]
    approvals.ask_for_versions(actor, team.id, asked, now, batch)
    # A job that has never been live is listed by the version that people see.
    labelled = {job: new.spec for job, new in edits if new.goes_live or not job.is_live}
    versions.copy_labels(team, labelled)
    _make_live([(job, added[job.id]) for job, new in edits if new.goes_live], now)
    subjects = [(job.id, job.full_name, f"version {job.version}: {it.detail}") for job, it in edits]
    audit.record_for_jobs(actor, f"job.{verb}", team.id, subjects, now)


def make_live(job: Job, version: Version, now: datetime) -> None:
    """For a version that has waited for approval."""
    versions.copy_labels(job.team, {job: version.spec})
    _make_live([(job, version)], now)


def _note(number: int | None) -> str:
    return f"Version {number} took effect."


def _make_live(chosen: Sequence[tuple[Job, Version]], now: datetime) -> None:
    jobs = [job for job, _ in chosen]
    with replanning.changing_all(jobs, now, lambda job: _note(job.live_version)) as statuses:
        unconditional, moved = [], set()
        for job, version in chosen:
            before, spec = job.live.spec if job.live else None, version.spec
            if before is None or _interval(before) != _interval(spec):
                statuses[job.id].anchor_at = now
            if before and before.condition and not spec.condition:
                unconditional.append(job.id)
            if before and before.pool != spec.pool:
                moved.add(job.team_id)
            versions.set_live(job, version)
        _ignore_earlier_results(statuses, references.register(jobs))
        dependants.forget_pending(unconditional)
        if moved:
            dispatch.note_change(list(moved), now)  # an old pool may have been passed over


def _ignore_earlier_results(statuses: dict[uuid.UUID, JobStatus], added: list[Dependency]) -> None:
    """When a job gains a dependency, a result from before the job last ran must not start it."""
    gained = [
        (it, it.upstream_id, ran_at)
        for it in added
        if it.upstream_id and it.use is DependencyKind.JOB
        if (ran_at := statuses[it.job_id].result_at)
    ]
    others = statuses_of({upstream_id for _, upstream_id, _ in gained}) if gained else {}
    for dependency, upstream_id, ran_at in gained:
        other = others.get(upstream_id)  # it may be one that is created along with this edit
        if other and other.result_at and other.result_at <= ran_at:
            dependency.seen = other.results


def _interval(spec: JobSpec) -> tuple[int | None, int | None] | None:
    """An edit that leaves this the same keeps an interval's slots where they were."""
    return (spec.schedule.every, spec.schedule.delay) if spec.schedule else None
