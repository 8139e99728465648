"""The slowest and the flakiest jobs, worked out ahead for periods that have many runs.

A summary for each job would be as large as the runs themselves. So these are exact, but are as of
the time at which a scheduler last went through the period.
"""

import time
import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

import sqlalchemy as sa

from portal.db import db, insert, insert_all, table, transaction
from portal.insight import job_rankings
from portal.insight.figures import Rows
from portal.insight.summaries import counted_runs
from portal.insight.summaries.models import EVERY_TEAM, Axis, NextRanking, Ranking
from portal.scheduler.jobs.models import Job

# By the days in a period, how often it is ranked. A longer one costs more, and changes less.
REFRESH = {
    1: timedelta(minutes=15),
    7: timedelta(hours=3),
    30: timedelta(hours=12),
    90: timedelta(hours=24),
}
REST = 50  # and at least this many times as long as its queries took
LEASE = timedelta(minutes=5)  # after which another scheduler takes over from one that has stopped
STEP_SECONDS = 0.1  # the number of jobs in a step is adjusted to take about this long
FIRST_JOBS, MOST_JOBS = 20, 2000

next_rankings = table(NextRanking)


def stored(days: int, teams: Sequence[int] | None) -> tuple[datetime, dict[str, Rows]] | None:
    """The time of the period's rankings, and the teams' leading rows for each figure."""
    wanted = [EVERY_TEAM] if teams is None else teams
    found = sa.select(Ranking.team_id, Ranking.as_of, Ranking.rows).where(
        Ranking.days == days, Ranking.team_id.in_({EVERY_TEAM, *wanted})
    )
    if not (rows := db.session.execute(found).all()):
        return None
    ours = [each.rows for each in rows if each.team_id in wanted]
    return rows[0].as_of, {
        key: [row for each in ours for row in each[key]] for key in job_rankings.RANKINGS
    }


def _has_more_than(count: int, days: int, now: datetime) -> bool:
    since = now - timedelta(days, hours=1)  # a reader's period may hold a day of 25 hours
    return not counted_runs.fit_in(count, [(Axis.DUE, since, now)])


def are_missing(now: datetime) -> bool:
    ranked = set(db.session.scalars(sa.select(Ranking.days).filter_by(team_id=EVERY_TEAM)))
    return any(_has_more_than(counted_runs.FEW, days, now) for days in REFRESH.keys() - ranked)


@transaction()
def _move_due_time(days: int, was: datetime | None, to: datetime) -> bool:
    """Returns False if another scheduler has moved it."""
    if was is None:
        first = insert(next_rankings).values(days=days, due_at=to).on_conflict_do_nothing()
        return db.session.scalar(first.returning(next_rankings.c.days)) is not None
    moved = next_rankings.update().filter_by(days=days, due_at=was).values(due_at=to)
    return db.session.scalar(moved.returning(next_rankings.c.days)) is not None


def _rank(days: int, now: datetime, leased_until: datetime) -> Iterator[None]:
    """Goes through the jobs a few at a time, and keeps only each team's leading rows."""
    leaders: dict[int, dict[str, Rows]] = defaultdict(
        lambda: {key: [] for key in job_rankings.RANKINGS}
    )
    began, spent, size, last = time.monotonic(), 0.0, FIRST_JOBS, uuid.UUID(int=0)
    since = now - timedelta(days)
    in_order = sa.select(Job.id, Job.team_id).order_by(Job.id)
    while jobs := db.session.execute(in_order.where(Job.id > last).limit(size)).all():
        step_began, last = time.monotonic(), jobs[-1].id
        team_of = {str(job.id): job.team_id for job in jobs}
        where = job_rankings.runs_of([job.id for job in jobs], Axis.DUE, since, now)
        for key, ranking in job_rankings.RANKINGS.items():
            for row in ranking.rows(where):
                leaders[team_of[str(row[0])]][key].append(row)
            for team_id in set(team_of.values()):
                leaders[team_id][key] = ranking.shortlist(leaders[team_id][key])
        spent += (took := time.monotonic() - step_began)
        size = min(MOST_JOBS, size * 2) if took < STEP_SECONDS else max(1, size // 2)
        renewed = now + timedelta(seconds=time.monotonic() - began) + LEASE
        if renewed - leased_until > LEASE / 2:
            if not _move_due_time(days, leased_until, renewed):
                return
            leased_until = renewed
        yield
    leaders[EVERY_TEAM] = {
        key: ranking.shortlist([row for each in leaders.values() for row in each[key]])
        for key, ranking in job_rankings.RANKINGS.items()
    }
    rows = [
        {"days": days, "team_id": team_id, "as_of": now, "rows": each}
        for team_id, each in leaders.items()
    ]
    with transaction():
        if _move_due_time(days, leased_until, now + max(REFRESH[days], timedelta(0, REST * spent))):
            db.session.execute(sa.delete(Ranking).filter_by(days=days))
            insert_all(Ranking, rows)


def steps(now: datetime) -> Iterator[None]:
    """Ranks each period that is due, and yields between the queries."""
    due_at = dict(db.session.execute(sa.select(next_rankings.c.days, next_rankings.c.due_at)).all())
    began = time.monotonic()
    for days in REFRESH:
        # At half as many runs as a page can read, so that the ranking is there before it is needed.
        if due_at.get(days, now) <= now and _has_more_than(counted_runs.FEW // 2, days, now):
            start = now + timedelta(seconds=time.monotonic() - began)
            if _move_due_time(days, due_at.get(days), start + LEASE):
                yield from _rank(days, start, start + LEASE)
