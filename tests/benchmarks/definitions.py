"""Planning and applying many jobs, beside adding as many to APScheduler: `make bench-definitions`.

Each time is that of the whole command, against a running Rota with durable commits. Meanwhile
other jobs are due four times a second, and their lateness shows how long the write held them up.
"""

import argparse
import subprocess
import tempfile
import time

import sqlalchemy as sa

from portal.clock import utcnow
from portal.db import db
from portal.scheduler.jobs.models import Job, JobState
from portal.scheduler.runs.models import Run
from tests.benchmarks.lateness import PEERS, installed
from tests.benchmarks.measuring import family, megabytes, peak_megabytes
from tests.benchmarks.workflows import running

BOX = 50  # jobs, with the box itself


def hour_of(n):
    """Never this hour or the next, so that none of them runs."""
    return (utcnow().hour + 2 + n // 60 % 21) % 24


def crontab(count, option):
    lines = (f"{n % 60} {hour_of(n)} * * * /opt/job{n} {option}\n" for n in range(count))
    return "".join(lines)


def jil(count, option):
    """Boxes, each with a chain of members that have an alert."""
    parts = []
    for n in range(count):
        if n % BOX == 0:
            parts.append(f"insert_job: j{n}\njob_type: BOX\ndate_conditions: 1\n")
            parts.append(f'days_of_week: mo-fr\nstart_times: "{hour_of(n)}:{n // BOX % 60:02}"\n')
            continue
        parts.append(f"insert_job: j{n}\nmachine: m1\nbox_name: j{n - n % BOX}\n")
        parts.append(f"command: /opt/job{n} {option}\nalarm_if_fail: 1\n")
        parts.append(f"condition: s(j{n - 1})\n" if n % BOX > 1 else "")
    return "".join(parts)


def yaml(count, option):
    """Half have a schedule, and each of the others follows the one before it."""
    parts = ["jobs:\n" if count else "jobs: []\n"]
    for n in range(count):
        parts.append(f"- name: y{n}\n  command: /opt/job{n} {option}\n  retries: 2\n")
        schedule = f"schedule: {{cron: {n // 2 % 60} {hour_of(n)} * * *, timezone: UTC}}"
        parts.append(f"  condition: s(y{n - 1})\n" if n % 2 else f"  {schedule}\n")
    return "".join(parts)


def timed(bench, clocks, label, *args):
    since, began = utcnow(), time.monotonic()
    bench.site.command(*args)
    took = time.monotonic() - began
    time.sleep(3)
    meanwhile = sa.select(Run.started_at, Run.due_at).where(Run.job_id.in_(clocks))
    runs = db.session.execute(meanwhile.where(Run.due_at >= since, Run.started_at.is_not(None)))
    worst = max((started - due).total_seconds() for started, due in runs)
    print(f"{label:32}{took:6.1f} s   other jobs were at worst {worst:.2f} s late", flush=True)


def undeleted():
    return db.session.scalar(sa.select(sa.func.count()).where(Job.state != JobState.DELETED))


def measure(bench, count, kind):
    site = bench.site
    firsts = (utcnow().replace(microsecond=250_000 * n) for n in range(4))
    clocks = [
        bench.add(schedule={"every": 1, "starts_at": at}, overlap="allow").id for at in firsts
    ]
    site.env |= {"ROTA_URL": site.url, "ROTA_TOKEN": bench.api.token}
    file = site.folder / f"jobs.{kind.__name__}"
    command = (
        ("apply", file) if kind is yaml else ("import", file, "--pool", "default", "--tz", "UTC")
    )
    for label, option in (("all new", "--all"), ("again", "--all"), ("all changed", "--all -v")):
        if label != "again":
            file.write_text(kind(count, option))
        if kind is yaml and label == "all new":
            timed(bench, clocks, "yaml, plan alone", "plan", file)
        timed(bench, clocks, f"{kind.__name__}, {label}", *command)
        assert undeleted() == count + len(clocks)
    if kind is yaml:
        timed(bench, clocks, "yaml, export", "export")
        file.write_text(yaml(0, ""))
        timed(bench, clocks, "yaml, all pruned", "apply", file, "--prune")
        assert undeleted() == len(clocks)
        ours = family(*site.processes)  # `rota import` does its work itself, and so is not counted
        peak, left = peak_megabytes(ours), megabytes(ours)
        print(f"one process reached {peak:.0f} MB; all of Rota now holds {left:.0f} MB")


def main():
    kinds = {kind.__name__: kind for kind in (crontab, jil, yaml)}
    parser = argparse.ArgumentParser()
    parser.add_argument("--jobs", type=int, default=10_000)
    parser.add_argument("--databases", nargs="+", default=["sqlite", "postgresql"])
    parser.add_argument("--formats", nargs="+", choices=kinds, default=list(kinds))
    options = parser.parse_args()
    python = installed("apscheduler==3.11.*", "sqlalchemy") / "python"
    with tempfile.TemporaryDirectory() as folder:
        began = time.monotonic()
        subprocess.run(
            [python, PEERS / "apscheduler_adding.py", str(options.jobs)], cwd=folder, check=True
        )
        print(f"APScheduler, {options.jobs:,} jobs{time.monotonic() - began:14.1f} s")
    for database in options.databases:
        print(f"\n{database}")
        for name in options.formats:
            with running(database == "postgresql") as bench:
                measure(bench, options.jobs, kinds[name])


if __name__ == "__main__":
    main()
