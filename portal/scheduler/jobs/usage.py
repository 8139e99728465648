"""Finds the jobs that use a calendar, a global, a secret or a resource, and so keep it from deletion.

A job uses what its live version names, and what a version that waits to go live names. Deleted
jobs and earlier versions do not count, because undeleting and reverting check their names again.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence

import sqlalchemy as sa
from sqlalchemy.orm import contains_eager

from portal.db import db
from portal.errors import Conflict
from portal.scheduler.jobs.models import Dependency, DependencyKind, Job, JobState, Version
from portal.scheduler.jobs.references import named_by
from portal.timetable.words import listed

MOST_NAMED = 10


def by_name(
    uses: Collection[DependencyKind], team_ids: Collection[int]
) -> dict[tuple[int, str], list[Job]]:
    """Returns the jobs that use each of these teams' things, by the team's id and the thing's name."""
    found = defaultdict(list)
    for job, name in _uses(uses, team_ids, None):
        found[job.team_id, name].append(job)
    return found


def jobs_using(
    uses: Collection[DependencyKind], name: str, team_id: int | None = None
) -> list[Job]:
    """With no team, returns the jobs of every team."""
    return [job for job, _ in _uses(uses, None if team_id is None else [team_id], name)]


def _uses(
    uses: Collection[DependencyKind], team_ids: Collection[int] | None, name: str | None
) -> list[tuple[Job, str]]:
    jobs = sa.select(Job).where(Job.state != JobState.DELETED)
    if team_ids is not None:
        jobs = jobs.where(Job.team_id.in_(team_ids))
    live = jobs.add_columns(Dependency.name).join(Dependency, Dependency.job_id == Job.id)
    live = live.where(Dependency.use.in_(uses))
    waiting = jobs.join(Job.current).options(contains_eager(Job.current))
    waiting = waiting.where(Job.live_version.is_distinct_from(Job.version), ~Job.rejected)
    if name is not None:
        live = live.where(Dependency.name == name)
        # An import may leave thousands of versions waiting, so only the likely ones are parsed.
        waiting = waiting.where(sa.cast(Version.body, sa.Text).icontains(name, autoescape=True))
    # The waiting versions are read first, so that one which is approved meanwhile is not missed.
    found = {
        (job, each.name)
        for job in db.session.scalars(waiting).all()
        for each in named_by(job.current_spec)
        if each.use in uses and name in (None, each.name)
    }
    found |= {(row.Job, row.name) for row in db.session.execute(live)}
    return sorted(found, key=lambda each: (each[0].name_key, each[0].team_id))


def shortened(names: Sequence[str]) -> list[str]:
    rest = len(names) - MOST_NAMED
    return [*names[:MOST_NAMED], f"{rest:,} more"] if rest > 0 else list(names)


def refusal(name: str, users: Sequence[str]) -> Conflict:
    return Conflict(f"{name} is in use by {listed(users)}. It can be deleted once nothing uses it.")


def require_unused(uses: Collection[DependencyKind], name: str, team_id: int) -> None:
    if jobs := jobs_using(uses, name, team_id):
        raise refusal(name, shortened([job.name for job in jobs]))
