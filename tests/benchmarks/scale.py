"""Rota at a large company's size, each part beside its own baseline: `make bench-scale`."""

import argparse
import atexit
import random
import re
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import requests
import sqlalchemy as sa

from portal.clock import utcnow
from portal.db import db
from portal.desk.models import Query
from portal.desk.queries import tickets
from portal.scheduler.jobs.models import Job
from tests.benchmarks import bulk, figures, search, starts
from tests.benchmarks.measuring import (
    family,
    megabytes,
    percentile,
    share_of_a_core,
    spread,
)
from tests.support import make
from tests.support.servers import Postgres
from tests.support.site import PASSWORD, Site
from tests.support.waiting import until

PAGES = [
    *("jobs", "jobs?q=abc", "jobs/{job}", "runs", "runs?state=failed", "runs/1", "audit", "system"),
    *("desk", "desk/queries", "desk/queries?q=absent", "desk/queries/1", "metrics", "insight/jobs"),
    *(
        "tonight",
        "search?q=abc",
        "runs?job={job}",
        "runs?team=main",
        "runs?business_date=2020-03-03",
        "runs?machine=absent",
    ),
    *("api/v1/jobs", "api/v1/runs", "api/v1/desk/queries"),
]


def idle(site, _api):
    """Jobs that are not due."""
    for count in (100, 99_900):
        with site.inside():
            bulk.jobs(count, schedule={"cron": "0 3 29 2 *"})
        took = []
        for _ in range(3):
            site.close()
            site.processes.clear()
            began = time.monotonic()
            site.up()
            took.append(time.monotonic() - began)
        time.sleep(3)
        ours = family(*site.processes)
        share, memory = share_of_a_core(ours, lambda: time.sleep(60)), megabytes(ours)
        late = starts.lone_runs(site)
        print(f"+{count:,} jobs: ready {spread(took, 1)} s; late {late} ms")
        print(f"  {share:.2%} of a core; {memory:.0f} MB")
        site.close()
        site.processes.clear()


def payloads(site, api):
    """500 that run at once."""
    ours = family(site.up("--capacity", 500))
    time.sleep(2)
    before = megabytes(ours)
    with site.inside():
        bulk.jobs(500, command="sleep 12", schedule=bulk.once_at(time.time() + 6))
    until(lambda: len(api.items("/runs?state=running")) == 500, every=2)
    print(f"{before:.0f} MB idle, {megabytes(ours):.0f} MB with 500 running")


def signed_in(site):
    browser = requests.Session()
    token = re.search(r'csrf_token" value="(.+?)"', browser.get(f"{site.url}/sign-in").text)[1]
    browser.post(
        f"{site.url}/sign-in",
        {"csrf_token": token, "email": "admin@example.com", "password": PASSWORD},
    )
    return browser


def pages(site, api, times=1):
    """Over one screenful, then over 10,000 jobs, a million runs and 100,000 queries."""
    found = {page: [] for page in PAGES}
    for jobs, each, queries in ((50, 10, 50), (10_000 * times - 50, 100, 100_000 * times)):
        with site.inside():
            bulk.jobs(jobs, schedule={"cron": "0 3 29 2 *"})
            bulk.runs(each)
            bulk.queries(queries, "resolved")
            bulk.histories()
            job = db.session.scalar(sa.select(Job.id).order_by(Job.created_at).limit(1))
            if site.database_url:
                db.session.execute(sa.text("ANALYZE"))  # as autovacuum would have, by then
        search.build_indexes(site)
        site.up()
        figures.summarise(site)
        browser = signed_in(site)
        for page, results in found.items():
            took = []
            while len(took) < 45 and sum(took) < 3:
                began = time.monotonic()
                client = api.session if page.startswith(("api", "metrics")) else browser
                answer = client.get(f"{site.url}/{page.format(job=job)}", allow_redirects=False)
                assert answer.status_code == 200, page
                took.append(time.monotonic() - began)
            results.append(percentile(took[5:] or took, 0.95) * 1000)
        site.close()
        site.processes.clear()
    for page, (small, large) in found.items():
        print(f"/{page}: 95th percentile {small:.0f} ms, then {large:.0f} ms")


def tenfold(site, api):
    """The same pages over ten times as much. It is run only by name, and needs 10 GB of disk and of memory."""
    pages(site, api, 10)


