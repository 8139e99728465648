import os
import time
from datetime import date, timedelta

import pytest

from portal.clock import utcnow
from portal.executor.attempt import AttemptState
from tests.support.waiting import until


def test_a_job_that_waits_for_a_file(start, tmp_path):
    run = start(file={"path": f"{tmp_path}/a b*.csv", "min_size": 3, "steady_for": 1})
    (tmp_path / "a b1.csv").write_text("x")
    until(lambda: run.log)
    (tmp_path / "a b2.csv").write_text("enough")
    assert run.ended().log.endswith(b"a b2.csv\n")


def test_a_relative_path_is_in_the_working_folder(start, tmp_path):
    (tmp_path / "here.csv").write_text("x")
    run = start(file={"path": "*.csv", "steady_for": 1}, cwd=str(tmp_path)).ended()
    assert run.log.endswith(b"Found here.csv\n")


def wait_for(start, folder, path="*.csv", only_new=False, **fields):
    file = {"path": path, "steady_for": 1, "only_new": only_new}
    return start(file=file, cwd=str(folder), **fields)


def aged(path, seconds):
    path.write_text("x")
    os.utime(path, (time.time() - seconds,) * 2)
    return path


def test_a_path_may_begin_at_home_and_name_the_date_an_item_and_an_input(start, tmp_path):
    wanted = aged(tmp_path / "[e]u *_20270302.csv", 60)
    aged(tmp_path / "eu *_20270302.csv", 0)
    aged(tmp_path / "[e]u x_20270302.csv", 0)
    values = {"item": "[e]u", "inputs": {"KIND": "*"}, "business_date": date(2027, 3, 2)}
    path = "~/{{item}} {{inputs.KIND}}_{{date:%Y%m%d}}.cs[u-w]"
    run = wait_for(start, "/", path, env={"HOME": str(tmp_path)}, **values)
    assert run.ended().outputs == {"path": str(wanted)}


def test_of_several_matches_the_newest_is_taken_and_its_path_is_absolute(start, tmp_path):
    for name, age in (("a.csv", 300), ("-b.csv", 100), ("c.csv", 200)):
        aged(tmp_path / name, age)
    assert wait_for(start, tmp_path).ended().outputs == {"path": str(tmp_path / "-b.csv")}


def test_a_file_that_never_settles_does_not_starve_another(start, tmp_path):
    settled = aged(tmp_path / "b.csv", 60)
    with (tmp_path / "a.csv").open("wb", buffering=0) as growing:
        run = wait_for(start, tmp_path)
        until(lambda: growing.write(b"x") and run.result, 30)
    assert run.outputs == {"path": str(settled)}


def test_an_old_file_does_not_win_while_a_newer_one_is_still_too_small(start, tmp_path):
    aged(tmp_path / "old.csv", 60)
    (new := tmp_path / "new.csv").touch()
    run = start(file={"path": f"{tmp_path}/*.csv", "steady_for": 1, "min_size": 1})
    until(lambda: run.log)
    new.write_text("x")
    assert run.ended().outputs == {"path": str(new)}


def test_only_new_takes_a_file_that_is_moved_in_with_an_old_time(start, tmp_path):
    aged(tmp_path / "stale.csv", 0)
    delivery = aged(tmp_path / "delivery.part", 3600)
    run = wait_for(start, tmp_path, only_new=True)
    until(lambda: run.log)
    delivery.rename(tmp_path / "fresh.csv")
    assert run.ended().outputs == {"path": str(tmp_path / "fresh.csv")}


def test_only_new_counts_from_the_runs_first_attempt(start, tmp_path):
    came_between = aged(tmp_path / "a.csv", 0)
    first = utcnow() - timedelta(minutes=1)
    run = wait_for(start, tmp_path, only_new=True, number=2, first_started_at=first)
    assert run.ended().outputs == {"path": str(came_between)}


def wait_after(start, setup, path, **fields):
    return start(file={"path": path, "setup": setup, "steady_for": 1}, **fields)


def test_a_path_takes_variables_from_the_setup_and_the_job(start, tmp_path):
    wanted = aged(tmp_path / "eu.csv", 0)
    (tmp_path / "profile").write_text(f"INBOX={tmp_path}; echo loaded")
    path = "{{env.INBOX}}/{{ env.REGION }}.*"
    run = wait_after(start, f". {tmp_path}/profile", path, env={"REGION": "eu"}).ended()
    assert run.outputs == {"path": str(wanted)}
    assert run.log.startswith(f"loaded\nWaiting for {tmp_path}/eu.*\n".encode())


def test_a_variable_stays_text_and_so_does_an_item_that_looks_like_one(start, tmp_path):
    wanted = aged(tmp_path / "$(id) *'{{env.A}}$A", 60)
    aged(tmp_path / "$(id) x'{{env.A}}$A", 0)
    values = {"env": {"A": "$(id) *'"}, "item": "{{env.A}}"}
    run = wait_for(start, tmp_path, "{{env.A}}{{item}}$A", **values)
    assert run.ended().outputs == {"path": str(wanted)}


def test_what_the_setup_does_to_its_shell_does_not_reach_the_wait(start, tmp_path):
    wanted = aged(tmp_path / "a.csv", 0)
    setup = "set -eu; PATH=/nowhere; cd /; readonly files=1; NAME=a"
    run = wait_after(start, setup, "{{env.NAME}}.csv", cwd=str(tmp_path))
    assert run.ended().outputs == {"path": str(wanted)}


@pytest.mark.parametrize(
    ("setup", "words"),
    [
        (None, b"INBOX: is empty or not set"),
        ("INBOX=", b"INBOX: is empty or not set"),
        (". /no/such/profile", b"/no/such/profile"),
        ("exit 0", b"ended early"),
        ("INBOX='a\nb'", b"line break"),
    ],
)
def test_a_wait_fails_at_once_if_a_variable_has_no_usable_value(start, setup, words):
    run = wait_after(start, setup, "{{env.INBOX}}/*").ended()
    assert run.result.state is AttemptState.FAILED
    assert words in run.log
