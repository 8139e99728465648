import sys
from datetime import date

import psutil
import pytest

from portal.executor import process_tree
from tests.support.waiting import until


def alive(pid):
    return psutil.pid_exists(int(pid)) and process_tree.lives(psutil.Process(int(pid)))


def test_shell_folder_input_and_success_codes(start, tmp_path):
    script = "import os, sys\nprint(os.getcwd(), sys.stdin.read(), '$HOME `x`')\nsys.exit(4)"
    options = {"shell": f"{sys.executable} -u", "cwd": str(tmp_path), "stdin": "Zoë"}
    run = start(command=script, success_codes=[0, 4], **options).ended()
    assert (run.state, run.log.decode()) == ("succeeded", f"{tmp_path} Zoë $HOME `x`\n")


def test_a_first_line_names_the_shell(start):
    assert start(command="#!/usr/bin/env bash\na=(x y)\necho ${a[1]}").ended().log == b"y\n"


def test_a_missing_folder_runs_nothing(start):
    run = start(command="echo ran", cwd="/no/such/folder").ended()
    assert run.state == "failed" and b"/no/such/folder" in run.log and b"ran" not in run.log


def test_the_time_limit_ends_the_whole_tree(start):
    code = "import os, time; os.setsid(); print(os.getpid()); time.sleep(99)"
    apart = f"{sys.executable} -Iuc '{code}'"
    run = start(command=f"sleep 99 & echo $!; {apart} & wait", timeout=3).ended()
    assert (run.state, run.reason) == ("timed_out", "Stopped at its time limit of 3 seconds.")
    assert [alive(pid) for pid in run.log.split()] == [False, False]


def test_a_background_child_outlives_its_run_and_can_still_write(start, tmp_path):
    child = f"until [ -e {tmp_path}/go ]; do sleep 0.05; done; echo late && touch {tmp_path}/done"
    run = start(command=f"({child}) & echo restarted").ended()
    assert (run.state, run.log) == ("succeeded", b"restarted\n")
    (tmp_path / "go").touch()
    until((tmp_path / "done").exists)


@pytest.mark.parametrize(
    ("body", "state", "log"),
    [
        ({}, "failed", b""),
        ({"stop_on_error": False}, "succeeded", b"on\n"),
        ({"shell": "sh"}, "succeeded", b"on\n"),
    ],
)
def test_the_default_shell_stops_at_the_first_failure(start, body, state, log):
    run = start(command="(exit 3)\necho on", **body).ended()
    assert (run.state, run.log, run.exit_code) == (state, log, 3 * (state == "failed"))


def test_a_failure_that_the_script_handles_does_not_stop_it(start):
    run = start(command="false || echo handled\nif false; then :; fi\necho on").ended()
    assert (run.state, run.log) == ("succeeded", b"handled\non\n")


def test_a_later_source_of_a_variable_wins(start):
    run = start(
        command='echo "$A $B $C"; [ "$D" = hunter2 ]',
        globals=dict.fromkeys("ABCD", "global"),
        env=dict.fromkeys("BCD", "job"),
        one_off_env=dict.fromkeys("CD", "once"),
        secrets={"D": "hunter2"},
    ).ended()
    assert (run.state, run.log) == ("succeeded", b"global job once\n")


def test_a_command_gets_its_date_its_item_and_its_inputs(start, tmp_path):
    (tmp_path / "2027").mkdir()
    run = start(
        command='echo "$ROTA_DATE|$ROTA_ITEM|$ROWS|$A|$B|$G|${PWD##*/}|{{date}}"',
        business_date=date(2027, 3, 2),
        item="e u",
        inputs={"ROWS": "$(id) {{date}}"},
        env={"A": "{{date:%d.%m}} {{other}}"},
        one_off_env={"B": "{{date}}"},
        globals={"G": "{{date}}"},
        cwd=f"{tmp_path}/{{{{date:%Y}}}}",
    ).ended()
    given = "2027-03-02|e u|$(id) {{date}}|02.03 {{other}}|2027-03-02|{{date}}|2027|{{date}}\n"
    assert run.log.decode() == given


@pytest.mark.parametrize(("item", "log"), [(None, b"[unset]\n"), ("", b"[]\n")])
def test_only_an_item_has_rota_item(start, item, log):
    assert start(command='echo "[${ROTA_ITEM-unset}]"', item=item).ended().log == log
