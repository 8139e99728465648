"""Creating and editing jobs, and putting a version into effect."""

from datetime import datetime
from typing import Any, TypedDict, Unpack

from portal.accounts import access
from portal.accounts.models import Team, User
from portal.db import db, transaction
from portal.errors import Conflict, Invalid
from portal.fields import parse
from portal.scheduler.actions import replanning
from portal.scheduler.jobs import approvals, references, resources, versions
from portal.scheduler.jobs.body import JobBody
from portal.scheduler.jobs.job_access import authorize_and_lock, record_audit
from portal.scheduler.jobs.job_names import take_name
from portal.scheduler.jobs.models import Dependency, DependencyKind, Job, JobState, Mode, Version
from portal.scheduler.jobs.spec import JobSpec
from portal.scheduler.runs.job_status import JobStatus, statuses_of
from portal.scheduler.runs.resources import dispatch
from portal.scheduler.workflow import dependants


class InitialState(TypedDict, total=False):
    """The columns of a job that an import sets as it creates the job."""

    state: JobState
    paused_by: str
    pause_reason: str
    mode: Mode | None
    source: str
    imported_as: str
    batch: int
    unmapped: str | None


class Stale(Conflict):
    """Someone else saved a version since this edit began."""


@transaction()
def create(
    actor: User,
    team: Team,
    body: JobBody,
    now: datetime,
    confirm: bool = False,
    **state: Unpack[InitialState],
) -> Job:
    access.require_team(actor, team.id)
    job = Job(team=team, owner_id=actor.id, created_at=now, version=0, **state)
    job.tags = []  # so that they are not loaded from the database
    take_name(job, body.name)
    db.session.add(job)
    db.session.flush()
    _add_version(actor, job, body, now, confirm)
    record_audit(actor, "created", job, now)
    return job


@transaction()
def edit(
    actor: User,
    job: Job,
    changes: dict[str, Any],
    now: datetime,
    *,
    based_on: int | None = None,
    confirm: bool = False,
    verb: str = "edited",
) -> bool:
    """Each field in `changes` is replaced whole. Returns whether that made a new version.

    An edit that changes nothing makes none, except that saving a rejected version asks again.
    """
    authorize_and_lock(actor, job)
    if job.state is JobState.DELETED:
        raise Conflict("This job is deleted. Undelete it first.")
    old = job.current
    if based_on is not None and based_on != old.number:
        raise Stale(f"{old.author.name} saved version {old.number} since you began on {based_on}.")
    old_body = versions.readable(job, old)
    body = parse(JobBody, old_body.changed(changes))
    before, after = old_body.model_dump(), body.model_dump()
    changed = [field for field in after if after[field] != before[field]]
    if not (changed or job.rejected):
        return False
    if "pool" in changed and verb != "imported":
        job.unmapped = None  # a person has now said where it runs
    _add_version(actor, job, body, now, confirm)
    record_audit(
        actor, verb, job, now, f"version {job.version}: {', '.join(changed) or 'asked again'}"
    )
    return True


@transaction()
def revert(actor: User, job: Job, number: int, now: datetime, confirm: bool = False) -> bool:
    body = versions.readable(job, versions.version_of(job, number)).model_dump()
    return edit(actor, job, body, now, confirm=confirm, verb="reverted")


def _add_version(actor: User, job: Job, body: JobBody, now: datetime, confirm: bool) -> None:
    schedules = {"schedule": body.schedule, "deadline": body.deadline}
    body = body.model_copy(update={name: it.pinned(now) for name, it in schedules.items() if it})
    before = job.current if job.version else None
    body = references.with_ids(body, job, before and before.parsed_body)
    spec = body.spec()
    versions.check(job, spec, before and before.spec, now)
    risks = approvals.concerns(spec, now)
    missing = resources.check(job, spec, before and before.spec)
    if (risks or missing) and not confirm:
        warnings = [*risks, *(resources.describe_missing(job.team, name) for name in missing)]
        then = " An admin must then approve it." if risks and not actor.is_admin else ""
        raise Invalid(f"{' '.join(warnings)} Confirm that you mean this.{then}", "confirm")
    resources.create_missing(actor, job.team_id, missing, now)
    if before:
        approvals.supersede(now, team_id=job.team_id, job_id=job.id, run_id=None)
    version = versions.add(actor, job, body, now)
    if required := approvals.requirement(actor, job.team, risks):
        approvals.ask(
            actor, required, now, team_id=job.team_id, job_id=job.id, version=version.number
        )
        if job.live_version is None:
            versions.copy_labels(job, spec)
    else:
        _make_live(job, version, now)


def approve(job: Job, version: Version, now: datetime) -> None:
    """The version is checked again, since its only time may have passed, or its secret gone."""
    versions.check(job, version.spec, job.live and job.live.spec, now)
    resources.check(job, version.spec, job.live and job.live.spec)
    _make_live(job, version, now)


def _make_live(job: Job, version: Version, now: datetime) -> None:
    with replanning.changing(job, now, f"Version {version.number} took effect.") as status:
        live = job.live if job.live_version else None
        if live is None or _interval(live.spec) != _interval(version.spec):
            status.anchor_at = now
        with db.session.no_autoflush:  # so that the job's row is written once, not three times
            job.live_version = version.number
            db.session.expire(job, ["live"])
            versions.copy_labels(job, version.spec)
            added = references.register(job, version.spec)
            _ignore_earlier_results(status, added)
        if live and live.spec.condition and not version.spec.condition:
            dependants.forget_pending(job.id)
        if live and live.spec.pool != version.spec.pool:
            dispatch.note_change([job.team_id], now)  # its old pool may have been passed over


def _ignore_earlier_results(status: JobStatus, added: list[Dependency]) -> None:
    """When a job gains a dependency, a result from before the job last ran must not start it."""
    upstream = {
        it.upstream_id: it for it in added if it.upstream_id and it.use is DependencyKind.JOB
    }
    if upstream and status.result_at:
        for job_id, other in statuses_of(upstream).items():
            if other.result_at and other.result_at <= status.result_at:
                upstream[job_id].seen = other.results


def _interval(spec: JobSpec) -> tuple[int | None, int | None] | None:
    """An edit that leaves this the same keeps an interval's slots where they were."""
    return (spec.schedule.every, spec.schedule.delay) if spec.schedule else None
