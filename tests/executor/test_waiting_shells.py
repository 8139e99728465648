"""Shells that are started before their runs are claimed."""

import errno
import os
import re
import signal
import sys

import psutil
import pytest

from portal.executor import process_tree, shell, waiting_shells
from portal.executor.grants import Grant
from portal.executor.waiting_shells import WaitingShell, WaitingShells
from tests.support.waiting import until

pytestmark = pytest.mark.skipif(not waiting_shells.are_possible(), reason="They need dash.")
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="Only root can use another account.")


@pytest.fixture
def waiting(executor, portal):
    """Waits until there are this many shells for the account, and returns their processes."""

    def found(account):
        shells = executor._processes.shells._shells.copy()[account].copy()
        return [psutil.Process(each.process.pid) for each in shells]

    def waiting(count, account=None):
        portal.expected = [(account, count)]
        until(lambda: len(executor._processes.shells._shells.get(account, ())) == count)
        portal.expected = []
        return found(account)

    return waiting


AWKWARD = "a'b\"c $HOME `id` \\ \n}; exit 9\n é" + "".join(map(chr, range(1, 256)))
SAME_EITHER_WAY = [
    {"command": "env | grep -v '^ROTA_\\(RUN_ID\\|OUTPUT\\|CORRELATION_ID\\|DUE_AT\\)' | sort"},
    {"command": 'printf %s "$A$B"', "env": {"A": "x" * 9000}, "one_off_env": {"B": AWKWARD}},
    {"command": 'echo "$0 $# $(umask) $(pwd)"; ls /proc/$$/fd/0 -l | grep -o /dev/null; cat'},
    {
        "command": "echo out > /dev/stdout; echo err > /dev/stderr; head -c 300000 /dev/zero | tr '\\0' x"
    },
    {"command": "echo one\nno-such-program\necho two"},
    {"command": "false; echo goes on; (exit 3)", "stop_on_error": False},
    {"command": "echo one\nif then", "stop_on_error": False},
    {"command": "trap 'echo bye' EXIT; alias exit=true; return 4"},
    {"command": "kill -TERM $$; sleep 5", "success_codes": [143]},
    {"command": 'set -x; echo "$-"; true'},
    {"command": "exec </etc/passwd; shift 1 2; exit 1 2", "stop_on_error": False},
    {"command": "echo hello", "cwd": "/no/such/folder"},
    {"command": "import sys; print(repr(sys.stdin.read()))", "shell": sys.executable},
    {
        "command": 'echo "a=$IFS" | tr -d "\\n" >> "$ROTA_OUTPUT"',
        "env": {"IFS": ":", "PATH": "/bin"},
    },
]


def test_a_command_cannot_tell_that_its_shell_was_waiting(start, waiting, monkeypatch):
    def outcome(fields):
        run = start(**fields).ended()
        return run.state, run.exit_code, run.log, run.outputs

    monkeypatch.setattr(shell, "spawn", spawn_only_collectors(shell.spawn))
    ahead = [waiting(1) and outcome(fields) for fields in SAME_EITHER_WAY]
    monkeypatch.undo()
    monkeypatch.setattr(shell, "for_a_waiting_shell", lambda _: None)
    assert ahead == [outcome(fields) for fields in SAME_EITHER_WAY]
    assert ahead[1][2].decode() == "x" * 9000 + AWKWARD


def spawn_only_collectors(spawn):
    def checked(attempt, launch, *args):
        assert "ROTA_OUTPUT" not in launch.variables
        return spawn(attempt, launch, *args)

    return checked


def test_a_waiting_shell_holds_nothing_of_a_job_and_a_secret_is_never_an_argument(start, waiting):
    [first, second] = waiting(2)
    assert set(first.environ()) == {"HOME", "USER", "LOGNAME", "LANG"}
    run = start(command="echo $$; cat /proc/$$/cmdline", secrets={"KEY": "hunter22"}).ended()
    assert run.log == b"%d\n/bin/sh\0-c\0. /dev/stdin\0" % first.pid
    assert start(command="echo $$").ended().log == b"%d\n" % second.pid


@pytest.mark.parametrize("fields", [{"stdin": "given"}, {"one_off_env": {"BIG": "x" * 70_000}}])
def test_input_or_a_very_long_script_gets_a_shell_of_its_own(start, waiting, fields):
    [spare] = waiting(1)
    run = start(command="echo $$", **fields).ended()
    assert run.state == "succeeded" and int(run.log) != spare.pid


def test_shells_that_were_killed_are_passed_over(start, waiting):
    for each in waiting(3):
        each.kill()
        until(lambda each=each: not process_tree.lives(each))
    run = start(command="echo ran").ended()
    assert (run.state, run.claims, run.log) == ("succeeded", 1, b"ran\n")


