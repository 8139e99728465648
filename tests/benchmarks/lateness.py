"""How late runs start, beside a bare loop that spawns the same commands: `make bench`."""

import argparse
import statistics
import subprocess
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from portal.accounts import people
from portal.db import transaction, utcnow
from tests.support import make
from tests.support.servers import Postgres
from tests.support.site import Site
from tests.support.waiting import until


def command(file):
    return f"date +%s.%N >> {file}"


def times_in(file, count):
    until(lambda: file.exists() and file.read_text().count("\n") >= count, 300, every=0.5)
    return sorted(map(float, file.read_text().split()))


def floor(file, dues):
    children = []
    for due in dues:
        if (wait := due - time.time()) > 0:
            time.sleep(wait)
        children.append(subprocess.Popen(["/bin/sh", "-c", command(file)]))
    for child in children:
        child.wait()


def in_rota(site):
    def schedule(file, dues):
        with site.inside(), transaction():
            user = people.by_email("admin@example.com")
            for number, due in enumerate(dues):
                at = {"at": datetime.fromtimestamp(due, UTC)}
                make.job(
                    user, utcnow(), name=f"{file.name}-{number}", command=command(file), schedule=at
                )
        assert time.time() < dues[0] - 2, "making the jobs took too long"
        time.sleep(dues[-1] - time.time() + 0.5)

    return schedule


def lateness(run, file, offsets, lead):
    start = int(time.time() + lead)
    dues = [start + offset for offset in offsets]
    run(file, dues)
    return [at - due for at, due in zip(times_in(file, len(dues)), dues, strict=True)]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--burst", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    folder, postgres = Path(tempfile.mkdtemp()), Postgres(durable=True)
    print(f"{'':12}{'lone: median':>14}{'worst':>8}   last of {options.burst}, each round (ms)")
    for name, url in (("floor", None), ("SQLite", None), ("PostgreSQL", postgres.new_database())):
        site, run, lead = Site(folder / name, database_url=url), floor, 2
        if name != "floor":
            site.up(), site.person("admin", "admin")
            run, lead = in_rota(site), 5
        lone = lateness(run, folder / f"{name}-lone", [n * 0.4 for n in range(30)], lead)
        lead += options.burst / 50 * (run is not floor)
        last = [
            lateness(run, folder / f"{name}-{n}", [0] * options.burst, lead)[-1]
            for n in range(options.rounds)
        ]
        site.close()
        rounds = " ".join(f"{each * 1000:.0f}" for each in last)
        print(f"{name:12}{statistics.median(lone) * 1000:14.1f}{max(lone) * 1000:8.1f}   {rounds}")
    postgres.remove()


if __name__ == "__main__":
    main()
