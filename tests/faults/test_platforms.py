"""Real processes, on machines that are short of files, shut down whole, or have a stuck part."""

import signal
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import requests

from portal.executor import process_tree
from tests.faults import injection
from tests.faults.test_faults import gated, on_sqlite, start
from tests.support.site import ROTA, Client
from tests.support.waiting import until


def processes_of(api, kind):
    return [each for each in api.get("/system")["processes"] if each["kind"] == kind]


def test_rota_up_replaces_a_part_that_sits_on_the_write_lock_or_is_frozen(new_site):
    site = new_site(PYTHONPATH=Path(__file__).parents[2])
    up = site.start("up", program=[sys.executable, "-m", "tests.faults.stuck_write"])
    site.wait_for(schedulers=1, workers=1)
    api = site.person("admin", "admin")
    job = api.post("/jobs", {"name": "job", "command": "true"})
    [worker] = processes_of(api, "worker")
    with pytest.raises(requests.ConnectionError):
        Client(site.url).session.get(f"{site.url}/healthz?stick", timeout=60)
    api = Client(site.url, api.token)
    api.run_reaches(api.post(f"/jobs/{job['id']}/run")["id"], "succeeded")
    assert "The web server has been stuck" in up.log.read_text()
    assert [each["id"] for each in processes_of(api, "worker")] == [worker["id"]]

    frozen = psutil.Process(int(worker["id"].split("-")[-2]))
    frozen.send_signal(signal.SIGSTOP)
    until(lambda: not process_tree.lives(frozen))
    api.run_reaches(api.post(f"/jobs/{job['id']}/run")["id"], "succeeded")
    assert "The scheduler has been stuck" not in up.log.read_text()


@on_sqlite
def test_a_worker_that_may_open_few_files_says_what_it_holds_and_lets_the_rest_wait(cluster):
    limited = ["/bin/sh", "-c", 'ulimit -n 256; exec "$0" "$@"', ROTA]
    worker = cluster.start("worker", "--capacity", 200, program=limited)
    api = start(cluster, workers=0).person("admin", "admin")
    assert until(lambda: processes_of(api, "worker"))[0]["capacity"] == 36
    until(lambda: "holds 36 runs at once, not 200" in worker.log.read_text())
    # Output this long takes a file of its own.
    command = f"seq 9000; until [ -e {cluster.folder}/gate ]; do sleep 1; done"
    job = api.post("/jobs", {"name": "job", "command": command, "overlap": "allow"})
    for _ in range(130):
        api.post(f"/jobs/{job['id']}/run")
    until(lambda: len(api.items("/runs?state=running")) == 36)
    (cluster.folder / "gate").touch()
    until(lambda: len(api.items("/runs?state=succeeded")) == 130, 60)


def test_term_to_every_process_repeats_what_is_safe_and_cancels_nothing(new_site):
    site = new_site()
    up = site.up()
    api = site.person("admin", "admin")
    safe, safe_pids = gated(site, api, "safe", safe_to_repeat=True)
    unsafe, unsafe_pids = gated(site, api, "unsafe")
    command = f"trap '' TERM; echo up; until [ -e {site.folder}/gate ]; do sleep 0.1; done"
    job = api.post("/jobs", {"name": "patient", "command": command})
    patient = api.post(f"/jobs/{job['id']}/run")["id"]
    until(lambda: api.request("GET", f"/runs/{patient}/log").text)
    everything = [psutil.Process(up.pid), *psutil.Process(up.pid).children(recursive=True)]
    for process in reversed(everything):
        with suppress(psutil.NoSuchProcess):
            process.terminate()
    until(lambda: "Waiting for these runs" in up.log.read_text())
    (site.folder / "gate").touch()
    assert up.wait(60) == 0
    site.up()
    api = Client(site.url, api.token)
    assert api.run_reaches(safe, "succeeded")["attempts"] == 2
    assert api.get(f"/runs/{patient}")["state"] == "succeeded"
    assert (
        api.get(f"/runs/{unsafe}")["reason"]
        == "It was sent TERM as its worker was being shut down."
    )
    assert [len(file.read_text().split()) for file in (safe_pids, unsafe_pids)] == [2, 1]


@on_sqlite
def test_a_drained_worker_is_still_drained_after_a_restart(cluster):
    api = start(cluster).person("admin", "admin")
    [worker] = processes_of(api, "worker")
    api.post(f"/system/workers/{worker['id']}/drain")
    for number in (signal.SIGTERM, signal.SIGKILL):
        fresh = injection.replace(cluster, *injection.living(cluster, "worker"), number)
        until(lambda fresh=fresh: "was drained before it restarted" in fresh.log.read_text())
    job = api.post("/jobs", {"name": "job", "command": "true"})
    run = api.post(f"/jobs/{job['id']}/run")
    assert "is drained" in run["reason"]
    [worker] = processes_of(api, "worker")
    api.post(f"/system/workers/{worker['id']}/undrain")
    api.run_reaches(run["id"], "succeeded")
