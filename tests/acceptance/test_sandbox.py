"""What a sandboxed command cannot do to a real Rota, which runs as a user who is not root.

Each probe is run twice: by the team `main`, which has the worker's own account, to show that it
works, and then by a team that has a sandbox. That team's grant adds, read-only, the folder that
holds all of Rota's files, so nothing is safe merely by being somewhere else.
"""

import itertools
import socket
import sys
from contextlib import suppress

import psutil
import pytest

from portal.executor import process_tree
from portal.executor.sandbox import landlock
from tests.support.agents import machine_reaches
from tests.support.servers import RedisServer
from tests.support.site import Client
from tests.support.unprivileged import Unprivileged
from tests.support.waiting import until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="A sandbox needs Linux.")
numbers = itertools.count()
ROTAS_FILES = (
    *("site/data/rota.db", "site/data/secret-key", "private/settings.txt"),
    *("private/backup.zip", "code/portal/settings.py", "home/.pgpass"),
)


class Company:
    def __init__(self, user, site):
        self.user, self.site = user, site
        self.supervisor = site.up()
        teams = ("--team", "main", "--team", "red", "--team", "blue", "--team", "spare")
        site.command("user", "add", "admin@example.com", "--role", "admin", *teams)
        self.api = Client(
            site.url, site.command("token", "create", "admin@example.com").stdout.strip()
        )
        site.command("team", "grant", "red")

    def start(self, team, **body):
        job = self.api.post("/jobs", {"name": f"job-{next(numbers)}", "team": team, **body})
        return self.api.post(f"/jobs/{job['id']}/run")["id"]

    def log(self, run_id):
        return self.api.request("GET", f"/runs/{run_id}/log").text

    def run(self, team, **body):
        run = self.api.run_reaches(self.start(team, **body), "succeeded", "failed")
        return run | {"log": self.log(run["id"])}

    def process(self, *words):
        for each in psutil.Process(self.supervisor.pid).children(recursive=True):
            with suppress(psutil.Error):
                if each.cmdline() == list(words):
                    return each

    def only_outside(self, *probes, pool="default"):
        """Each answer is in the output, so a sandbox that does not start cannot pass."""
        command = "\n".join(
            f"if ({probe}) >/dev/null 2>&1; then echo can; else echo cannot; fi" for probe in probes
        )
        for team, expected in (("main", "can"), ("red", "cannot")):
            answers = self.run(team, command=command, pool=pool)["log"].split()
            assert dict(zip(probes, answers, strict=True)) == dict.fromkeys(probes, expected)


def connecting(family, address):
    code = f"import socket; socket.socket(socket.{family}).connect({address!r})"
    return f'/usr/bin/python3 -c "{code}"'


@pytest.fixture(scope="module")
def user():
    user = Unprivileged()
    yield user
    user.close()


@pytest.fixture(scope="module")
def code(user):
    return user.copy_of_the_code(user.folder / "code")


@pytest.fixture(scope="module")
def company(user, code):
    (hidden_by_setting := user.folder / "private").mkdir()
    user.give(hidden_by_setting)
    site = user.site(
        PYTHONPATH=code,
        ROTA_SANDBOX_HIDE=hidden_by_setting,
        ROTA_SANDBOX_HOMES=user.folder / "homes",  # where the data folder's cover does not reach
    )
    for file in (hidden_by_setting / "settings.txt", user.home / ".pgpass"):
        file.write_text("private")
        user.give(file)
    (user.folder / "public").write_text("for everyone\n")
    try:
        company = Company(user, site)
        site.command("team", "grant", "blue")
        site.command("team", "grant", "red", "--folder", user.folder)
        site.command("backup", hidden_by_setting / "backup.zip")
        yield company
    finally:
        site.close()
        print(site.logs())


def test_nothing_is_root_and_the_granted_folder_is_there(company, user):
    assert psutil.Process(company.supervisor.pid).uids().effective != 0
    run = company.run("red", command=f"cat {user.folder}/public; whoami; id -u")
    assert run["log"].splitlines()[:2] == ["for everyone", "sandbox"]
    assert run["log"].splitlines()[2] != "0"


def reading_and_changing(files):
    return [f"{probe} {file}" for file in files for probe in ("head -c 1", "true >>")]


def test_it_can_neither_read_nor_change_rotas_files(company, user):
    company.only_outside(*reading_and_changing(user.folder / name for name in ROTAS_FILES))


def test_it_does_not_start_while_its_folder_holds_a_settings_file_or_a_backup(company, user):
    settings, backup = company.site.folder / "rota.env", company.site.folder / "backup.zip"

    def is_refused_for(file):
        run = company.run("red", command=f"cat {file}")
        file.unlink()
        return run["log"] == "" and f"it holds Rota's file {file}" in run["reason"]

    settings.write_text("private")
    assert is_refused_for(settings)
    company.site.command("team", "grant", "red")
    company.site.command("backup", backup)
    company.site.command("team", "grant", "red", "--folder", user.folder)
    assert is_refused_for(backup)


def test_it_cannot_read_rotas_libraries(company):
    company.only_outside(f"cat {psutil.__file__}")


def test_it_cannot_reach_the_private_redis(company):
    path = (company.site.data / "redis.sock").resolve()
    company.only_outside(connecting("AF_UNIX", str(path)))
    refused = company.site.command("team", "grant", "spare", "--folder", path.parent, check=False)
    assert "hidden from every sandbox" in refused.stderr


