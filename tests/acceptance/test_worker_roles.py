"""`rota worker --only runs` and `--only chores`."""

import signal

import pytest

from tests.support.waiting import until

CUSTOMER = {"name": "C", "email": "c@example.com", "subject": "Help", "body": "Please"}


@pytest.fixture
def site(cluster):
    cluster.start("scheduler")
    cluster.start("web")
    cluster.wait_for(schedulers=1)
    cluster.api = cluster.person("admin", "admin")
    cluster.person("advisor", "advisor").call("PUT", "/me/presence", {"presence": "on"})
    return cluster


def start_worker(site, role):
    before = site.readiness()["workers"]
    process = site.start("worker", "--only", role)
    site.wait_for(workers=before + 1)
    return process


def consumed_queues(site):
    redis = site.redis.client
    names = (redis.hget(key, "queues") for key in redis.smembers("rq:workers"))
    return {name.decode() for name in names if name}


def warnings(site):
    return " ".join(site.api.get("/system")["warnings"])


def test_a_worker_for_runs_follows_conditions_and_leaves_the_chores(site):
    api = site.api
    query = api.post("/queries", CUSTOMER)
    start_worker(site, "runs")
    first = api.post("/jobs", {"name": "first", "command": "true"})
    then = api.post("/jobs", {"name": "then", "command": "true", "condition": "s(first)"})
    api.post(f"/jobs/{first['id']}/run", {"release_dependants": True})
    until(lambda: api.items(f"/jobs/{then['id']}/runs?state=succeeded"))
    until(lambda: consumed_queues(site) == {"runs.default", "conditions"})
    assert api.get(f"/queries/{query['key']}")["state"] == "waiting"
    assert "no query is assigned" in warnings(site)

    start_worker(site, "chores")
    until(lambda: api.get(f"/queries/{query['key']}")["state"] == "offered")
    assert "--only" not in warnings(site)


def test_a_worker_for_chores_takes_no_run_and_stops_at_a_signal(site):
    api = site.api
    run = api.post(f"/jobs/{api.post('/jobs', {'name': 'j', 'command': 'true'})['id']}/run", {})
    worker = start_worker(site, "chores")
    query = api.post("/queries", CUSTOMER)
    until(lambda: api.get(f"/queries/{query['key']}")["state"] == "offered")
    assert api.get(f"/runs/{run['id']}")["reason"] == "No worker is running in the pool default."
    assert "no job runs" in warnings(site)
    [shown] = [each for each in api.get("/system")["processes"] if each["kind"] == "worker"]
    assert (shown["only"], shown["pools"], shown["capacity"]) == ("chores", [], 0)
    assert api.request("POST", f"/system/workers/{shown['id']}/drain").status_code == 409

    start_worker(site, "runs")
    api.run_reaches(run["id"], "succeeded")
    worker.send_signal(signal.SIGTERM)
    assert worker.wait(30) == 0


@pytest.mark.parametrize("option", [("--pool", "dmz"), ("--capacity", "5")])
def test_a_worker_for_chores_refuses_options_that_are_for_runs(new_site, option):
    done = new_site().command("worker", "--only", "chores", *option, check=False)
    assert (done.returncode, done.stderr) == (
        2,
        "rota: A worker that does only chores takes no --pool or --capacity.\n",
    )
