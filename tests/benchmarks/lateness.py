"""How late runs start, beside a bare loop and two peers on the same work: `make bench`."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path

from tests.benchmarks import bulk
from tests.benchmarks.measuring import (
    command,
    family,
    floor,
    megabytes,
    percentile,
    spread,
    times_in,
)
from tests.support.servers import Postgres, RedisServer
from tests.support.site import Site
from tests.support.waiting import until

PEERS = Path(__file__).with_name("peers")
LONE, LONE_GAP = 100, 0.15


def installed(*requirements):
    home = Path(tempfile.gettempdir(), "rota-bench-" + requirements[0][:6])
    uv = Path(sys.executable).with_name("uv")
    subprocess.run([uv, "venv", "-q", "--allow-existing", "-p", sys.executable, home], check=True)
    install = [uv, "pip", "install", "-q", "--compile-bytecode", "-p", home, *requirements]
    subprocess.run(install, check=True)
    return home / "bin"


@contextmanager
def running(folder, *commands, **env):
    env = os.environ | {"PYTHONPATH": str(PEERS)} | env
    with (folder / "log").open("w") as log:
        started = [
            subprocess.Popen(c, cwd=folder, env=env, stdout=log, stderr=log) for c in commands
        ]
    try:
        yield started
    finally:
        for process in started:
            process.terminate()
            process.wait()


# Each contender takes a folder and a maker of plans, and yields its processes and start-up time.
@contextmanager
def the_floor(_folder, planned, _is_a_burst):
    floor(planned(1))
    yield [], None


@contextmanager
def apscheduler(folder, planned, _is_a_burst):
    programs = installed("apscheduler==3.11.*", "sqlalchemy")
    (folder / "plan.json").write_text(json.dumps(planned(10)))
    script = [programs / "python", PEERS / "apscheduler_peer.py", "plan.json"]
    with running(folder, script) as started:
        yield started, None


@contextmanager
def celery(folder, planned, is_a_burst):
    program, redis = (
        [installed("celery[redis]==5.7.*", "packaging") / "celery", "-A", "celery_peer"],
        RedisServer(),
    )
    # Ten children for a burst, as APScheduler has ten threads. Otherwise its default, one a core.
    children = ["-c", "10"] if is_a_burst else []
    parts = ([*program, "worker", "-l", "warning", *children], [*program, "beat"])
    (folder / "plan.json").write_text(json.dumps([]))
    began = time.monotonic()
    with running(folder, [*program, "worker", "-l", "info"], parts[1], BROKER=redis.url):
        until(lambda: " ready." in (folder / "log").read_text(), 60)
        took = time.monotonic() - began
    (folder / "plan.json").write_text(json.dumps(planned(10)))
    with running(folder, *parts, BROKER=redis.url) as started:
        yield started, took
    redis.stop()


def rota(on_postgres):
    @contextmanager
    def contender(folder, planned, _is_a_burst):
        postgres = on_postgres and Postgres(durable=True)
        site = Site(folder, database_url=postgres.new_database() if postgres else None)
        site.up()
        site.person("admin", "admin")
        site.close()
        site.processes.clear()
        began = time.monotonic()
        process, took = site.up(), time.monotonic() - began
        with site.inside():
            for (due, text), same in groupby(planned(8)):
                bulk.jobs(len(list(same)), command=text, schedule=bulk.once_at(due))
        try:
            yield [process], took
        finally:
            site.close()
            if postgres:
                postgres.remove()

    return contender


CONTENDERS = {
    "floor": the_floor,
    "apscheduler": apscheduler,
    "celery": celery,
    "rota-sqlite": rota(False),
    "rota-postgresql": rota(True),
}


def one_round(name, offsets):
    """On a fresh start and with no other schedule, as Celery's beat slows with each that it has."""
    with tempfile.TemporaryDirectory(prefix="rota-bench-") as folder:
        file, dues = Path(folder, "times"), []

        def planned(lead):
            start = int(time.time() + lead + 1)
            dues.extend(start + offset for offset in offsets)
            return [(due, command(file)) for due in dues]

        with CONTENDERS[name](Path(folder), planned, not any(offsets)) as (processes, start_up):
            time.sleep(max(0, dues[0] - 2.5 - time.time()))  # before any shell is started
            memory = megabytes(family(*processes))
            times_in(file, len(dues))
        late = [at - due for at, due in zip(times_in(file, len(dues)), dues, strict=True)]
    assert min(late) >= 0 or not name.startswith("rota"), "A run started early."
    return late, memory, start_up


def measure(options):
    """The contenders take turns, so that a slow spell of the machine falls on all alike."""
    lone = {
        name: one_round(name, [round(n * LONE_GAP, 2) for n in range(LONE)])
        for name in options.names
    }
    bursts = {name: [] for name in options.names}
    for _ in range(options.rounds):
        for name, found in bursts.items():
            found.append(one_round(name, [0] * options.burst))
    for name, (late, memory, start_up) in lone.items():
        cells = (
            spread(late),
            f"{percentile(late, 0.99) * 1000:.1f}",
            spread([each[0][-1] for each in bursts[name]], 1, 2),
            f"{memory:.0f}" if memory else "",
            spread([start_up, *(each[2] for each in bursts[name])], 1) if start_up else "",
        )
        print("|", " | ".join((name, *cells)), "|")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*", default=list(CONTENDERS))
    parser.add_argument("--burst", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    print(
        "Rota starts its shells in the 2 s before runs are due, and gives them their commands once",
        "their claims commit. The floor and the peers start theirs when the runs are due.\n",
    )
    print(f"| | Lone, ms | 99 in 100, ms | Last of {options.burst:,}, s | Idle, MB | Ready, s |")
    measure(options)


if __name__ == "__main__":
    main()