def test_a_shell_that_was_stopped_still_runs_its_command(start, waiting):
    waiting(1)[0].suspend()
    assert start(command="echo ran").ended().log == b"ran\n"


def test_a_command_gets_the_limit_on_open_files_from_before_it_was_raised(start, monkeypatch):
    monkeypatch.setattr(shell.Inherited, "open_files", 321)
    assert start(command="ulimit -n").ended().log == b"321\n"


@as_root
def test_another_accounts_spare_does_not_stay(start, waiting, monkeypatch):
    start(command="true", grant=Grant("nobody")).ended()
    [spare] = waiting(1, "nobody")
    monkeypatch.setattr(waiting_shells, "SPARE_KEPT_FOR", 0)
    until(lambda: not process_tree.lives(spare))


def test_no_part_of_a_script_runs_unless_all_of_it_came(portal, tmp_path):
    attempt = portal.add(command=f"touch {tmp_path}/ran").attempt
    script = shell.for_a_waiting_shell(shell.launch_of(attempt, attempt.program, None, None))
    ends = [0, *(each.end() for each in re.finditer(b"[;\n']", script[:-2])), len(script)]
    for end in ends:
        assert not (tmp_path / "ran").exists()
        blank = WaitingShell(shell.account_named(None))
        assert blank.release(script[:end])
        blank.process.wait(10)
        os.close(blank.output)
    assert (tmp_path / "ran").exists()


@as_root
def test_a_shell_serves_only_its_own_account_as_that_now_is(start, waiting, monkeypatch):
    [own], [first, second] = waiting(1), waiting(2, "nobody")
    as_nobody = {"command": 'echo "$$ $(id -un)" > /dev/stdout', "grant": Grant("nobody")}
    assert start(**as_nobody).ended().log == b"%d nobody\n" % first.pid
    monkeypatch.setattr(os, "getgrouplist", lambda _, group: [group, 4242])
    assert b"4242" in start(command="id -G", grant=Grant("nobody")).ended().log
    assert not process_tree.lives(second) and process_tree.lives(own)


def test_a_run_with_no_grant_or_an_account_that_is_missing_gets_no_shell(start, waiting, portal):
    [spare] = waiting(1)
    portal.expected = [("no-such-account", 3)]
    for grant in (None, Grant("no-such-account")):
        assert start(command="true", grant=grant).ended().could_not_start
    assert process_tree.lives(spare)


def test_those_that_no_run_needed_are_closed_but_for_a_spare(start, waiting, monkeypatch):
    start(command="true").ended()
    shells = waiting(5)
    monkeypatch.setattr(waiting_shells, "KEPT_FOR", 0)
    until(lambda: sum(map(process_tree.lives, shells)) == 1)


def test_a_draining_executor_keeps_none(waiting, executor):
    shells = waiting(3)
    executor.drain()
    assert not any(map(process_tree.lives, shells))


def test_they_make_room_for_a_run_when_the_machine_is_short(start, waiting, monkeypatch):
    shells, spawn = waiting(3), shell.spawn

    def short_while_they_wait(*args):
        if any(map(process_tree.lives, shells)):
            raise OSError(errno.EAGAIN, "Short")
        return spawn(*args)

    monkeypatch.setattr(shell, "spawn", short_while_they_wait)
    run = start(command="cat", stdin="ran").ended()
    assert (run.claims, run.log) == (1, b"ran")


@pytest.mark.parametrize(
    ("limits", "most"),
    [
        ({"pids.max": "max", "pids.current": "9"}, 30),
        ({"pids.max": "60", "pids.current": "12"}, 12),
        ({"memory.max": "110000000", "memory.current": "100000000"}, 10),
    ],
)
def test_their_number_is_bounded_by_the_containers_limits(tmp_path, monkeypatch, limits, most):
    for name, value in limits.items():
        (tmp_path / name).write_text(f"{value}\n")
    monkeypatch.setattr(waiting_shells, "_control_groups", lambda: [tmp_path])
    shells = WaitingShells(30)
    while shells.adjust({None: 1000}):
        pass
    assert len(shells) == most
    shells.close_all()


def test_a_command_in_a_waiting_shell_can_be_stopped(start, waiting):
    [spare] = waiting(1)
    run = start(command="sleep 99 & echo $!; wait")
    child = psutil.Process(int(until(lambda: run.log)))
    assert child.ppid() == spare.pid
    run.stop_reason = "Enough."
    assert (run.ended().state, run.exit_code) == ("cancelled", 128 + signal.SIGTERM)
    assert not process_tree.lives(child)
