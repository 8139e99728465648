"""One test for each fault in docs/reliability.md, with real processes."""

import random
import re
import signal
import sys
import time
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

import psutil
import pytest
import requests
import sqlalchemy as sa

from portal.clock import utcnow
from portal.db import db, transaction
from portal.executor import process_tree, waiting_shells
from portal.runtime.heartbeats import LEASE
from portal.scheduler.runs.job_status import JobStatus
from tests.faults import broken_start, injection
from tests.faults.harness import Load
from tests.support.servers import Postgres, RedisServer
from tests.support.site import PASSWORD
from tests.support.waiting import until

on_postgresql = pytest.mark.parametrize("backend", ["postgresql"])
on_sqlite = pytest.mark.parametrize("backend", ["sqlite"])


def start(site, schedulers=1, workers=1, **options):
    for part in ["scheduler"] * schedulers + ["worker"] * workers:
        site.start(part, **options)
    site.start("web")
    site.wait_for(schedulers=schedulers, workers=workers)
    return site


def gated(site, api, name, **body):
    """A run that has started, and ends when the test opens the gate."""
    pids = site.folder / name
    command = (
        f"echo $$ >> {pids}; until [ -e {site.folder}/gate ]; do sleep 0.1; done; echo through"
    )
    job = api.post("/jobs", {"name": name, "command": command, **body})
    run = api.post(f"/jobs/{job['id']}/run")["id"]
    until(lambda: pids.exists() and pids.read_text())
    return run, pids


def form_session(site):
    session = requests.Session()
    page = session.get(f"{site.url}/sign-in").text
    token = page.partition('name="csrf_token" value="')[2].partition('"')[0]
    return lambda path, data: session.post(
        site.url + path, data | {"csrf_token": token}, allow_redirects=False
    )


@on_postgresql
def test_a_scheduler_is_frozen_holding_locks_and_then_one_is_killed(cluster):
    load = Load(start(cluster, schedulers=2))
    load.goes_on()
    first, second = injection.living(cluster, "scheduler")
    began = utcnow()
    with cluster.inside():
        holding = sa.text(
            "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND state = "
            "'idle in transaction' AND backend_xid IS NOT NULL AND now() - state_change > '30 ms'"
        )
        # Freeze it briefly, again and again, until it is caught in the middle of a transaction.
        for _ in range(150):
            first.send_signal(signal.SIGSTOP)
            time.sleep(0.04)
            if db.session.scalar(holding):
                break
            first.send_signal(signal.SIGCONT)
            time.sleep(0.003)
    first.send_signal(signal.SIGSTOP)
    load.goes_on(7)
    first.send_signal(signal.SIGCONT)
    second.kill()
    load.goes_on(7)
    assert load.finish().faults_found() == []
    assert load.states.keys() == {"succeeded"}
    assert max(late for _, due, late in load.ran() if due > began) < 3


@on_postgresql
def test_workers_are_killed_and_frozen(cluster):
    api = start(cluster).person("admin", "admin")
    [doomed] = injection.living(cluster, "worker")
    unsafe, unsafe_pids = gated(cluster, api, "unsafe")
    safe, safe_pids = gated(cluster, api, "safe", safe_to_repeat=True)
    payloads = [psutil.Process(int(file.read_text())) for file in (unsafe_pids, safe_pids)]
    cluster.command("team", "grant", "main", "--pool", "cold", "--worker-account")
    sleeper = cluster.start("worker", "--pool", "cold")
    cut_off, _ = gated(cluster, api, "cut-off", pool="cold")
    soon = api.post("/jobs", {"name": "taken", "command": "true", "schedule": {"after": 2}})

    doomed.kill()
    sleeper.send_signal(signal.SIGSTOP)
    killed_at = utcnow()
    cluster.start("worker")
    until(lambda: not any(map(process_tree.lives, payloads)))
    lost = api.run_reaches(unsafe, "lost")
    assert datetime.fromisoformat(lost["finished_at"]) - killed_at < timedelta(seconds=20)
    api.run_reaches(cut_off, "lost")
    until(lambda: len(api.items("/dead-letters")) == 2)

    (cluster.folder / "gate").touch()
    sleeper.send_signal(signal.SIGCONT)
    assert api.run_reaches(cut_off, "succeeded")["attempts"] == 1
    assert api.run_reaches(safe, "succeeded")["attempts"] == 2
    assert len(unsafe_pids.read_text().split()) == 1
    assert [run["state"] for run in api.items(f"/jobs/{soon['id']}/runs")] == ["succeeded"]
    until(lambda: [dead_letter["run_id"] for dead_letter in api.items("/dead-letters")] == [unsafe])


