"""Making jobs and new versions of them."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa

from portal.accounts import access, audit
from portal.accounts.models import Team, User
from portal.db import db, lock, transaction
from portal.errors import Conflict, Forbidden, Invalid, NotFound
from portal.fields import parse
from portal.jobs import approvals, secrets
from portal.jobs.models import Job, JobState, Tag, Version, lock_jobs
from portal.jobs.spec import JobSpec
from portal.runs import replanning


class Stale(Conflict):
    """Someone else saved a version since this edit began."""


def hold(actor: User, job: Job) -> None:
    """The first step of any action on a job."""
    access.require_team(actor, job.team_id)
    lock_jobs([job.id])
    db.session.refresh(job)


def record(actor: User | str, verb: str, job: Job, now: datetime, detail: str = "") -> None:
    audit.record(
        actor, f"job.{verb}", job.full_name, now, detail, team_id=job.team_id, job_id=job.id
    )


def version_of(job: Job, number: int) -> Version:
    version = db.session.get(Version, (job.id, number))
    if version is None:
        raise NotFound(f"The job has no version {number}.")
    return version


@transaction()
def create(actor: User, team: Team, spec: JobSpec, now: datetime, confirm: bool = False) -> Job:
    access.require_team(actor, team.id)
    job = Job(team=team, owner_id=actor.id, created_at=now, anchor_at=now, version=0)
    take_name(job, spec.name)
    db.session.add(job)
    db.session.flush()
    _add_version(actor, job, spec, now, confirm)
    record(actor, "created", job, now)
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
) -> None:
    """Each field in `changes` is replaced whole. Changing nothing adds no version."""
    hold(actor, job)
    if job.state is JobState.DELETED:
        raise Conflict("This job is deleted. Undelete it first.")
    old = job.current
    if based_on is not None and based_on != old.number:
        raise Stale(f"{old.author.name} saved version {old.number} since you began on {based_on}.")
    # Giving one kind of payload takes the other away.
    cleared = (
        {"command": None, "http": None} if changes.get("command") or changes.get("http") else {}
    )
    spec = parse(JobSpec, old.spec.model_dump() | cleared | changes)
    before, after = old.spec.model_dump(), spec.model_dump()
    if changed := [field for field in after if after[field] != before[field]]:
        _add_version(actor, job, spec, now, confirm)
        record(actor, verb, job, now, f"version {job.version}: {', '.join(changed)}")


@transaction()
def revert(actor: User, job: Job, number: int, now: datetime, confirm: bool = False) -> None:
    body = version_of(job, number).spec.model_dump()
    edit(actor, job, body, now, confirm=confirm, verb="reverted")


def _add_version(actor: User, job: Job, spec: JobSpec, now: datetime, confirm: bool) -> None:
    if spec.schedule:
        spec = spec.model_copy(update={"schedule": spec.schedule.pinned(now)})
    _check(job, spec, now)
    raised = approvals.concerns(spec, now)
    if raised and not confirm:
        then = "" if actor.is_admin else " An admin must then approve it."
        raise Invalid(f"{' '.join(raised)} Confirm that you mean this.{then}", "confirm")
    newest = db.session.scalar(sa.select(sa.func.max(Version.number)).filter_by(job_id=job.id))
    version = Version(
        job_id=job.id,
        number=(newest or 0) + 1,
        body=spec.model_dump(mode="json"),
        author_id=actor.id,
        created_at=now,
    )
    db.session.add(version)
    approvals.supersede(now, job_id=job.id, run_id=None)
    show(job, version.number)
    if needed := approvals.need(actor, job.team, raised):
        approvals.ask(actor, job.team, needed, now, job_id=job.id, version=version.number)
        if job.live_version is None:
            _label(job, spec)
    else:
        go_live(job, version, now)


def _check(job: Job, spec: JobSpec, now: datetime) -> None:
    if spec.command and not job.team.grant_for(spec.pool):
        raise Forbidden(
            f"The team {job.team.name} may not run commands in the pool {spec.pool}. "
            "An admin can grant that under Teams.",
            "command",
        )
    secrets.require_all(job.team_id, spec.secret_names, "http" if spec.http else "secrets")
    require_free_name(job, spec.name)
    unchanged = job.version and spec.schedule == job.current.spec.schedule
    if spec.schedule and not unchanged and not spec.schedule.upcoming(now, now, 1):
        raise Invalid("This schedule has no time left in the future.", "schedule")


def show(job: Job, number: int) -> None:
    job.version = number
    db.session.expire(job, ["current"])


def go_live(job: Job, version: Version, now: datetime) -> None:
    with replanning.changing(job, now, f"Version {version.number} took effect."):
        if not job.live or job.live.spec.schedule != version.spec.schedule:
            job.anchor_at = now
        job.live_version = version.number
        db.session.expire(job, ["live"])
        _label(job, version.spec)


def _label(job: Job, spec: JobSpec) -> None:
    take_name(job, spec.name)
    kept = {row.tag: row for row in job.tags}
    job.tags = [kept.get(tag) or Tag(tag=tag) for tag in sorted(set(spec.tags))]


def take_name(job: Job, name: str) -> None:
    require_free_name(job, name)
    job.name, job.name_key = name, name.casefold()


def require_free_name(job: Job, name: str) -> None:
    lock(f"job name {job.team.id} {name.casefold()}")
    taken = sa.select(Job.id).filter_by(team_id=job.team.id, name_key=name.casefold())
    if db.session.scalar(taken.where(sa.text("state != 'deleted'"))) not in (None, job.id):
        raise Conflict(f"The team {job.team.name} already has a job called {name}.", "name")
