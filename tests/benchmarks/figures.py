"""The job figures over a screenful of runs, and then over many. scale.py runs this as a part."""

import statistics
import time

import sqlalchemy as sa

from portal.accounts import teams
from portal.clock import utcnow
from portal.db import db, table, transaction
from portal.insight.summaries import building
from portal.insight.summaries.models import summaries
from portal.scheduler.jobs.models import Job
from tests.benchmarks import bulk
from tests.benchmarks.measuring import family, megabytes
from tests.benchmarks.starts import lone_runs
from tests.support import make
from tests.support.waiting import until

TEAMS = 20
# A zone with an offset of 45 minutes needs the most summaries for each of its days.
VIEWS = [
    (query, zone)
    for query in ("period=day", "period=quarter", "period=quarter&team=team1")
    for zone in ("UTC", "Asia/Kathmandu")
]


def summarise(site):
    """Has the site's scheduler summarise runs that were loaded directly, and returns the seconds."""
    began = time.monotonic()
    with site.inside():
        building.start_rebuild()
        until(lambda: building.progress(utcnow()) == 1, 7200, every=1)
    return time.monotonic() - began


def _load(site, jobs, each):
    with site.inside():
        bulk.jobs(jobs, schedule={"cron": "0 3 29 2 *"})
        ids = db.session.scalars(sa.select(Job.id)).all()
        for number in range(TEAMS):
            theirs = table(Job).update().where(Job.id.in_(ids[number::TEAMS]))
            with transaction():
                db.session.execute(theirs.values(team_id=teams.by_name(f"team{number}").id))
        bulk.runs(each)
        if site.database_url:
            db.session.execute(sa.text("ANALYZE"))  # as autovacuum would have, by then


def _median_times(site, browser):
    found = []
    for query, zone in VIEWS:
        browser.cookies.set("zone", zone)
        took = []
        for _ in range(25):
            began = time.monotonic()
            answer = browser.get(f"{site.url}/insight/jobs?{query}", allow_redirects=False)
            took.append(time.monotonic() - began)
            assert answer.status_code == 200 and answer.text.count("as CSV") == 7, query
        found.append(statistics.median(took[5:]) * 1000)
    return found


def measure(site, signed_in, times=1):
    """Over 500 runs, then over 10,000 jobs and a million runs in 90 days, each `times` as many.

    `signed_in` takes the site, and returns an admin's browser.
    """
    with site.inside():
        make.person("everyone", "developer", teams=[f"team{number}" for number in range(TEAMS)])
    _load(site, 50, 10)
    ours = family(site.up())
    summarise(site)
    small = _median_times(site, signed_in(site))
    print(f"a lone run is late by {lone_runs(site)} ms, with {megabytes(ours):.0f} MB")
    site.close()
    site.processes.clear()

    _load(site, 10_000 * times - 70, 100)
    with site.inside():
        building.start_rebuild()
    began, ours = time.monotonic(), family(site.up())
    print(f"during the build, by {lone_runs(site)} ms, with {megabytes(ours):.0f} MB")
    with site.inside():
        until(lambda: building.progress(utcnow()) == 1, 7200, every=1)
        rows = db.session.scalar(sa.select(sa.func.count()).select_from(summaries))
    print(
        f"built in {time.monotonic() - began:.0f} s: {rows:,} summaries, {megabytes(ours):.0f} MB"
    )
    large = _median_times(site, signed_in(site))
    for (query, zone), before, after in zip(VIEWS, small, large, strict=True):
        print(
            f"{query} in {zone}: median {before:.0f} ms, then {after:.0f} ms, {after / before:.1f} x"
        )
