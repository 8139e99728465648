"""Rota at a large company's size, each part beside its own baseline: `make bench-scale`."""

import argparse
import atexit
import re
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import requests
import sqlalchemy as sa
from redis import Redis

from portal.clock import utcnow
from portal.db import db
from portal.desk.models import Assignment, Query
from portal.scheduler.jobs.models import Job
from tests.benchmarks import bulk, figures
from tests.benchmarks.measuring import (
    command,
    family,
    floor,
    megabytes,
    percentile,
    share_of_a_core,
    spread,
    times_in,
)
from tests.support import make
from tests.support.servers import Postgres
from tests.support.site import PASSWORD, Site
from tests.support.waiting import until

PAGES = [
    *("jobs", "jobs?q=abc", "jobs/{job}", "runs", "runs?state=failed", "runs/1", "audit", "system"),
    *("desk", "desk/queries", "desk/queries?q=absent", "desk/queries/1", "metrics", "insight/jobs"),
    *("api/v1/jobs", "api/v1/runs", "api/v1/desk/queries"),
]


def burst(site, count, lead=6):
    due, file = int(time.time() + lead + count / 1500) + 1, site.folder / f"burst-{time.time()}"
    with site.inside():
        bulk.jobs(count, command=command(file), schedule=bulk.once_at(due))
    return due, file


def bursts(site, _api):
    """10,000 due together."""
    site.up()
    for count in (1000, 10_000):
        ours, bare = [], []
        for _ in range(3):
            due, file = burst(site, count)
            times_in(file, count)
            time.sleep(3)
            times = times_in(file, count)
            assert len(times) == count and times[0] >= due, "A run was doubled, or early."
            ours.append(times[-1] - due)
            floor([(due := time.time(), command(file := file.with_suffix(".bare")))] * count)
            bare.append(times_in(file, count)[-1] - due)
        print(f"last of {count:,}, s: {spread(ours, 1, 2)}; floor {spread(bare, 1, 2)}")


def sustained(site, _api):
    """A little over a third of the floor's rate, for a minute."""
    ours, file = family(site.up()), site.folder / "sustained"
    floor([(began := time.time(), command(site.folder / "bare"))] * 3000)
    most = 3000 / (time.time() - began)
    with site.inside():
        bulk.jobs(asked := int(0.35 * most), command=command(file), schedule={"every": 1})
    time.sleep(10)
    began, before = time.time(), megabytes(ours)
    time.sleep(60)
    rate = sum(each >= began for each in times_in(file, 1)) / (time.time() - began)
    print(f"floor {most:.0f} a second; of {asked}, Rota started {rate:.0f}")
    print(f"memory {before:.0f} MB, then {megabytes(ours):.0f} MB")


