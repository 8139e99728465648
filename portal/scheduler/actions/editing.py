"""Creating and editing jobs, and putting a version into effect."""

import uuid
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from portal.accounts import access
from portal.accounts.models import Team, User
from portal.db import db, transaction
from portal.errors import Conflict, Invalid
from portal.fields import parse
from portal.scheduler.actions import saving
from portal.scheduler.actions.saving import NewVersion
from portal.scheduler.jobs import approvals, checks, job_names, references, resources, versions
from portal.scheduler.jobs.body import JobBody
from portal.scheduler.jobs.job_access import authorize_and_lock
from portal.scheduler.jobs.models import Job, JobState, Version
from portal.scheduler.jobs.spec import JobSpec
from portal.scheduler.jobs.stored_catalogue import StoredCatalogue, lock_dependencies


class Stale(Conflict):
    """Someone else saved a version since this edit began."""


@transaction()
def create(actor: User, team: Team, body: JobBody, now: datetime, confirm: bool = False) -> Job:
    access.require_team(actor, team.id)
    unsaved = Job(id=uuid.uuid4(), team_id=team.id, name=body.name, version=0, is_box=False)
    saving.create_all(actor, team, [_checked(actor, team, unsaved, body, now, confirm)], now)
    return db.session.get_one(Job, unsaved.id)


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

    An edit that changes nothing makes no version, with two exceptions. Saving a rejected version
    asks for approval again, and saving an incomplete job from an import completes it.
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
    if not (changed or job.rejected or job.incomplete):
        return False
    if "pool" in changed:
        job.unmapped = None  # a person has now said where it runs
    new = _checked(actor, job.team, job, body, now, confirm)
    new.detail = describe_changes(changed, bool(job.incomplete))
    job.incomplete = None
    saving.edit_all(actor, job.team, [new], verb, now)
    return True


def describe_changes(fields: Iterable[str], was_incomplete: bool) -> str:
    """For the audit trail. A version may have the same fields as the one before."""
    return ", ".join(fields) or ("completed" if was_incomplete else "asked again")


@transaction()
def revert(actor: User, job: Job, number: int, now: datetime, confirm: bool = False) -> bool:
    body = versions.readable(job, versions.version_of(job, number)).model_dump()
    return edit(actor, job, body, now, confirm=confirm, verb="reverted")


def _checked(
    actor: User, team: Team, job: Job, body: JobBody, now: datetime, confirm: bool
) -> NewVersion:
    schedules = {"schedule": body.schedule, "deadline": body.deadline}
    body = body.model_copy(update={name: it.pinned(now) for name, it in schedules.items() if it})
    before = job.current if job.version else None
    body = references.with_ids(body, team, job, before and before.parsed_body)
    spec = body.spec()
    missing = _check(team, job, spec, before and before.spec, now)
    risks = approvals.concerns(spec, now)
    if (risks or missing) and not confirm:
        catalogue = StoredCatalogue(team)
        warnings = [*risks, *(resources.describe_missing(catalogue, name) for name in missing)]
        then = " An admin must then approve it." if risks and not actor.is_admin else ""
        raise Invalid(f"{' '.join(warnings)} Confirm that you mean this.{then}", "confirm")
    resources.create_missing(actor, team.id, missing, now)
    required = approvals.requirement(actor.is_admin, team.second_approval, risks)
    return NewVersion(job.id, spec, body.model_dump(mode="json"), required)


def _check(team: Team, job: Job, spec: JobSpec, before: JobSpec | None, now: datetime) -> list[str]:
    """Refuses a spec that is not valid. Returns the resources that it names but the team lacks."""
    if before is None or spec.name != job.name:
        job_names.require_free(team, {job.id: spec.name})
    if spec.conditions or spec.in_box:
        lock_dependencies()
    catalogue = StoredCatalogue(team, job)
    checks.check(catalogue, job, spec, before, now, is_mapped=not job.unmapped)
    return resources.check(catalogue, job, spec, before)


def approve(job: Job, version: Version, now: datetime) -> None:
    """Checks the version again, as a one-off time may have passed, or a secret been deleted."""
    _check(job.team, job, version.spec, job.live and job.live.spec, now)
    saving.make_live(job, version, now)
