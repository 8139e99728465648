"""Exports what a team has in Rota."""

import sqlalchemy as sa
from sqlalchemy.orm import aliased, joinedload

from portal.accounts.models import Team
from portal.alerts import addresses
from portal.alerts.models import IncidentKind, Rule
from portal.calendars.models import Calendar
from portal.db import db
from portal.importers.drafts import AlertDraft, Place
from portal.importers.yaml_files.writer import TeamDefinitions, write
from portal.runtime.garbage import collection_paused
from portal.scheduler.jobs import team_values, versions
from portal.scheduler.jobs.body import JobBody
from portal.scheduler.jobs.models import Dependency, Job, JobState
from portal.scheduler.jobs.resources import Resource
from portal.scheduler.jobs.team_values import Global


@collection_paused()
def export(team: Team) -> str:
    """Returns the team's definitions as YAML. The caller checks who may see them."""
    addresses.name_unnamed_rules(team.id)
    calendars = db.session.scalars(sa.select(Calendar).filter_by(team_id=team.id))
    resources = db.session.scalars(sa.select(Resource).filter_by(team_id=team.id))
    return write(
        TeamDefinitions(
            team=team.name,
            calendars={calendar.name: calendar.days for calendar in calendars},
            resources={resource.name: resource.units for resource in resources},
            globals={each.name: each.value for each in team_values.of_teams(Global, [team])},
            jobs=_jobs(team),
            alerts=_alerts(team),
        )
    )


def _jobs(team: Team) -> list[JobBody]:
    # The jobs that these name are loaded too, so that the session has their names at hand.
    naming = aliased(Job)
    named = sa.select(Dependency.upstream_id).join(naming, naming.id == Dependency.job_id)
    query = sa.select(Job).options(
        joinedload(Job.current), joinedload(Job.live), joinedload(Job.team)
    )
    query = query.where(
        (Job.team_id == team.id) | Job.id.in_(named.where(naming.team_id == team.id))
    )
    jobs = db.session.scalars(query).all()
    own = (job for job in jobs if job.team_id == team.id and job.state is not JobState.DELETED)
    # An edit that waits for approval must not be promoted, and the job does not have its name yet.
    return [versions.readable(job, job.live) for job in own]


def _alerts(team: Team) -> list[AlertDraft]:
    query = sa.select(Rule, Job.name).outerjoin(Job).options(joinedload(Rule.topic))
    query = query.where(Rule.team_id == team.id, ~Rule.for_desk)
    query = query.where(Rule.job_id.is_(None) | (Job.state != JobState.DELETED))
    return [
        AlertDraft(
            Place(),
            job,
            rule.channel,
            rule.address or rule.shown_target,
            sorted(rule.events),
            rule.limits,
        )
        for rule, job in db.session.execute(query)
        if IncidentKind.THRESHOLD not in rule.events
    ]