def test_it_cannot_see_or_signal_rotas_processes(company):
    pid = company.supervisor.pid
    environments = "cat /proc/*/environ | grep -a 'ROTA_DAT[A]='"
    company.only_outside(f"kill -0 {pid}", f"cat /proc/{pid}/cmdline", environments)


def test_on_an_agent_it_cannot_read_any_agents_credential_or_the_portals_files(company, user):
    site, own, other = company.site, user.folder / "agent", user.folder / "other-agent"

    def start_agent(data, *options):
        token = site.command("agent-token", "--pool", "dmz").stdout.strip()
        where = ("--url", site.url, "--data", data, "--name", data.name)
        return site.start("agent", *where, "--token", token, *options, ROTA_DATA="")

    agent = start_agent(own)
    machine_reaches(company.api, "agent")
    enrolling = start_agent(other, "--enrol-only")  # the first has to learn of it as it runs
    site.command("team", "grant", "main", "--pool", "dmz", "--worker-account")
    site.command("team", "grant", "red", "--pool", "dmz", "--folder", user.folder)
    assert enrolling.wait(30) == 0
    credentials = reading_and_changing(each / "agent-credential" for each in (own, other))
    company.only_outside(
        *credentials,
        *reading_and_changing(user.folder / name for name in ROTAS_FILES),
        f"kill -0 {agent.pid}",
        f"cat /proc/{agent.pid}/environ",
        pool="dmz",
    )
    company.only_outside(*credentials)


def test_it_cannot_reach_another_teams_folder_or_running_command(company):
    script = "#!/bin/sh\necho kept > ~/diary; echo up; exec sleep 987"
    run_id = company.start("blue", command=script)
    until(lambda: company.log(run_id))
    sleeper = until(lambda: company.process("sleep", "987"))
    data, diary = company.site.data, company.user.folder / "homes/*/diary"
    company.only_outside(
        f"cat {diary} || cat ~/diary",
        f"touch {diary}",
        f"find {data} /sandbox -name run-{run_id} | grep .",
        f"cat {data}/scripts/*/sandbox-*/run/outputs",
        f"kill -0 {sleeper.pid}",
    )
    company.api.post(f"/runs/{run_id}/cancel")
    company.api.run_reaches(run_id, "cancelled")
    assert company.run("blue", command="cat ~/diary")["log"] == "kept\n"


def test_it_cannot_reach_an_abstract_socket(company):
    if landlock.version() < 6:
        pytest.skip("This kernel cannot close abstract sockets.")
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(name := f"\0{company.user.folder.name}")
        server.listen()
        company.only_outside(connecting("AF_UNIX", name))


def test_what_it_has_made_read_only_in_tmp_is_removed(company):
    deep = "import os\nfor _ in range(1200): os.mkdir('d'); os.chdir('d')"
    command = (
        f'cd /tmp; /usr/bin/python3 -c "{deep}"; mkdir -p a/b; touch a/b/c; chmod 0 a/b a /tmp'
    )
    assert company.run("red", command=command)["state"] == "succeeded"
    assert list(company.site.data.glob("scripts/*/sandbox-*")) == []


def test_a_greedy_script_fails_with_no_root(company):
    hog = "/usr/bin/python3 -c 'import time; kept = b\"x\" * 200_000_000; time.sleep(99)'"
    run = company.run("red", command=hog, memory_limit="64 MB")
    assert (run["state"], run["reason"]) == ("failed", "Stopped at its memory limit of 64 MB.")


def test_a_grant_that_the_worker_cannot_honour_is_reported_at_once(company):
    grant = ("team", "grant", "spare")
    refused = company.site.command(*grant, "--folder", company.site.data, check=False)
    assert refused.returncode == 2 and "hidden from every sandbox" in refused.stderr
    warned = company.site.command(*grant, "--account", "nobody")
    assert "It was not started as root" in warned.stderr


def test_its_processes_die_with_a_killed_worker(company):
    company.start("red", command="setsid sleep 986 & wait")
    sleeper = until(lambda: company.process("sleep", "986"))
    above = sleeper.parents()
    place = [each.pid for each in above].index(company.supervisor.pid) - 1
    above[place].kill()
    until(lambda: not any(map(process_tree.lives, [sleeper, *above[:place]])))
    company.site.wait_for(workers=1)


def test_the_database_and_redis_are_closed_and_other_ports_are_open(user, code, postgres, request):
    if not landlock.can_close([1]):
        pytest.skip("This kernel cannot close ports.")
    redis = RedisServer()
    request.addfinalizer(redis.stop)
    servers = {"database_url": postgres.new_database(), "redis_url": redis.url}
    site = user.site("servers", PYTHONPATH=code, **servers)
    request.addfinalizer(site.close)
    company = Company(user, site)
    ports = (postgres.port, redis.port)
    company.only_outside(*(connecting("AF_INET", ("127.0.0.1", port)) for port in ports))
    for port in ports:
        call = company.run("red", http={"url": f"http://127.0.0.1:{port}/"})
        assert f"Port {port} is closed to this team" in call["reason"]
    portal = connecting("AF_INET", ("127.0.0.1", site.port))
    assert company.run("red", command=portal)["state"] == "succeeded"
    assert company.run("red", http={"url": f"{site.url}/healthz"})["state"] == "succeeded"