@on_postgresql
@pytest.mark.skipif(not waiting_shells.are_possible(), reason="Waiting shells need dash.")
def test_a_worker_is_killed_at_each_step_of_a_start(cluster):
    load = Load(start(cluster, workers=0), jobs=6)
    workers = [injection.start_breaking_worker(cluster, step) for step in broken_start.STEPS]
    for worker in workers:
        assert worker.wait(60) == -signal.SIGKILL
        shells = re.search("Shells: (.+)", worker.log.read_text())
        for pid in map(int, shells[1].split() if shells else ()):
            with suppress(psutil.NoSuchProcess):
                shell = psutil.Process(pid)
                until(lambda shell=shell: not process_tree.lives(shell))
    sound = cluster.start("worker")
    load.goes_on(1)
    injection.kill_waiting_shells(sound)
    load.goes_on(1)
    assert load.finish().faults_found() == []
    assert load.states["lost"] >= len(broken_start.STEPS) - 1  # all but the claim that was undone


@on_sqlite
def test_redis_is_flushed_and_then_down(cluster):
    load = Load(start(cluster))
    load.goes_on()
    cluster.redis.client.flushall()
    cluster.redis.stop()
    assert (
        form_session(cluster)(
            "/sign-in", {"email": "admin@example.com", "password": PASSWORD}
        ).status_code
        == 303
    )
    job = load.api.post("/jobs", {"name": "meanwhile", "command": "true"})
    load.api.run_reaches(load.api.post(f"/jobs/{job['id']}/run")["id"], "succeeded")
    load.goes_on(3)
    cluster.redis.start()
    until(
        lambda: (
            cluster.redis.client.zcard("rq:scheduler:scheduled_jobs")
            and cluster.redis.client.info()["blocked_clients"]
        )
    )
    assert load.finish().faults_found() == []
    assert (load.states.keys(), load.refused) == ({"succeeded"}, 0)


def test_the_database_is_away_for_longer_than_a_lease(new_site):
    database, redis = Postgres(), RedisServer()
    site = new_site(database_url=database.new_database(), redis_url=redis.url)
    try:
        site.command("migrate")
        api = start(site).person("admin", "admin")
        (early, _), post = gated(site, api, "ends-meanwhile"), form_session(site)
        long = api.post(
            "/jobs",
            {"name": "goes-on", "command": f"until [ -e {site.folder}/later ]; do sleep 0.1; done"},
        )
        late = api.run_reaches(api.post(f"/jobs/{long['id']}/run")["id"], "running")["id"]
        database.stop()
        stopped_at = utcnow()
        (site.folder / "gate").touch()
        page = post(
            "/ask", {"name": "A", "email": "a@example.com", "subject": "S", "body": "My long story"}
        )
        assert (page.status_code, page.headers["Retry-After"], "My long story" in page.text) == (
            503,
            "5",
            True,
        )
        assert (api.request("GET", "/jobs").status_code, site.readiness()["database"]) == (
            503,
            False,
        )
        # No heartbeat is later than the stop, so every lease has ended by this time.
        leases_end = stopped_at + LEASE + timedelta(seconds=1)

        def outage_has_outlasted_the_leases():
            assert site.readiness()["database"] is False
            assert all(process.poll() is None for process in site.processes)
            return utcnow() > leases_end and all(
                "heartbeat failed" in process.log.read_text() for process in site.processes
            )

        until(outage_has_outlasted_the_leases, 60, every=0.5)
        database.start()
        site.wait_for(workers=1)
        api.run_reaches(early, "succeeded")
        assert api.request("GET", f"/runs/{early}/log").text == "through\n"
        (site.folder / "later").touch()
        api.run_reaches(late, "succeeded")
        assert api.items("/dead-letters") == api.items("/alerts") == []
    finally:
        site.close()
        redis.stop()
        database.remove()


