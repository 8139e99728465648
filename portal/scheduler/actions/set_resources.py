"""Adding, changing and deleting a team's resources, and releasing a lost run's units."""

from datetime import datetime

import sqlalchemy as sa

from portal.accounts import access, audit
from portal.accounts.models import Right, Team, User
from portal.db import db, transaction
from portal.errors import Conflict, NotFound
from portal.fields import Input, Slug
from portal.scheduler.jobs import job_access, resources, usage
from portal.scheduler.jobs.models import DependencyKind
from portal.scheduler.jobs.resources import Resource
from portal.scheduler.jobs.spec import Units
from portal.scheduler.runs.admission.wait import readmit
from portal.scheduler.runs.models import Run, RunState, WaitsFor, runs
from portal.scheduler.runs.resources import dispatch, release
from portal.scheduler.runs.resources.models import allocations, requests
from portal.scheduler.runs.resources.rules import TEAM
from portal.timetable.words import plural


class NewResource(Input):
    name: Slug
    units: Units


@transaction()
def put(actor: User, team: Team, given: NewResource, now: datetime) -> bool:
    """Returns whether anything changed. Lowering the number of units takes none from a run."""
    access.require_team(actor, team.id)
    if not resources.create(actor, team.id, given.name, given.units, now):
        resource = _find(team, given.name)
        if resource.units == given.units:
            return False
        if given.units < resource.units:
            _check_members_again(team, now)
        detail = f"{plural(given.units, 'unit')}, from {resource.units:,}"
        resource.units, resource.set_by, resource.set_at = given.units, actor.email, now
        audit.record(actor, "resource.changed", given.name, now, detail, team_id=team.id)
    dispatch.note_change([team.id], now)
    return True


def _find(team: Team, name: str, lock: bool = False) -> Resource:
    resource = db.session.get(Resource, (team.id, name), with_for_update=lock or None)
    if resource is None:
        raise NotFound("The team has no such resource.")
    return resource


def _check_members_again(team: Team, now: datetime) -> None:
    """With fewer units, two boxes may now wait for each other. Admission finds that out."""
    members = sa.select(requests.c.run_id).where(
        requests.c.team_id == team.id, requests.c.within_id != TEAM
    )
    readmit(runs.c.id.in_(members) & (runs.c.waits_for == WaitsFor.RESOURCE), now)


@transaction()
def delete(actor: User, team: Team, name: str, now: datetime) -> None:
    access.require_team(actor, team.id)
    resource = _find(team, name, lock=True)
    usage.require_unused([DependencyKind.RESOURCE], name, team.id)
    for rows, verb in ((allocations, "holds"), (requests, "waits for")):
        run_ids = sa.select(rows.c.run_id).where(rows.c.team_id == team.id, rows.c.name == name)
        if run_id := db.session.scalar(run_ids.limit(1)):
            raise Conflict(f"Run {run_id} still {verb} {name}.")
    db.session.delete(resource)
    audit.record(actor, "resource.deleted", name, now, team_id=team.id)


@transaction()
def release_lost(actor: User, run: Run, now: datetime) -> bool:
    """Returns whether it held any units. The run stays lost, and its dead letter stays open."""
    job_access.authorize_and_lock(actor, run.job, Right.OPERATE)
    db.session.refresh(run)
    if run.is_open:
        raise Conflict("Only a lost run's units can be released. Cancel this run instead.")
    if had_units := run.state is RunState.LOST and release.settle([run.id], now):
        job_access.record_audit(actor, "resources_released", run.job, now, f"run {run.id}")
    return had_units
