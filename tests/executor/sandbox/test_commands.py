"""A command works in a sandbox as it does outside one."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from portal.executor import process_tree
from portal.executor.sandbox import mounts
from portal.executor.sandbox.mounts import Mount
from tests.support.waiting import until


def processes_of(executor, run):
    leader = until(lambda: executor.held.get(run.id)).execution.process.pid
    return leader, process_tree.Snapshot().tree(leader)


def test_a_script_has_its_interpreter_input_folder_and_outputs(sandboxed):
    sandboxed(command="mkdir ~/work").ended()
    script = (
        '#!/bin/bash\ncat /dev/stdin >/dev/stdout; pwd >/dev/stderr; echo "n=$N" >"$ROTA_OUTPUT"'
    )
    run = sandboxed(command=script, stdin="Zoë\n", cwd="~/work", env={"N": "7"}).ended()
    assert (run.log.decode(), run.outputs) == ("Zoë\n/sandbox/home/work\n", {"n": "7"})


def test_the_usual_programs_and_settings_work(sandboxed, start):
    python = "import multiprocessing as m, ssl; m.Lock(); print(ssl.create_default_context().cert_store_stats())"
    command = f"""getent hosts localhost; date +%Z; TZ=Asia/Tokyo date +%Z; awk 'BEGIN {{print 1}}'
        cat /etc/resolv.conf; python3 -c '{python}'; git init -q "$(mktemp -d)"; curl -s file:///etc/hosts"""
    inside, outside = (
        each(command=command, env={"PATH": "/usr/bin:/bin"}) for each in (sandboxed, start)
    )
    assert (inside.ended().state, inside.log) == ("succeeded", outside.ended().log)


def test_home_lasts_for_its_team_and_tmp_for_one_attempt(sandboxed, scripts_folder):
    assert sandboxed(command="touch ~/kept /tmp/lost; chmod 0 ~").ended().state == "succeeded"
    assert sandboxed(command="ls ~; ls /tmp").ended().log == b"kept\n"
    assert sandboxed(command="ls ~; ls /tmp", home="team-2").ended().log == b""
    assert (scripts_folder.parent / "homes/team-1/kept").exists()
    assert list(scripts_folder.glob("*/sandbox-*")) == []


def test_artifacts_are_read_with_the_sandboxs_own_view(sandboxed, tmp_path):
    (private := tmp_path / "private").write_text("the worker's")
    command = f"echo a >a.csv; echo b >/tmp/b.csv; ln -s {private} c.csv"
    run = sandboxed(command=command, artifacts=["*.csv", "/tmp/*.csv"]).ended()
    assert run.files == {"a.csv": b"a\n", "/tmp/b.csv": b"b\n"}
    assert "c.csv is not kept" in run.reason


def test_outputs_cannot_be_a_link_to_the_workers_file(sandboxed, tmp_path):
    (private := tmp_path / "private").write_text("key=hunter2\n")
    run = sandboxed(command=f'ln -sf {private} "$ROTA_OUTPUT"').ended()
    assert (run.state, run.outputs) == ("failed", {})


def test_a_file_wait_takes_only_a_new_file(sandboxed, shared):
    (shared / "old.csv").write_text("old")
    os.utime(shared / "old.csv", (time.time() + 99,) * 2)  # or it would not be the newest
    wait = {"path": f"{shared}/*.csv", "only_new": True, "steady_for": 1}
    run = sandboxed(file=wait, reads=[shared])
    until(lambda: run.log)
    (shared / "new.csv").write_text("new")
    assert run.ended().outputs == {"path": f"{shared}/new.csv"}


def test_a_file_wait_fails_only_if_the_sandbox_could_never_see_its_file(sandboxed, shared):
    (shared / "a.csv").touch()

    def wait(path, **fields):
        setup = f"IN={shared}/; OUT=/srv/in"
        file = {"path": path, "steady_for": 1, "setup": setup}
        return sandboxed(file=file, reads=[shared], **fields)

    sandboxed(command="touch ~/a.csv").ended()
    in_sight = ("{{env.IN}}/a.csv", f"{shared.parent}/sh*/a.csv", f"/usr/..{shared}/a.csv", "~/a.*")
    in_sight += ("/usr/bin/env", "/etc/host*")
    found = [*map(wait, in_sight), wait("a.csv"), wait("*.csv", cwd=str(shared))]
    in_vain = ("{{env.OUT}}/*.csv", "/tmp/ready", f"{shared}-2/*.csv", str(shared)[:-1])
    in_vain += ("/usr/sap/trans/*.csv", "/usr/local/ledger/ready", "/etc/ledger/ready")
    for run in [*map(wait, in_vain), wait("ready", cwd="/tmp")]:
        assert run.ended().state == "failed" and b"sandbox cannot see" in run.log
    assert [run.ended().state for run in found] == ["succeeded"] * len(found)


