"""How soon and how often runs start, each beside a bare loop. `scale.py` calls these."""

import re
import statistics
import time
from functools import partial
from itertools import groupby
from pathlib import Path

import psutil
import sqlalchemy as sa
from redis import Redis

from portal.clock import utcnow
from portal.db import db
from portal.desk.models import Assignment
from portal.scheduler.runs.models import Attempt, OutputChunk, Run
from tests.benchmarks import bulk
from tests.benchmarks.measuring import (
    command,
    cpu_seconds,
    family,
    floor,
    machines_cpu_seconds,
    megabytes,
    spread,
    times_in,
)
from tests.support import make
from tests.support.waiting import until


def lone_runs(site):
    """Returns how late 20 runs start, in ms."""
    file = site.folder / f"lone-{time.time()}"
    dues = [int(time.time()) + 4 + n / 4 for n in range(20)]
    with site.inside():
        for due in dues:
            bulk.jobs(1, command=command(file), schedule=bulk.once_at(due))
    return spread([at - due for at, due in zip(times_in(file, 20), dues, strict=True)])


def floors_lone_run(site):
    file, dues = site.folder / f"floor-{time.time()}", [time.time() + n / 7 for n in range(1, 31)]
    floor([(due, command(file)) for due in dues])
    return [at - due for at, due in zip(times_in(file, len(dues)), dues, strict=True)]


def floors_burst(site, count):
    floor([(due := time.time(), command(file := site.folder / f"floor-{due}"))] * count)
    return times_in(file, count)[-1] - due


def last_of_a_burst(site, count):
    due, file = burst(site, count)
    times_in(file, count)
    time.sleep(3)
    times = times_in(file, count)
    assert len(times) == count and times[0] >= due, "A run was doubled, or early."
    return times[-1] - due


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
            ours.append(last_of_a_burst(site, count))
            bare.append(floors_burst(site, count))
        print(f"last of {count:,}, s: {spread(ours, 1, 2)}; floor {spread(bare, 1, 2)}")


def sustained(site, _api):
    """A little over half of the floor's rate, for a minute."""
    ours, file = family(site.up()), site.folder / "sustained"
    most = 3000 / floors_burst(site, 3000)
    with site.inside():
        bulk.jobs(asked := int(0.53 * most), command=command(file), schedule={"every": 1})
    time.sleep(10)
    began, before = time.time(), megabytes(ours)
    time.sleep(60)
    rate = sum(began <= each < began + 60 for each in times_in(file, 1)) / 60
    print(f"floor {most:.0f} a second; of {asked}, Rota started {rate:.0f}")
    print(f"memory {before:.0f} MB, then {megabytes(ours):.0f} MB")


def reactions(site, api):
    """From a request, an upstream job's end or a posted query, to the start or the offer."""
    site.up()
    print("the floor's lone run, ms:", spread(floors_lone_run(site)))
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


def sandboxed(site, _api):
    """Commands in a sandbox, which get no shell ahead. They print the time, as they can write no file."""
    site.command("team", "grant", "main")
    site.up()

    def lateness(dues):
        with site.inside():
            last = db.session.scalar(sa.select(sa.func.max(Run.id))) or 0
            for due, same in groupby(dues):
                bulk.jobs(len(list(same)), command="date +%s.%N", schedule=bulk.once_at(due))
            printed = sa.select(OutputChunk.data).join(Attempt).where(Attempt.run_id > last)
            time.sleep(dues[-1] - time.time())
            until(lambda: len(db.session.scalars(printed).all()) == len(dues), 120, every=2)
            times = sorted(map(float, db.session.scalars(printed)))
        return [at - due for at, due in zip(times, dues, strict=True)]

    lone = lateness([int(time.time()) + 5 + n / 4 for n in range(30)])
    print(f"lone, ms: {spread(lone)}; floor {spread(floors_lone_run(site))}")
    rounds = [
        (lateness([int(time.time()) + 7] * 1000)[-1], floors_burst(site, 1000)) for _ in range(3)
    ]
    ours, bare = zip(*rounds, strict=True)
    print(f"last of 1,000, s: {spread(ours, 1, 2)}; floor {spread(bare, 1, 2)}")


def workers(site, _api):
    """A burst of 1,000 for 1, 2 and 4 workers. On PostgreSQL only."""
    if not site.database_url:
        return
    with site.inside():
        backend = db.session.scalar(sa.select(sa.func.pg_backend_pid()))
        postmaster = psutil.Process(backend).parent()
    rota = [site.up()]
    for count in (1, 2, 4):
        rota += [site.start("worker", "--only", "runs") for _ in range(count - len(rota))]
        site.wait_for(workers=count)
        time.sleep(3)
        ours, bare, used = [], [], []
        for _ in range(3):
            due, file = burst(site, 1000)
            time.sleep(due - 0.2 - time.time())
            groups = [[each for each in family(*rota) if each.name() != "sh"], family(postmaster)]
            time.sleep(max(0, due - time.time()))
            before = [*map(cpu_seconds, groups), machines_cpu_seconds()]
            last = times_in(file, 1000, every=0.02)[-1]
            after = [*map(cpu_seconds, groups), machines_cpu_seconds()]
            used.append([(b - a) / (time.time() - due) for a, b in zip(before, after, strict=True)])
            ours.append(last - due)
            time.sleep(2)
            bare.append(floors_burst(site, 1000))
        cores = [statistics.median(each) for each in zip(*used, strict=True)]
        print(
            f"{count}: last of 1,000, s: {spread(ours, 1, 2)}; floor {spread(bare, 1, 2)};",
            "cores busy: Rota {:.2f}, PostgreSQL {:.2f}, the whole machine {:.2f}".format(*cores),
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
            cpu_seconds(ours) * 1000,
        )

    def over_a_while(count, gap):
        first, file = time.time() + 8, site.folder / f"costs-{time.time()}"
        with site.inside():
            for n in range(count if gap else bool(count)):
                once = bulk.once_at(first + n * gap)
                bulk.jobs(1 if gap else count, command=command(file), schedule=once)
        before = counts()
        time.sleep(30)
        return [b - a for a, b in zip(before, counts(), strict=True)]

    names = "{:.2f} statements, {:.2f} commits, {:.1f} Redis commands, {:.1f} ms of Rota's CPU"
    over_a_while(2, 1.1)  # so that what a process does only once is not counted
    quiet = over_a_while(0, 0)
    print("idle, each second:", names.format(*(each / 30 for each in quiet)))
    for label, count, gap in (("alone", 15, 1.1), ("in a burst", 1000, 0)):
        extra = ((b - a) / count for a, b in zip(quiet, over_a_while(count, gap), strict=True))
        print(f"a run {label}:", names.format(*extra))