@on_sqlite
def test_sigterm_waits_and_a_second_signal_cancels(cluster):
    api = start(cluster).person("admin", "admin")
    [worker] = injection.living(cluster, "worker")
    run, _ = gated(cluster, api, "long")
    worker.terminate()
    until(lambda: f"{run} (long)" in worker.log.read_text())
    job = api.post("/jobs", {"name": "new", "command": "true"})
    new = api.post(f"/jobs/{job['id']}/run")["id"]
    until(lambda: "No worker is running" in api.get(f"/runs/{new}")["reason"])
    assert (worker.poll(), api.get(f"/runs/{run}")["state"]) == (None, "running")
    worker.terminate()
    assert (worker.wait(30), api.get(f"/runs/{run}")["state"]) == (0, "cancelled")

    cluster.start("worker")
    api.run_reaches(new, "succeeded")
    [fresh] = [each["id"] for each in api.get("/system")["processes"] if each["kind"] == "worker"]
    api.post(f"/system/workers/{fresh}/drain")
    until(lambda: api.get("/system")["pools"][0]["workers"] == 0)
    held = api.post(f"/jobs/{job['id']}/run")["id"]
    api.post(f"/system/workers/{fresh}/undrain")
    api.run_reaches(held, "succeeded")


@on_sqlite
def test_the_clock_steps_back_and_then_far_forward_across_slots(cluster):
    clock = cluster.folder / "clock"
    clock.write_text("0")
    stepped = {
        "program": [sys.executable, "-m", "tests.faults.stepped_clock"],
        "CLOCK_FILE": str(clock),
        "PYTHONPATH": str(Path(__file__).parents[2]),
    }
    load = Load(start(cluster, **stepped), pause=1, between_queries=3600)
    load.goes_on(3)
    clock.write_text("-4")
    load.goes_on(3)
    clock.write_text("7200")
    until(
        lambda: sum(due > utcnow() + timedelta(seconds=7100) for _, due, _ in load.ran()) > 200, 60
    )
    assert (
        load.finish(lambda: utcnow() + timedelta(seconds=7200)).faults_found(early_matters=False)
        == []
    )
    assert load.states.keys() == {"succeeded", "missed"}


@on_sqlite
@pytest.mark.skipif(
    not hasattr(psutil, "RLIMIT_FSIZE"), reason="only Linux can limit a running process's files"
)
def test_the_disk_fills(cluster):
    load = Load(start(cluster))
    load.goes_on()
    parts = [psutil.Process(each.pid) for each in cluster.processes]
    parts += psutil.Process(injection.living(cluster, "web")[0].pid).children()

    def limit_files_to(size):
        for part in parts:
            part.rlimit(psutil.RLIMIT_FSIZE, (size, psutil.RLIM_INFINITY))

    limit_files_to(8192)
    refused = load.api.request("POST", "/jobs", {"name": "new", "command": "true"})
    assert (refused.status_code, "disk" in refused.json()["message"]) == (503, True)
    # A customer tries five times a second, so three slots of each job fall due meanwhile.
    refused_before = load.refused
    until(lambda: load.refused > refused_before + 15)
    limit_files_to(psutil.RLIM_INFINITY)
    load.goes_on()
    assert load.finish().faults_found() == []
    with cluster.inside():
        assert db.session.scalar(sa.text("PRAGMA integrity_check")) == "ok"


@on_postgresql
def test_a_short_mix_of_faults_and_the_checker_itself(cluster):
    load, draw = Load(start(cluster, schedulers=2, workers=2), pause=0.3), random.Random(3)
    faults = injection.faults(cluster, draw)
    load.goes_on()
    for name in (
        "redeploy a worker",
        "kill a scheduler",
        "restart Redis",
        "kill a web process",
        "redeploy a worker",
        "freeze Redis",
    ):
        faults[name]()
        load.goes_on(1)

    def plan_everything_again():
        with cluster.inside(), transaction():
            db.session.execute(
                sa.update(JobStatus).values(
                    next_slot_at=utcnow().replace(microsecond=0) - timedelta(seconds=5)
                )
            )
        load.goes_on(6)

    plan_everything_again()
    assert len({each[:2] for each in load.ran()}) == len(load.ran())
    before = utcnow()
    with cluster.inside():
        db.session.execute(sa.text("ALTER TABLE runs DROP CONSTRAINT uq_runs_job_id_slot"))
    plan_everything_again()
    found = load.finish().faults_found()
    doubled = [each for each in found if "ran 2 times" in each]
    assert doubled and all(
        datetime.fromisoformat(each.partition(" for ")[2]) > before - timedelta(seconds=7)
        for each in doubled
    )
    assert all("2 times" in each or "accounted for once" in each for each in found)
    assert load.states.keys() == {"succeeded"}
