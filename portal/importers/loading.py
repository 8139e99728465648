"""Reads a team for the planner, in a few queries, and tells later whether it has changed since."""

import uuid
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import aliased

from portal.accounts.models import Grant, Role, Team, User
from portal.alerts import addresses
from portal.alerts.models import PrivateAddress, Rule
from portal.calendars.editing import all_calendars
from portal.calendars.models import Calendar
from portal.db import db
from portal.desk import settings as desk
from portal.desk.models import Topic
from portal.importers.drafts import Format, Reading
from portal.importers.models import OriginRow
from portal.importers.planner.names import ids_in
from portal.importers.planner.state import (
    Kind,
    Origin,
    StoredCalendar,
    StoredJob,
    StoredRule,
    TeamState,
)
from portal.machines import models as machines
from portal.scheduler.jobs import references
from portal.scheduler.jobs.approvals import Approval, Verdict
from portal.scheduler.jobs.models import Dependency, DependencyKind, Job, JobState, Version
from portal.scheduler.jobs.resources import Resource
from portal.scheduler.jobs.team_values import Global, Secret
from portal.scheduler.runs.resources.models import allocations, requests
from portal.timetable.days import Days

AT_ONCE = 10_000  # both databases limit the parameters of one statement

# All of a job that a plan rests on changes with one of these. Its pause and its mode do not count.
_JOB_STAMP = (
    Job.id,
    Job.version,
    Job.live_version,
    (Job.state == JobState.DELETED).label("is_deleted"),
    Job.name,
    Job.rejected,
    Job.unmapped,
    Job.incomplete,
)
_JOB = (*_JOB_STAMP, Job.team_id, Job.box_id, Job.is_box)


_IS_CURRENT = (Version.job_id == Job.id) & (Version.number == Job.version)

AnySelect = sa.Select[*tuple[Any, ...]]


@dataclass
class Loaded:
    state: TeamState
    stamp: list[set[tuple[Any, ...]]]
    foreign: dict[uuid.UUID, tuple[Any, ...]]

    def is_current(self) -> bool:
        """Whether the team is still as it was read. The caller holds the locks that keep it so."""
        now = {row.id: tuple(row) for row in _by_id(sa.select(*_JOB_STAMP), Job.id, self.foreign)}
        return now == self.foreign and _stamp(self.state.id) == self.stamp


def _by_id(query: AnySelect, column: Any, ids: Collection[uuid.UUID]) -> Iterator[Any]:
    listed = list(ids)
    for start in range(0, len(listed), AT_ONCE):
        yield from db.session.execute(query.where(column.in_(listed[start : start + AT_ONCE])))


def _stamp(team_id: int) -> list[set[tuple[Any, ...]]]:
    own = (
        sa.select(*_JOB_STAMP),
        sa.select(Grant.pool, Grant.account, sa.cast(Grant.folders, sa.Text)),
        sa.select(Resource.name, Resource.units),
        sa.select(Global.name, Global.value == ""),
        sa.select(Secret.name),
        sa.select(Rule.id, Rule.job_id, Rule.target, sa.cast(Rule.events, sa.Text)),
        sa.select(PrivateAddress.name),
        sa.select(sa.func.count(OriginRow.key), sa.func.max(OriginRow.set_at)).select_from(
            OriginRow
        ),
    )
    queries: list[AnySelect] = [query.filter_by(team_id=team_id) for query in own]
    queries.append(sa.select(Team.second_approval).filter_by(id=team_id))
    queries.append(sa.select(Calendar.name, Calendar.changed_at))
    return [set(map(tuple, db.session.execute(query))) for query in queries]


def known_calendars(team: Team) -> dict[str, Days]:
    """Returns each calendar by the name that the team's JIL has for it."""
    days = {calendar.name: calendar.days for calendar in all_calendars()}
    its = sa.select(OriginRow.name, OriginRow.key).filter_by(team_id=team.id, kind=Kind.CALENDAR)
    return days | {name: days[key] for name, key in db.session.execute(its) if key in days}


def load(team: Team, reading: Reading) -> Loaded:
    addresses.name_unnamed_rules(team.id)
    stamp = _stamp(team.id)  # first, so that it misses no change that the rest does
    db.session.expire_all()
    grants = {grant.pool: grant.terms for grant in team.grants}
    state = TeamState(
        id=team.id, name=team.name, second_approval=team.second_approval, grants=grants
    )
    state.jobs, state.origins = _own_jobs(team), _origins(team)
    state.admins = set(
        db.session.scalars(sa.select(User.id).where(User.active_with_role(Role.ADMIN)))
    )
    state.pools_by_machine = machines.pools_by_machine()
    _load_values(state)
    _load_rules(state)
    named = _named_with_their_teams(state, reading) | _load_imported_elsewhere(state, reading)
    foreign = _load_foreign_jobs(state, named)
    return Loaded(state, stamp, foreign)


