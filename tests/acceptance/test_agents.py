"""Real agents, beside a real portal."""

import stat
import sys
from datetime import datetime, timedelta
from pathlib import Path

import psutil
import pytest

from portal.clock import utcnow
from portal.executor import process_tree
from tests.support.agents import machine_reaches, start_agent
from tests.support.site import Site
from tests.support.waiting import free_port, until

# A None in sys.modules makes any import of that name fail.
WITHOUT_THE_PORTALS_LIBRARIES = """
import sys
sys.modules.update(dict.fromkeys(["flask", "sqlalchemy", "redis", "rq", "pydantic", "structlog"]))
from portal.cli.commands import main
main()
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("agents"))
    try:
        site.up()
        site.api = site.person("admin", "admin")
        yield site
    finally:
        site.close()
        print(site.logs())


@pytest.fixture
def pool(site, request):
    """A pool for this test alone, in which the team may run commands."""
    name = request.node.name[5:45].replace("_", "-")
    site.command("team", "grant", "main", "--pool", name, "--worker-account")
    return name


def run(site, pool, name, **body):
    job = site.api.post("/jobs", {"name": f"{pool} {name}", "pool": pool, **body})
    return site.api.post(f"/jobs/{job['id']}/run")["id"]


def log_of(site, run_id):
    return site.api.request("GET", f"/runs/{run_id}/log").text


def test_it_does_all_that_a_worker_does_with_none_of_its_libraries(site, pool, tmp_path):
    api, program = site.api, [sys.executable, "-c", WITHOUT_THE_PORTALS_LIBRARIES]
    agent = start_agent(site, "plain", pool, program=program)
    api.call("PUT", "/secrets/KEY", {"value": "hunter2-hunter2"})
    script = 'echo "$KEY"; seq 400000; echo rows=3 >"$ROTA_OUTPUT"; seq 300000 >report.txt'
    files = {"cwd": str(tmp_path), "artifacts": ["*.txt"]}
    busy = run(site, pool, "busy", command=script, secrets=["KEY"], **files)
    slow = run(site, pool, "slow", command="sleep 60", timeout=0.5)
    unwanted = run(site, pool, "unwanted", command="echo going; sleep 60")
    wait = run(site, pool, "wait", file={"path": f"{tmp_path}/*.csv", "steady_for": 1})
    call = run(site, pool, "call", http={"url": f"{site.url}/readyz", "outputs": ["database"]})

    until(lambda: log_of(site, unwanted) == "going\n")
    api.post(f"/runs/{unwanted}/cancel")
    (tmp_path / "prices.csv").write_text("1")
    assert api.run_reaches(busy, "succeeded")["outputs"] == {"rows": "3"}
    numbers = "".join(f"{n}\n" for n in range(1, 400_001))
    masked, _, rest = log_of(site, busy).partition("\n")
    assert ("hunter2" in masked, rest == numbers) == (False, True)
    kept = api.request("GET", f"/runs/{busy}/artifacts/1").content
    assert kept == (tmp_path / "report.txt").read_bytes()
    assert "time limit" in api.run_reaches(slow, "timed_out")["reason"]
    assert "admin@example.com" in api.run_reaches(unwanted, "cancelled")["reason"]
    assert api.run_reaches(wait, "succeeded")["outputs"] == {"path": f"{tmp_path}/prices.csv"}
    assert api.run_reaches(call, "succeeded")["outputs"] == {"database": "true"}

    process = psutil.Process(agent.pid)
    assert {each.raddr and each.raddr.port for each in process.net_connections()} == {site.port}
    folder = site.folder / "agent-plain"
    assert stat.S_IMODE((folder / "agent-credential").stat().st_mode) == 0o600
    key = (site.data / "secret-key").read_bytes()
    assert not any(key in each.read_bytes() for each in folder.rglob("*") if each.is_file())
    assert "Traceback" not in agent.log.read_text()


def test_sigterm_waits_for_its_runs_and_a_restart_needs_no_token(site, pool, tmp_path):
    first, gate = start_agent(site, "restarted", pool), tmp_path / "gate"
    going = run(site, pool, "going", command=f"until [ -e {gate} ]; do sleep 0.05; done")
    site.api.run_reaches(going, "running")
    until(lambda: len(psutil.Process(first.pid).children()) > 1)
    second = start_agent(site, "restarted", pool)
    assert second.wait(20) == 2
    assert "An agent is already running" in second.log.read_text()
    first.terminate()
    machine_reaches(site.api, "restarted", "stopping")
    later = run(site, pool, "later", command="true")
    gate.touch()
    assert first.wait(20) == 0
    assert site.api.get(f"/runs/{going}")["state"] == "succeeded"
    assert "No machine of the pool" in site.api.get(f"/runs/{later}")["reason"]
    site.start(*first.part)  # with the token again, as a service file may have it
    site.api.run_reaches(later, "succeeded")


def test_a_revoked_agent_stops_its_commands_and_exits(site, pool):
    agent = start_agent(site, "revoked", pool)
    going = run(site, pool, "going", command="echo $$; sleep 60")
    command = psutil.Process(int(until(lambda: log_of(site, going))))
    site.api.post(f"/machines/{machine_reaches(site.api, 'revoked')['id']}/revoke")
    assert agent.wait(20) == 2
    assert not process_tree.lives(command)
    again = start_agent(site, "revoked", pool)
    assert again.wait(20) == 2
    assert again.log.read_text().startswith("rota: The machine revoked has been revoked.")


@pytest.mark.parametrize("hours", [-3, 3])
def test_its_clock_may_be_wrong(site, hours, tmp_path):
    name, clock_file = f"clock{hours}", tmp_path / "clock"
    site.command("team", "grant", "main", "--pool", name, "--worker-account")
    clock_file.write_text(str(hours * 3600))
    program = [sys.executable, str(Path(__file__).parents[1] / "faults" / "stepped_clock.py")]
    start_agent(site, name, name, program=program, CLOCK_FILE=str(clock_file))
    until(lambda: round(machine_reaches(site.api, name)["skew"] / 3600) == hours)
    due = utcnow() + timedelta(seconds=2)
    command = "perl -MTime::HiRes=time -e 'print time'; sleep 0.3"  # which has the true time
    body = {"name": name, "pool": name, "command": command, "schedule": {"at": due.isoformat()}}
    job = site.api.post("/jobs", body)
    [made] = until(lambda: site.api.items(f"/jobs/{job['id']}/runs"))
    ended = site.api.run_reaches(made["id"], "succeeded")
    assert float(log_of(site, made["id"])) >= due.timestamp() - 0.001
    assert timedelta() < datetime.fromisoformat(ended["finished_at"]) - due < timedelta(seconds=30)


def test_what_cannot_work_is_refused_with_the_cause(site, tmp_path):
    def refusal(*options):
        done = site.command("agent", "--data", tmp_path, *options, check=False)
        assert done.returncode == 2
        return done.stderr

    token = site.command("agent-token", "--pool", "refusals").stdout.strip()
    assert "No machine is enrolled" in refusal("--url", site.url)
    assert "with --url" in refusal("--token", token)
    assert "plain HTTP only" in refusal("--url", "http://rota.example.com", "--token", token)
    assert "not valid" in refusal("--url", site.url, "--token", token[:-1])
    assert "--name" in refusal("--url", site.url, "--token", token, "--name", "two words")
    closed = f"http://127.0.0.1:{free_port()}"
    assert "refused the connection" in refusal("--url", closed, "--token", token)
    options = ("--url", site.url, "--token", f" {token}\n", "--name", "Kept", "--enrol-only")
    site.command("agent", "--data", tmp_path, *options)
    assert "begins rota_join_" in refusal("--token", site.api.token)
    assert "is enrolled as kept" in refusal("--name", "other")
    (tmp_path / "agent-credential").write_text("{")
    assert "is damaged" in refusal()