def reactions(site, api):
    """From a request, an upstream job's end or a posted query, to the start or the offer."""
    site.up()
    first, second = site.folder / "first", site.folder / "second"
    job = api.post("/jobs", {"name": "first", "command": command(first)})
    api.post("/jobs", {"name": "second", "command": command(second), "condition": "s(first)"})
    asked = []
    for _ in range(20):
        asked.append(time.time())
        api.post(f"/jobs/{job['id']}/run", {"release_dependants": True})
        time.sleep(0.3)
    starts = times_in(first, 20)
    print("ad hoc, ms:", spread([b - a for a, b in zip(asked, starts, strict=True)]))
    print(
        "upstream, ms:", spread([b - a for a, b in zip(starts, times_in(second, 20), strict=True)])
    )

    def offers(count, gap):
        """Until another connection can see it, so that the waits for locks and commits count."""
        took = []
        with site.inside():
            for _ in range(count):
                began = time.monotonic()
                body = {"name": "A", "email": f"{began}@example.com", "subject": "B", "body": "C"}
                number = api.post("/queries", body)["number"]
                offer = sa.select(Assignment.id).filter_by(query_number=number)
                until(partial(db.session.scalar, offer), every=0.002)
                took.append(time.monotonic() - began)
                time.sleep(gap)
        return spread(took)

    with site.inside():
        for number in range(30):
            make.advisor(f"advisor{number}", utcnow())
    print("offer, ms:", offers(20, 0.2))
    time.sleep(burst(site, 1000)[0] + 0.1 - time.time())
    print("offer during a burst of 1,000, ms:", offers(8, 0.03))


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
            ours = family(site.up())
            took.append(time.monotonic() - began)
        time.sleep(3)
        share = share_of_a_core(ours, lambda: time.sleep(60))
        file, dues = (
            site.folder / f"lone-{count}",
            [int(time.time()) + 4 + n / 4 for n in range(20)],
        )
        with site.inside():
            for due in dues:
                bulk.jobs(1, command=command(file), schedule=bulk.once_at(due))
        late = spread([at - due for at, due in zip(times_in(file, 20), dues, strict=True)])
        print(f"+{count:,} jobs: ready {spread(took, 1)} s; {share:.1%} of a core; late {late} ms")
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
    """2,000 ticket pages that refresh as a browser's do."""
    with site.inside():
        make.advisor("advisor", utcnow())
        bulk.queries(2000, "waiting")
        keys = db.session.scalars(sa.select(Query.key).order_by(Query.number)).all()
    ours, took = family(site.up()), []
    time.sleep(5)
    asks = [(n / len(keys) * 15, key) for n, key in enumerate(keys[20:])]
    asks += [
        (second + n / 10, key) for second in range(0, 14, 2) for n, key in enumerate(keys[:20])
    ]

    stamps = {}

    def ask(at, key):
        time.sleep(max(0, at - time.monotonic()))
        headers = {"HX-Request": "true", "HX-Target": "live_ticket", "X-Stamp": stamps.get(key, "")}
        answer = requests.get(f"{site.url}/ticket/{key}", headers=headers, timeout=60)
        answer.raise_for_status()
        if answer.text:
            stamps[key] = re.search(r'X-Stamp": "(\w+)', answer.text)[1]
        took.append(time.monotonic() - at)

    def refresh():
        began = time.monotonic()
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda each: ask(began + each[0], each[1]), sorted(asks)))

    refresh()  # opens the pages, which is not measured
    took.clear()
    share = share_of_a_core(ours, refresh)
    print(f"{share:.0%} of a core; median answer {statistics.median(took) * 1000:.0f} ms")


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


def costs(site, _api):
    """What a run asks of the servers, less what they are asked when idle. On PostgreSQL only."""
    if not site.database_url:
        return
    with site.inside():
        name = db.session.scalar(sa.text("SELECT current_database()"))
        db.session.execute(sa.text(f'ALTER DATABASE "{name}" SET log_statement = "all"'))
        log = Path(db.session.scalar(sa.text("SHOW data_directory"))).with_name("log")
    ours = family(site.up())
    redis = Redis(unix_socket_path=str((site.data / "redis.sock").resolve()))

    def counts():
        text = log.read_text()
        return (
            len(re.findall(r"LOG: +(?:statement|execute)", text)),
            text.count(": COMMIT"),
            redis.info()["total_commands_processed"],
            sum(sum(each.cpu_times()[:2]) for each in ours) * 1000,
        )

    def over_a_while(count, gap):
        first, file = time.time() + 8, site.folder / f"costs-{count}"
        with site.inside():
            for n in range(count if gap else bool(count)):
                once = bulk.once_at(first + n * gap)
                bulk.jobs(1 if gap else count, command=command(file), schedule=once)
        before = counts()
        time.sleep(30)
        return [b - a for a, b in zip(before, counts(), strict=True)]

    names = "{:.2f} statements, {:.2f} commits, {:.1f} Redis commands, {:.1f} ms of Rota's CPU"
    time.sleep(3)
    quiet = over_a_while(0, 0)
    print("idle, each second:", names.format(*(each / 30 for each in quiet)))
    for label, count, gap in (("alone", 15, 1.1), ("in a burst", 1000, 0)):
        extra = ((b - a) / count for a, b in zip(quiet, over_a_while(count, gap), strict=True))
        print(f"a run {label}:", names.format(*extra))


PARTS = [bursts, sustained, reactions, idle, payloads, pages, job_figures, customers, costs]


def main():
    parts = {part.__name__: part for part in (*PARTS, tenfold, job_figures_tenfold, report)}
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
