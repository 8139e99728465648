"""Making jobs and new versions of them."""

from datetime import datetime
from math import inf
from typing import Any

import sqlalchemy as sa

from portal.accounts import access
from portal.accounts.models import Team, User
from portal.db import db, transaction
from portal.errors import Conflict, Forbidden, Invalid
from portal.fields import parse
from portal.scheduler.actions import replanning
from portal.scheduler.jobs import approvals, references
from portal.scheduler.jobs.job_access import authorize_and_lock, record_audit
from portal.scheduler.jobs.job_names import require_free_name, take_name
from portal.scheduler.jobs.models import Job, JobState, Tag, Version
from portal.scheduler.jobs.spec import PAYLOADS, JobSpec
from portal.scheduler.jobs.versions import readable, version_of


class Stale(Conflict):
    """Someone else saved a version since this edit began."""


@transaction()
def create(
    actor: User, team: Team, spec: JobSpec, now: datetime, confirm: bool = False, **state: Any
) -> Job:
    access.require_team(actor, team.id)
    job = Job(team=team, owner_id=actor.id, created_at=now, anchor_at=now, version=0, **state)
    job.tags = []  # or they would be looked for in the database
    take_name(job, spec.name)
    db.session.add(job)
    db.session.flush()
    _add_version(actor, job, spec, now, confirm)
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
    """Each field in `changes` is replaced whole. Says whether that made a new version.

    Changing nothing makes none, unless the version was rejected: saving it asks again.
    """
    authorize_and_lock(actor, job)
    if job.state is JobState.DELETED:
        raise Conflict("This job is deleted. Undelete it first.")
    old = job.current
    if based_on is not None and based_on != old.number:
        raise Stale(f"{old.author.name} saved version {old.number} since you began on {based_on}.")
    # Giving one kind of payload takes the other away.
    cleared = PAYLOADS if any(changes.get(kind) not in (None, False) for kind in PAYLOADS) else {}
    before = readable(job, old).model_dump()
    spec = parse(JobSpec, before | cleared | changes)
    after = spec.model_dump()
    changed = [field for field in after if after[field] != before[field]]
    if not (changed or job.rejected):
        return False
    if "pool" in changed and verb != "imported":
        job.unmapped = None  # a person has now said where it runs
    _add_version(actor, job, spec, now, confirm)
    record_audit(
        actor, verb, job, now, f"version {job.version}: {', '.join(changed) or 'asked again'}"
    )
    return True


@transaction()
def revert(actor: User, job: Job, number: int, now: datetime, confirm: bool = False) -> bool:
    body = readable(job, version_of(job, number)).model_dump()
    return edit(actor, job, body, now, confirm=confirm, verb="reverted")


def _add_version(actor: User, job: Job, spec: JobSpec, now: datetime, confirm: bool) -> None:
    if spec.schedule:
        spec = spec.model_copy(update={"schedule": spec.schedule.pinned(now)})
    before = job.current.spec if job.version else None
    spec = references.with_ids(spec, job, before)
    _check(job, spec, before, now)
    raised = approvals.concerns(spec, now)
    if raised and not confirm:
        then = "" if actor.is_admin else " An admin must then approve it."
        raise Invalid(f"{' '.join(raised)} Confirm that you mean this.{then}", "confirm")
    newest = None
    if before:
        newest = db.session.scalar(sa.select(sa.func.max(Version.number)).filter_by(job_id=job.id))
        approvals.supersede(now, job_id=job.id, run_id=None)
    version = Version(
        job_id=job.id,
        number=(newest or 0) + 1,
        body=spec.model_dump(mode="json"),
        author_id=actor.id,
        created_at=now,
    )
    db.session.add(version)
    show(job, version.number)
    db.session.flush()
    if needed := approvals.requirement(actor, job.team, raised):
        approvals.ask(actor, job.team, needed, now, job_id=job.id, version=version.number)
        if job.live_version is None:
            _label(job, spec)
    else:
        go_live(job, version, now)


def _check(job: Job, spec: JobSpec, before: JobSpec | None, now: datetime) -> None:
    if spec.script and not job.team.grant_for(spec.pool) and not job.unmapped:
        raise Forbidden(
            f"The team {job.team.name} may not run commands in the pool {spec.pool}. "
            "An admin can grant that under Teams.",
            "command",
        )
    references.check(job, spec)
    if spec.name != job.name:
        require_free_name(job, spec.name)
    if (
        spec.schedule
        and spec.schedule.jitter
        and spec.schedule.jitter >= (spec.schedule.shortest_gap(now) or inf)
    ):
        raise Invalid("The jitter must be shorter than the gap between slots.", "schedule.jitter")
    unchanged = before and spec.schedule == before.schedule
    if spec.schedule and not unchanged and not spec.schedule.upcoming(now, now, 1):
        raise Invalid("This schedule has no time left in the future.", "schedule")


def approve(job: Job, version: Version, now: datetime) -> None:
    """The world has moved on since it was written: its one time may be past, for one."""
    _check(job, version.spec, job.live and job.live.spec, now)
    go_live(job, version, now)


def show(job: Job, number: int) -> None:
    job.version, job.rejected = number, False
    db.session.expire(job, ["current"])


def go_live(job: Job, version: Version, now: datetime) -> None:
    with replanning.changing(job, now, f"Version {version.number} took effect."):
        if not (job.live_version and job.live) or _pace(job.live.spec) != _pace(version.spec):
            job.anchor_at = now
        with db.session.no_autoflush:  # one write of the job, not three
            job.live_version = version.number
            db.session.expire(job, ["live"])
            _label(job, version.spec)
            references.register(job, version.spec)


def _pace(spec: JobSpec) -> object:
    """While this is the same, an edit keeps an interval's slots where they were."""
    return spec.schedule and (spec.schedule.every, spec.schedule.delay)


def _label(job: Job, spec: JobSpec) -> None:
    if job.name != spec.name:
        take_name(job, spec.name)
    kept = {row.tag: row for row in job.tags}
    job.tags = [kept.get(tag) or Tag(tag=tag) for tag in sorted(set(spec.tags))]
