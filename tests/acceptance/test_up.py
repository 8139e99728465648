"""`rota up`, as a newcomer meets it."""

import re
import signal
import stat
import sys

import psutil
import pytest
import requests

from portal.executor import process_tree
from tests.support.site import PASSWORD, Client
from tests.support.waiting import free_port, until

QUERY = {"name": "A", "email": "a@example.com", "subject": "S", "body": "B"}


def family(process):
    return psutil.Process(process.pid).children(recursive=True)


def all_gone(processes):
    return not any(map(process_tree.lives, processes))


def admin_of(site):
    site.command(
        "user", "add", "me@example.com", "--role", "admin", "--password-stdin", stdin=PASSWORD
    )
    return Client(site.url, site.command("token", "create", "me@example.com").stdout.strip())


def test_start_refuse_a_second_and_stop_cleanly(new_site):
    site = new_site("deep-" * 30)
    up = site.up()
    printed = up.log.read_text()
    assert site.url in printed and str(site.data) in printed and "rota --help" in printed
    link = re.search(r"http://\S+/setup/\S+", printed)[0]
    assert requests.get(link).status_code == 200
    socket_folder = (site.data / "redis.sock").resolve().parent
    assert [stat.S_IMODE(path.stat().st_mode) for path in (site.data, socket_folder)] == [0o700] * 2

    for args, said in [
        (["--port", free_port()], "already running"),
        (["--data", "other"], "already in use"),
    ]:
        refused = site.command("up", *args, check=False)
        assert (refused.returncode, said in refused.stderr, refused.stderr.count("\n")) == (
            2,
            True,
            1,
        )

    api = admin_of(site)
    assert requests.get(link).status_code == 404
    job = api.post("/jobs", {"name": "long", "command": "sleep 600"})
    run = api.run_reaches(api.post(f"/jobs/{job['id']}/run")["id"], "running")
    everything = until(lambda: any(p.name() == "sleep" for p in family(up)) and family(up))
    up.send_signal(signal.SIGINT)
    assert up.wait(40) == 0
    assert all_gone(everything) and not socket_folder.exists()
    assert "Traceback" not in up.log.read_text()

    again = site.up()
    assert "/setup/" not in again.log.read_text()
    assert api.get(f"/runs/{run['id']}")["reason"] == "Cancelled because its worker was stopped."


def test_work_posted_before_a_kill_is_done_after_it(new_site):
    site = new_site()
    up, api = site.up(), admin_of(site)
    mark = site.folder / "ran"
    job = api.post(
        "/jobs", {"name": "j", "command": f"echo ran >> {mark}", "schedule": {"after": 6}}
    )
    tickets = [Client(site.url).post("/queries", QUERY) for _ in range(2)]
    everything = family(up)
    up.kill()
    until(lambda: all_gone(everything))
    assert not mark.exists()

    site.up()
    api.call("PUT", "/me/presence", {"presence": "on"})
    assert until(lambda: api.items("/me/assignments"))[0]["query_number"] == tickets[0]["number"]
    until(lambda: [run["state"] for run in api.items(f"/jobs/{job['id']}/runs")] == ["succeeded"])
    assert mark.read_text() == "ran\n"


def test_a_part_that_dies_is_restarted(new_site):
    site = new_site()
    up, api = site.up(), admin_of(site)
    titles = {part: " ".join(part.cmdline()) for part in psutil.Process(up.pid).children()}
    parts = [part for part, title in titles.items() if "guardian" not in title]
    assert len(parts) == 4
    for name in ("rota worker", "rota scheduler", "rota web") if sys.platform == "linux" else ():
        assert sum(name in title for title in titles.values()) == 1
    for part in parts:
        part.kill()
    until(lambda: up.log.read_text().count("Restarting it") == 4)
    site.wait_for(workers=1)
    job = api.post("/jobs", {"name": "j", "command": "true", "schedule": {"after": 6}})
    until(lambda: [run["state"] for run in api.items(f"/jobs/{job['id']}/runs")] == ["succeeded"])


def test_the_demo_runs_jobs_and_has_advisors_on_shift(new_site):
    site = new_site()
    up = site.up("--demo")
    sign_ins = dict(reversed(re.findall(r"  (\w+) +(sample-\S+) +\S+", up.log.read_text())))
    assert sign_ins.keys() == {"admin", "developer", "operator", "requester", "manager", "advisor"}
    admin, advisor = (
        Client(site.url, site.command("token", "create", sign_ins[r]).stdout.strip())
        for r in ("admin", "advisor")
    )
    until(lambda: advisor.items("/me/assignments") and admin.items("/runs?state=succeeded"))


def test_bad_usage_is_one_plain_line(new_site):
    site = new_site()
    for args in (
        ["user", "add", "nobody", "--role", "admin"],
        ["user", "add", "a@example.com"],
        ["token", "create", "a@example.com"],
        ["worker"],
        ["next", "@daily", "--tz", "Mars"],
    ):
        done = site.command(*args, check=False)
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), done


@pytest.mark.parametrize("args", [["--help"], ["next", "@daily"]])
def test_quick_commands_do_not_load_the_web_stack(new_site, args):
    loaded = new_site(PYTHONPROFILEIMPORTTIME=1).command(*args).stderr
    modules = {line.rpartition("|")[2].strip() for line in loaded.splitlines()}
    assert "click" in modules and not modules & {"flask", "sqlalchemy", "redis", "gunicorn"}


def test_a_kill_while_it_prepares_the_database_leaves_nothing(new_site):
    site = new_site()
    up = site.start("up", "--demo")
    until((site.data / "rota.db").exists)
    everything = family(up)
    up.kill()
    until(lambda: all_gone(everything))
    site.up()


def test_a_database_in_another_encoding_is_refused_plainly(new_site, postgres):
    postgres.sql("CREATE DATABASE plain ENCODING 'SQL_ASCII' LOCALE 'C' TEMPLATE template0")
    done = new_site(database_url=postgres.url("plain")).command("migrate", check=False)
    assert (done.returncode, "must be UTF8" in done.stderr, done.stderr.count("\n")) == (2, True, 1)