def _job(row: Any, team_name: str) -> StoredJob:
    is_pending = row.version != row.live_version and not (row.rejected or row.incomplete)
    return StoredJob(
        row.id,
        row.team_id,
        team_name,
        row.name,
        bool(row.is_deleted),
        row.box_id,
        row.is_box,
        is_pending=is_pending,
        rejected=row.rejected,
        unmapped=row.unmapped,
        incomplete=row.incomplete,
    )


def _own_jobs(team: Team) -> dict[uuid.UUID, StoredJob]:
    live = aliased(Version)
    is_other = (live.number == Job.live_version) & (Job.live_version != Job.version)
    query = (
        sa.select(*_JOB, Version.author_id, Version.body, live.body.label("live_body"))
        .join(Version, _IS_CURRENT)
        .outerjoin(live, (live.job_id == Job.id) & is_other)
        .where(Job.team_id == team.id)
        .order_by(Job.name_key, Job.created_at)
    )
    jobs = {}
    for row in db.session.execute(query):
        job = jobs[row.id] = _job(row, team.name)
        job.body, job.author_id = row.body, row.author_id
        job.live_body = row.body if row.live_version == row.version else row.live_body
    _add_dependencies(jobs, db.session.execute(_UPSTREAM.join(Job).where(Job.team_id == team.id)))
    return jobs


_UPSTREAM = sa.select(Dependency.job_id, Dependency.upstream_id, Dependency.follows).where(
    Dependency.upstream_id.is_not(None)
)


def _add_dependencies(jobs: dict[uuid.UUID, StoredJob], rows: Any) -> None:
    for job_id, upstream_id, follows in rows:
        if job := jobs.get(job_id):
            job.upstream.append(upstream_id)
            job.follows += [upstream_id] if follows else []


def _origins(team: Team) -> dict[tuple[Kind, str], Origin]:
    turned_down = sa.select(Approval.job_id, Approval.version).where(Approval.job_id.is_not(None))
    turned_down = turned_down.filter_by(team_id=team.id, verdict=Verdict.REJECTED)
    rejected = {(row[0].hex, row[1]) for row in db.session.execute(turned_down) if row[0]}
    columns = [getattr(OriginRow, field.name) for field in fields(Origin)]
    query = sa.select(OriginRow.version, *columns).filter_by(team_id=team.id)
    origins = {}
    for version, *values in db.session.execute(query.order_by(OriginRow.name, OriginRow.key)):
        origin = Origin(*values)
        if origin.approved and (origin.key, version) in rejected:
            origin = replace(origin, definition=origin.approved)  # so importing it again asks again
        origins[origin.kind, origin.key] = origin
    return origins


def calendars_in_use(*jobs: sa.ColumnElement[bool]) -> set[str]:
    """Returns the calendars that the desk uses, or that these jobs' live or pending versions do."""
    where = (Job.state != JobState.DELETED, *jobs)
    live = sa.select(Dependency.name).filter_by(use=DependencyKind.CALENDAR).join(Job).distinct()
    parts = sa.select(*(Version.body[field] for field in ("schedule", "deadline", "window")))
    waiting = parts.join(Job, _IS_CURRENT).where(Job.live_version.is_distinct_from(Job.version))
    named = {
        part.get(key)
        for row in db.session.execute(waiting.where(*where))
        for part in filter(None, row)
        for key in ("only_on", "except_on")
    }
    return {
        *db.session.scalars(live.where(*where)),
        *filter(None, (*named, desk.current().calendar)),
    }


def _load_values(state: TeamState) -> None:
    def own(*columns: Any) -> Sequence[Any]:
        query = sa.select(*columns).filter_by(team_id=state.id)
        return db.session.execute(query.distinct()).all()

    shared = calendars_in_use(Job.team_id != state.id)
    state.calendars = {
        each.name: StoredCalendar(each.team_id, each.days, each.name in shared)
        for each in all_calendars()
    }
    state.resources = dict(own(Resource.name, Resource.units))
    state.busy_resources = {
        name for rows in (allocations, requests) for (name,) in own(rows.c.name)
    }
    state.globals = dict(own(Global.name, Global.value))
    state.secrets = {name for (name,) in own(Secret.name)}
    state.addresses = {name for (name,) in own(PrivateAddress.name)}


