import os

import psutil
import pytest

from portal.accounts import teams
from portal.clock import utcnow
from portal.executor import process_tree, spool
from portal.scheduler.actions import manual_runs
from portal.scheduler.runs.attempts import output
from portal.text import iso
from tests.support import make
from tests.support.waiting import until


def alive(pid):
    return psutil.pid_exists(int(pid)) and process_tree.lives(psutil.Process(int(pid)))


def test_output_and_exit_code(start):
    run = start(command="echo out\r\necho err >&2\r\nprintf '\\377\\0'\r\nexit 3").ended()
    assert (run.state, run.exit_code, run.log) == ("failed", 3, b"out\nerr\n\xff\0")


def test_a_flood_keeps_its_start_and_its_end(start):
    run = start(command="echo first; yes 0123456789 | head -c 60000000; echo last").ended(60)
    assert run.state == "succeeded"
    log = run.log
    assert log.startswith(b"first\n0123") and log.endswith(b"last\n") and b"bytes left out" in log
    assert 9_900_000 < len(log) < spool.HEAD + spool.TAIL + 100


@pytest.mark.parametrize("backend", ["sqlite"])
class TestWhateverTheDatabase:
    def test_the_environment_is_the_jobs_own(self, start, monkeypatch):
        monkeypatch.setenv("ROTA_SECRET_KEY", "not for jobs")
        value = "a 'b' $(c) \"d\""
        run = start(command="env", env={"A": value, "B": "job"}, one_off={"B": "once"}).ended()
        env = dict(line.split("=", 1) for line in run.log.decode().splitlines())
        own = {"A": value, "B": "once", "ROTA_ATTEMPT": "1", "ROTA_RUN_ID": str(run.id)}
        assert env.items() >= (own | {"ROTA_DUE_AT": iso(run.due_at)}).items()
        shells = {"PWD", "OLDPWD", "SHLVL", "_"}
        assert env.keys() - own.keys() - shells == {
            "HOME",
            "USER",
            "LOGNAME",
            "LANG",
            "PATH",
            "ROTA_DATE",
            "ROTA_DUE_AT",
            "ROTA_OUTPUT",
            "ROTA_CORRELATION_ID",
            "ROTA_PROGRESS_URL",
        }

    def test_output_shows_while_it_runs_and_no_secret_does(self, start, secret, tmp_path):
        secret("TOKEN", "hunter2-secret")
        split = (
            f"printf 'is hunter2'; until [ -e {tmp_path}/go ]; do sleep 0.05; done; echo -secret"
        )
        run = start(command=f'echo "$TOKEN $$"; {split}', secrets=["TOKEN"])
        until(lambda: run.log.endswith(b"is "))
        pid = int(run.log.split()[1])
        assert "hunter2" not in " ".join(psutil.Process(pid).cmdline())
        (tmp_path / "go").touch()
        assert run.ended().log == b"*** %d\nis ***\n" % pid

    def test_cancel_kills_what_ignores_term(self, start, admin, monkeypatch):
        monkeypatch.setattr(process_tree, "KILL_AFTER", 1)
        run = start(command="sh -c 'trap \"\" TERM; echo $$; sleep 99' & wait")
        pid = until(lambda: run.log)
        manual_runs.cancel(admin, run.run, utcnow())
        assert (run.ended().state, run.reason) == ("cancelled", "Cancelled by admin@example.com.")
        until(lambda: not alive(pid))

    def test_each_attempt_has_its_own_output(self, start):
        command = 'echo "try $ROTA_ATTEMPT"; [ $ROTA_ATTEMPT = 2 ]'
        run = start(command=command, retries=3, retry_delay=0.2).ended()
        assert run.state == "succeeded"
        assert [output.whole(attempt.id) for attempt in run.attempt_rows] == [
            b"try 1\n",
            b"try 2\n",
        ]

    def test_another_account_needs_a_root_worker(self, start, admin):
        user = make.person("guest", "developer", teams=["guests"])
        teams.grant(
            admin, user.teams[0], teams.NewGrant(kind="account", account="nobody"), utcnow()
        )
        run = start(user, command="id -un > /dev/stdout").ended()
        if os.geteuid() == 0:
            assert (run.state, run.log) == ("succeeded", b"nobody\n")
        else:
            assert run.state == "failed" and "nobody" in run.reason and not run.log