def test_a_missing_program_or_folder_is_put_down_to_the_sandbox(sandboxed):
    for run in (sandboxed(command="/opt/ledger/close"), sandboxed(command=":", cwd="/opt/ledger")):
        assert "It ran in a sandbox" in run.ended().reason


def test_cancel_lets_a_trap_finish(sandboxed):
    run = sandboxed(command="trap 'sleep 0.2; echo tidied; exit 3' TERM; echo up; sleep 99 & wait")
    until(lambda: run.log)
    run.stop_reason = "Cancelled."
    assert (run.ended().state, run.exit_code, run.log) == ("cancelled", 3, b"up\ntidied\n")


def test_the_time_limit_kills_what_ignores_term(sandboxed, executor, monkeypatch):
    monkeypatch.setattr(process_tree, "KILL_AFTER", 0.2)
    run = sandboxed(command="trap '' TERM; (setsid sleep 99 &); echo up; sleep 99", timeout=1)
    until(lambda: run.log)
    _, tree = processes_of(executor, run)
    assert (run.ended().state, run.exit_code) == ("timed_out", 137)
    until(lambda: not any(map(process_tree.lives, tree)))


@pytest.mark.parametrize(
    ("command", "code", "reason"),
    [
        ("exit 1", 1, "Exit code 1."),
        ("kill -SEGV $$", 139, "Exit code 139, as from signal 11: Segmentation fault."),
        ("trap '' TERM; kill 0; kill -- -$$; exit 5", 5, "Exit code 5."),
    ],
)
def test_exit_codes_and_signals(sandboxed, command, code, reason):
    run = sandboxed(command=command).ended()
    assert (run.exit_code, run.reason) == (code, reason)


def test_term_sent_to_every_process_is_left_to_the_command(sandboxed, executor):
    run = sandboxed(
        command="trap 'sleep 0.2; exit 7' TERM; echo up; while :; do sleep 0.1 || :; done"
    )
    until(lambda: run.log)
    for process in processes_of(executor, run)[1]:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
    assert run.ended().exit_code == 7


def test_nothing_goes_on_if_bubblewrap_is_killed(sandboxed, executor):
    run = sandboxed(command="echo up; sleep 99")
    until(lambda: run.log)
    leader, tree = processes_of(executor, run)
    os.kill(leader, signal.SIGKILL)
    assert run.ended().reason == "Ended by signal 9: Killed."
    until(lambda: not any(map(process_tree.lives, tree)))


def test_a_background_child_outlives_its_run(sandboxed, scripts_folder):
    child = "for _ in $(seq 600); do [ -e go ] || sleep 0.05; done; echo late && touch done"
    assert sandboxed(command=f"({child}) &").ended().state == "succeeded"
    home = scripts_folder.parent / "homes/team-1"
    assert not (home / "done").exists()
    (home / "go").touch()
    until((home / "done").exists)


def test_no_process_has_the_workers_environment_or_files_or_a_secret_in_its_arguments(
    sandboxed, executor, shared, monkeypatch
):
    monkeypatch.setenv("OF_THE_WORKER", "1")
    run = sandboxed(command="echo up; sleep 99", secrets={"KEY": "hunter2"}, reads=[shared])
    until(lambda: run.log)
    leader, tree = processes_of(executor, run)
    assert len(tree) >= 3
    for process in tree:
        assert "OF_THE_WORKER" not in process.environ()
        assert "hunter2" not in " ".join(process.cmdline())
        if process.pid != leader:
            files = {os.readlink(each) for each in Path(f"/proc/{process.pid}/fd").iterdir()}
            output = os.readlink(f"/proc/{process.pid}/fd/1")
            assert files <= {"/dev/null", output, "anon_inode:[eventfd]"}


def test_the_worker_keeps_no_descriptor_of_a_run(sandboxed, executor, shared):
    def open_after_a_run():
        sandboxed(command='echo a=1 >"$ROTA_OUTPUT"', reads=[shared]).ended()
        sandboxed(command="true", reads=[shared, shared.with_name("missing")]).ended()
        until(lambda: not executor.held)
        return psutil.Process().num_fds()

    assert open_after_a_run() >= open_after_a_run()


def test_a_sandbox_that_fails_to_start_is_never_a_success(sandboxed, host, monkeypatch):
    assert host.abilities().why_no_sandbox is None
    monkeypatch.setattr(mounts, "_system", lambda *_: [Mount("/usr", ("--ro-bind", "/no/such"))])
    run = sandboxed(command="exit 1", success_codes=[1]).ended()
    assert (run.state, run.could_not_start) == ("failed", True)
    assert b"/no/such" in run.log