def _load_rules(state: TeamState) -> None:
    state.topics = [topic.name for topic in desk.topics() if not topic.retired]
    target = sa.func.coalesce(Rule.address, Topic.name, Rule.target)
    query = (
        sa.select(
            Rule.id, Rule.job_id, Rule.channel, target, Rule.events, Rule.limits, Rule.imported
        )
        .outerjoin(Topic, Topic.id == Rule.topic_id)
        .where(Rule.team_id == state.id)
    )
    rules = (StoredRule(*row) for row in db.session.execute(query.order_by(Rule.id)))
    state.rules = [rule for rule in rules if "threshold" not in rule.events]


def _named_with_their_teams(state: TeamState, reading: Reading) -> set[uuid.UUID]:
    """Returns the jobs of other teams that the files name as team/name."""
    names = {
        name.strip().casefold()
        for draft in reading.jobs
        if any("/" in str(draft.body.get(field)) for field in references.REFERRING)
        for name in references.names_in(draft.parsed)
    }
    teams = list({name.rpartition("/")[0] for name in names} - {""})
    theirs = sa.select(Job.id, Team.name, Job.name_key).join(Team)
    theirs = theirs.where(Job.team_id != state.id, Job.state != JobState.DELETED)
    rows = db.session.execute(theirs.where(Team.name.in_(teams[:AT_ONCE])))
    return {job_id for job_id, team, name in rows if f"{team}/{name}" in names}


def _load_imported_elsewhere(state: TeamState, reading: Reading) -> set[uuid.UUID]:
    """Returns the jobs that other teams have imported under names that the JIL has too."""
    drafts = [draft for draft in reading.jobs if draft.format is Format.JIL]
    imported = sa.select(OriginRow.key, OriginRow.name, OriginRow.stand_in, Team.name).join(Team)
    imported = imported.where(OriginRow.format == Format.JIL, OriginRow.kind == Kind.JOB)
    imported = imported.where(OriginRow.team_id != state.id)
    origins = db.session.execute(imported).all() if drafts else ()
    names = {
        name.casefold()
        for draft in (drafts if origins else ())
        for name in (draft.parsed.name, *references.names_in(draft.parsed))
    }
    named = {uuid.UUID(row[0]): row[1:] for row in origins if row[1].casefold() in names}
    for (job_id,) in _by_id(sa.select(Job.id).where(Job.state != JobState.DELETED), Job.id, named):
        name, is_stand_in, team = named[job_id]
        if is_stand_in:
            state.placeholders_elsewhere.setdefault(name.casefold(), []).append(team)
        else:
            state.imported_elsewhere.setdefault(name.casefold(), []).append(job_id)
    return {job_id for ids in state.imported_elsewhere.values() for job_id in ids}


def _load_foreign_jobs(state: TeamState, named: set[uuid.UUID]) -> dict[uuid.UUID, tuple[Any, ...]]:
    """Reads all that the team's jobs could come to wait for, and the jobs that depend on them."""
    bodies = [job.body for job in state.jobs.values()]
    bodies += [origin.definition for origin in state.origins.values() if origin.kind is Kind.JOB]
    wanted = named | {job_id for body in bodies for job_id in ids_in(body)}
    wanted |= {job_id for job in state.jobs.values() for job_id in job.upstream}
    own = sa.select(Job.id).filter_by(team_id=state.id)
    dependants = sa.select(Dependency.job_id).join(Job).where(Job.team_id != state.id)
    wanted |= set(db.session.scalars(dependants.where(Dependency.upstream_id.in_(own))))
    stamps: dict[uuid.UUID, tuple[Any, ...]] = {}
    query = sa.select(*_JOB, Team.name.label("team_name")).join(Team)
    while wanted := wanted - state.jobs.keys():
        rows = list(_by_id(query, Job.id, wanted))
        stamps |= {row.id: tuple(row)[: len(_JOB_STAMP)] for row in rows}
        new = {row.id: _job(row, row.team_name) for row in rows}
        _add_dependencies(new, _by_id(_UPSTREAM, Dependency.job_id, new))
        state.jobs |= new
        boxes = [job.id for job in new.values() if job.is_box]
        wanted = {job_id for (job_id,) in _by_id(sa.select(Job.id), Job.box_id, boxes)}
        wanted |= {job_id for job in new.values() for job_id in job.follows}
    return stamps
