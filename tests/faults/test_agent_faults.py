"""Agents whose portal goes away, and whose answers are lost or repeated."""

import json
import os
import signal
import time
from collections import Counter

import psutil
import pytest
import requests
import sqlalchemy as sa

from portal.db import db
from portal.executor import process_tree
from portal.runtime.heartbeats import LEASE
from portal.scheduler.runs.models import Run, RunEvent
from tests.support.agents import machine_reaches, start_agent
from tests.support.http import WebServer
from tests.support.waiting import until


def run(api, name, **body):
    job = api.post("/jobs", {"name": name, "pool": "dmz", **body})
    return api.post(f"/jobs/{job['id']}/run")["id"]


def log_of(api, run_id):
    return api.request("GET", f"/runs/{run_id}/log").text


class Unreliable:
    """Passes calls on to the portal, which acts on each, and spoils the answers in turn."""

    def __init__(self, url):
        self.url, self.spoiled, self._last_claim = url, Counter(), None

    def __call__(self, seen):
        if len(seen.body) > 2**20:  # as nginx does by default
            return 413, {}, b""
        call, answer = seen.path.rpartition("/")[2], self._send(seen)
        has_work = call == "poll" and json.loads(answer.content).get("attempts")
        if call != "poll" or has_work:
            self.spoiled[call] += 1
            if self.spoiled[call] % 2:
                self._send(seen)  # as a load balancer may, when it tries another server
                return 502, {}, b""
        if has_work:
            self._last_claim = answer.content
        elif call == "poll" and self._last_claim:
            repeated, self._last_claim = self._last_claim, None
            self.spoiled["repeated"] += 1
            return 200, {}, repeated
        return answer.status_code, {}, answer.content

    def _send(self, seen):
        with requests.Session() as session:
            session.trust_env = False
            return session.post(self.url + seen.path, seen.body, headers=dict(seen.headers))


def test_lost_and_repeated_answers_start_nothing_twice_and_lose_nothing(new_site, tmp_path):
    site = new_site()
    site.up()
    api, evidence = site.person("admin", "admin"), tmp_path / "evidence"
    site.command("team", "grant", "main", "--pool", "dmz", "--worker-account")
    with WebServer() as relay:
        unreliable = Unreliable(site.url)
        for call in ("enrol", "start", "poll", "report", "stop"):
            relay.answers[f"/api/v1/agent/{call}"] = unreliable
        agent = start_agent(site, "app1", url=relay.url)
        command = f"echo $ROTA_RUN_ID | tee -a {evidence}"
        run_ids = [run(api, f"job {number}", command=command) for number in range(4)]
        for run_id in run_ids:
            assert api.run_reaches(run_id, "succeeded")["attempts"] == 1
            assert log_of(api, run_id) == f"{run_id}\n"
        until(lambda: unreliable.spoiled["repeated"])
        agent.terminate()
        assert agent.wait(20) == 0
    assert sorted(map(int, evidence.read_text().split())) == run_ids
    assert min(unreliable.spoiled[call] for call in ("enrol", "start", "poll", "report")) >= 2
    assert [each["name"] for each in api.get("/machines")["items"]] == ["app1"]


@pytest.mark.parametrize("backend", ["postgresql"])
def test_the_portal_is_away_for_longer_than_a_lease_and_an_agent_dies_meanwhile(cluster, tmp_path):
    web, gate = cluster.start("web"), tmp_path / "gate"
    for part in ("scheduler", "worker"):
        cluster.start(part)
    cluster.wait_for(schedulers=1, workers=1)
    api = cluster.person("admin", "admin")
    cluster.command("team", "grant", "main", "--pool", "dmz", "--worker-account")
    start_agent(cluster, "stays")
    dying = start_agent(cluster, "dies")
    for name in ("stays", "dies"):
        machine_reaches(api, name)
    script = f"echo before; until [ -e {gate} ]; do sleep 0.05; done; seq 500000; touch {gate}.done"
    going = run(api, "going", machine="stays", command=script, safe_to_repeat=True)
    doomed = run(api, "doomed", machine="dies", command="echo $$; sleep 600")
    until(lambda: log_of(api, going))
    command = psutil.Process(int(until(lambda: log_of(api, doomed))))

    os.killpg(web.pid, signal.SIGKILL)
    away_until = time.monotonic() + LEASE.total_seconds() + 3
    gate.touch()
    dying.kill()
    until(tmp_path.joinpath("gate.done").exists)
    until(lambda: not process_tree.lives(command))
    time.sleep(max(0, away_until - time.monotonic()))  # the outage itself
    cluster.start("web")
    cluster.wait_for(schedulers=1)

    everywhere = run(api, "everywhere", on_every_machine=True, command="true")
    assert api.run_reaches(going, "succeeded")["attempts"] == 1
    assert log_of(api, going) == "before\n" + "".join(f"{n}\n" for n in range(1, 500_001))
    assert "stopped answering" in api.run_reaches(doomed, "lost")["reason"]
    assert "dies" in api.run_reaches(everywhere, "failed")["reason"]
    with cluster.inside():
        history = db.session.scalars(sa.select(RunEvent.state).filter_by(run_id=going))
        assert list(history) == ["running", "succeeded"]
        items = sa.select(Run.machine, Run.state).filter_by(box_run_id=everywhere)
        assert dict(db.session.execute(items).all()) == {"stays": "succeeded", "dies": "failed"}