def job_figures(site, _api):
    """For a day and for 90 days, over one screenful and then a million runs."""
    figures.measure(site, signed_in)


def job_figures_tenfold(site, _api):
    """The same over ten million runs. It is run only by name."""
    figures.measure(site, signed_in, 10)


def customers(site, _api):
    """2,000 ticket pages that poll at least every 15 s, and then as often as each says."""
    with site.inside():
        make.advisor("advisor", utcnow())
        bulk.queries(2020, "waiting")
        keys = db.session.scalars(sa.select(Query.key).order_by(Query.number)).all()
    ours, took, stamps, paces = family(site.up()), [], {}, {}
    leavers, keys = keys[:20], keys[20:]
    time.sleep(5)

    def ask(at, key):
        time.sleep(max(0, at - time.monotonic()))
        if key is None:
            with site.inside():
                tickets.cancel(tickets.by_key(leavers.pop()), utcnow())
            return
        headers = {"HX-Request": "true", "HX-Target": "live_ticket", "X-Stamp": stamps.get(key, "")}
        answer = requests.get(f"{site.url}/ticket/{key}", headers=headers, timeout=60)
        answer.raise_for_status()
        if answer.text:
            stamps[key] = re.search(r'X-Stamp": "(\w+)', answer.text)[1]
            paces[key] = int(re.search(r'"every (\d+)s"', answer.text)[1])
        took.append(time.monotonic() - at)

    def play(asks):
        began, asks = time.monotonic(), sorted(asks, key=lambda each: each[0])
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda each: ask(began + each[0], each[1]), asks))

    def measure(label, seconds, slowest, more=()):
        chance, asks = random.Random(1), list(more)
        for key in keys:
            pace = min(paces[key], slowest)
            first = chance.uniform(0, pace)
            asks += [(first + n * pace, key) for n in range(seconds // pace)]
        took.clear()
        share = share_of_a_core(ours, lambda: play(asks))
        print(
            f"{label}: {len(took) / seconds:.0f} polls a second; {share:.0%} of a core;",
            f"median answer {statistics.median(took) * 1000:.0f} ms",
        )

    play([(0, key) for key in keys])  # opens the pages
    measure("every 15 s, in a line that stands still", 30, 15)
    measure(
        "at their own pace, in a line that moves every 4 s",
        60,
        60,
        [(n * 4, None) for n in range(15)],
    )


def report(site, api):
    """A million runs, as a workbook. It is run only by name."""
    with site.inside():
        bulk.jobs(10_000, schedule={"cron": "0 3 29 2 *"})
        bulk.runs(100)
    ours = family(site.up())
    began, sizes = time.monotonic(), [megabytes(ours)]
    asked = api.post("/reports", {"kind": "runs", "format": "xlsx"})
    while not (state := api.get(f"/reports/{asked['id']}"))["download"]:
        assert state["state"] != "failed", state
        sizes.append(megabytes(ours))
        time.sleep(1)
    print(
        f"{time.monotonic() - began:.0f} s; {sizes[0]:.0f} MB before, {max(sizes):.0f} MB at most"
    )


PARTS = [
    *(starts.bursts, starts.sustained, starts.reactions, starts.sandboxed, starts.workers),
    *(
        starts.costs,
        idle,
        payloads,
        pages,
        job_figures,
        customers,
        search.output_search,
        search.query_search,
    ),
]
BY_NAME_ONLY = [tenfold, job_figures_tenfold, report, search.query_search_tenfold]


def main():
    parts = {part.__name__: part for part in (*PARTS, *BY_NAME_ONLY)}
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*", default=[part.__name__ for part in PARTS])
    parser.add_argument("--postgresql", action="store_true")
    options = parser.parse_args()
    postgres = options.postgresql and Postgres(durable=True)
    if postgres:
        atexit.register(postgres.remove)
    for name in options.names:
        print(f"== {name}: {parts[name].__doc__}", flush=True)
        with tempfile.TemporaryDirectory(prefix="rota-bench-") as folder:
            site = Site(Path(folder), database_url=(postgres and postgres.new_database()) or None)
            site.command("migrate")
            api = site.person("admin", "admin")
            try:
                parts[name](site, api)
            finally:
                site.close()


if __name__ == "__main__":
    main()
