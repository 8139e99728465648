"""What boxes and conditions cost, beside as many independent runs: `make bench-workflows`."""

import argparse
import statistics
import tempfile
import time
import uuid
from contextlib import contextmanager

import psutil
import sqlalchemy as sa

from portal.accounts import people
from portal.clock import utcnow
from portal.db import db, transaction
from portal.scheduler.runs.models import Run
from tests.benchmarks import bulk
from tests.benchmarks.measuring import spread
from tests.support import make
from tests.support.servers import Postgres, RedisServer
from tests.support.site import Site
from tests.support.waiting import until


def cpu_seconds(process):
    """Its own time, without that of the commands that it starts."""
    return sum(psutil.Process(process.pid).cpu_times()[:2])


class Bench:
    def __init__(self, site):
        site.command("migrate")
        self.site, self.parts = site, [site.start(part) for part in ("worker", "scheduler", "web")]
        site.wait_for(schedulers=1, workers=1)
        self.api = site.person("admin", "admin")

    def add(self, name=None, **body):
        admin = people.by_email("admin@example.com")
        return make.job(admin, utcnow(), name=name or uuid.uuid4().hex, **body)

    def add_many(self, count, **body):
        with transaction():
            return [self.add(**body).name for _ in range(count)]

    def box_of(self, count, **body):
        box = self.add(box={})
        bulk.jobs(count, in_box=box.name, **body)
        return box

    def wait_until_done(self):
        is_open = sa.select(Run.id).where(Run.finished_at.is_(None)).limit(1)
        until(lambda: not db.session.scalar(is_open), 900, 0.25)

    def independent(self, count):
        """Returns the seconds from their due time to the last end, and the worker's CPU seconds."""
        due = time.time() + 7
        bulk.jobs(count, schedule=bulk.once_at(due))
        time.sleep(due - time.time() - 2.5)
        before = cpu_seconds(self.parts[0])
        time.sleep(2.5)
        self.wait_until_done()
        last = db.session.scalar(sa.select(sa.func.max(Run.finished_at)))
        return last.timestamp() - due, cpu_seconds(self.parts[0]) - before

    def timed(self, job, meanwhile=lambda run_id: None):
        before = cpu_seconds(self.parts[0])
        run_id = self.api.post(f"/jobs/{job.id}/run")["id"]
        meanwhile(run_id)
        self.wait_until_done()
        run = db.session.get_one(Run, run_id, populate_existing=True)
        assert run.state == "succeeded", run.reason
        return (run.finished_at - run.due_at).total_seconds(), cpu_seconds(self.parts[0]) - before

    def unrelated_delays(self, box):
        """Returns the seconds from a job's end to its dependant's start, while the box runs."""
        first = self.add()
        then = self.add(condition=f"s({first.name})")
        delays = []

        def probe(run_id):
            while not self.api.get(f"/runs/{run_id}")["finished_at"]:
                asked = self.api.post(f"/jobs/{first.id}/run", {"release_dependants": True})
                follows = until(
                    lambda: [r for r in make.runs_of(then)[len(delays) :] if r.finished_at],
                    120,
                    0.1,
                )
                ended = db.session.get_one(Run, asked["id"]).finished_at
                delays.append((follows[0].started_at - ended).total_seconds())

        self.timed(box, probe)
        return delays

    def share_of_a_core(self, seconds=30):
        def used():
            return sum(map(cpu_seconds, self.parts))

        time.sleep(2)
        before = used()
        time.sleep(seconds)
        return (used() - before) / seconds


def measure(bench, sizes, rounds):
    def row(label, samples):
        seconds, cpu = zip(*samples, strict=True)
        print(f"| {label} | {spread(seconds, 1, 2)} s | {spread(cpu, 1, 2)} s of worker CPU |")
        return statistics.median(seconds)

    boxes = {size: bench.box_of(size) for size in sizes}
    alone, boxed = [], {size: [] for size in sizes}
    for _ in range(rounds):
        alone.append(bench.independent(1000))
        for size, box in boxes.items():
            boxed[size].append(bench.timed(box))
    peer = row("1,000 independent runs", alone)
    for size, samples in boxed.items():
        took = row(f"A box of {size:,}", samples)
        if size == 1000:
            print(f"| The box of 1,000 against the independent runs | {took / peer:.2f} × | |")
    for size in (size for size in sizes if size >= 1000):
        delays = bench.unrelated_delays(boxes[size])
        print(
            f"| An unrelated s(job) during the box of {size:,} | {spread(delays)} ms | {len(delays)} samples |"
        )

    box = bench.add(box={})
    first = bench.add(in_box=box.name)
    names = bench.add_many(1000, in_box=box.name, condition=f"s({first.name})")
    bench.add(in_box=box.name, condition=" & ".join(f"s({name})" for name in names))
    row(
        "A box of 1, then 1,000, then 1 that names them all",
        [bench.timed(box) for _ in range(rounds)],
    )
    fan = bench.add(for_each=list(range(1000)), max_parallel=100)
    row("A fan-out of 1,000, 100 at once", [bench.timed(fan) for _ in range(rounds)])

    idle = bench.share_of_a_core()
    for _ in range(100):
        box = bench.add(box={})
        bench.add_many(5, in_box=box.name, condition='v(GO) = "yes"')
        bench.api.post(f"/jobs/{box.id}/run")
    print(
        f"| Idle; with 100 open boxes that wait for a global | {idle:.1%}; {bench.share_of_a_core():.1%} of a core | |"
    )


@contextmanager
def running(on_postgres):
    postgres, redis = on_postgres and Postgres(durable=True), RedisServer()
    with tempfile.TemporaryDirectory() as folder:
        site = Site(folder, postgres.new_database() if postgres else None, redis.url)
        try:
            bench = Bench(site)
            with site.inside():
                yield bench
        finally:
            site.close()
            redis.stop()
            if postgres:
                postgres.remove()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 300, 1000, 10_000])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--databases", nargs="+", default=["sqlite", "postgresql"])
    options = parser.parse_args()
    for database in options.databases:
        print(f"\n{database}: median (least-most)")
        with running(database == "postgresql") as bench:
            measure(bench, options.sizes, options.rounds)


if __name__ == "__main__":
    main()
