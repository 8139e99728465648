import os
import random
import tempfile
from datetime import date
from pathlib import Path

import pytest

from portal.executor import artifacts, collector
from portal.executor.attempt import ArtifactInfo
from portal.executor.grants import Grant
from tests.support.waiting import until


@pytest.fixture
def run_in(start, tmp_path):
    (folder := tmp_path / "work").mkdir()

    def run_in(command, *patterns, **fields):
        return start(command=command, artifacts=patterns, cwd=str(folder), **fields).ended()

    run_in.folder = folder
    return run_in


def test_each_match_is_kept_once_with_its_bytes(run_in):
    data = random.Random(1).randbytes(2 * artifacts.CHUNK + 1)
    (run_in.folder / "a b.bin").write_bytes(data)
    run = run_in("mkdir out; : > ./-empty; echo hi > out/é.csv", "*", "out/*.csv", "*.bin")
    assert (run.state, run.reason) == ("succeeded", None)
    assert run.files == {"-empty": b"", "a b.bin": data, "out/é.csv": b"hi\n"}
    assert len(run.artifacts) == 3


def test_a_failed_command_keeps_its_artifacts(run_in):
    run = run_in("echo why > errors.txt; exit 1", "errors.txt")
    assert (run.reason, run.files) == ("Exit code 1.", {"errors.txt": b"why\n"})


def test_a_pattern_that_matches_nothing_is_only_noted(run_in):
    run = run_in("true", "out/{{date}}.csv", business_date=date(2027, 3, 2))
    assert (run.state, run.artifacts) == ("succeeded", ())
    assert run.reason == "No file matches the artifact pattern out/2027-03-02.csv."


@pytest.mark.parametrize("item", ["*", "?", "[a]", "$(id)", "a b", "\\a", "~"])
def test_an_item_in_a_pattern_is_text(run_in, item):
    run = run_in('touch a.csv "$ROTA_ITEM.csv"', "{{item}}.c*", item=item)
    assert list(run.files) == [f"{item}.csv"]


def test_a_secret_is_masked_in_a_file_and_in_its_name(run_in):
    command = 'head -c 65533 /dev/zero > a; echo "$KEY" >> a; echo plain > "b-$KEY"'
    run = run_in(command, "*", secrets={"KEY": "hunter2"})
    assert run.files == {"a": bytes(65533) + b"***\n", "b-***": b"plain\n"}
    assert run.artifacts == (ArtifactInfo("a", 65537, True), ArtifactInfo("b-***", 6, False))


def test_a_name_that_is_not_text_is_made_safe_to_show(run_in):
    run = run_in("echo x > \"$(printf 'a\\nb\\033')\"", "*")
    assert run.files == {"a\ufffdb\ufffd": b"x\n"}


def test_a_fifo_a_device_and_a_broken_link_are_passed_over(run_in):
    run = run_in("mkfifo a; ln -s /dev/zero b; ln -s gone c; echo ok > d; ln -s d e", "*")
    assert (run.state, run.files) == ("succeeded", {"d": b"ok\n", "e": b"ok\n"})
    assert run.reason.count("is not kept, as it is not a plain file") == 3


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can run a command as another account.")
def test_a_link_reaches_only_what_the_commands_account_can_read(start):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        (private := Path(folder, "private")).write_text("for root alone")
        private.chmod(0o600)
        os.link(private, Path(folder, "hard.csv"))
        command = "ln -s private soft.csv; id -un > own.csv"
        run = start(command=command, artifacts=["*.csv"], cwd=folder, grant=Grant("nobody")).ended()
    assert run.files == {"own.csv": b"nobody\n"}
    assert "hard.csv is not kept" in run.reason
    assert "soft.csv is not kept" in run.reason


def test_a_file_past_the_limit_fails_the_run_and_the_others_are_kept(run_in):
    command = "dd if=/dev/null of=big bs=1 seek=50000001 2>/dev/null; echo ok > small"
    run = run_in(command, "*")
    assert (run.state, run.exit_code, run.files) == ("failed", 0, {"small": b"ok\n"})
    assert (
        run.reason == "big is not kept, as it would take the artifacts over their limit of 50 MB."
    )


@pytest.mark.parametrize(("count", "state"), [(100, "succeeded"), (101, "failed")])
def test_a_hundred_files_are_the_limit(run_in, count, state):
    run = run_in(f"touch $(seq {count})", "*")
    assert (run.state, len(run.artifacts)) == (state, 100)
    assert run.reason == ("Its artifacts are over the limit of 100 files." if count > 100 else None)


def test_a_folder_that_has_gone_is_not_replaced_by_another(start, tmp_path):
    run = start(command="true", cwd=str(tmp_path / "gone"), artifacts=["*", ".*"]).ended()
    assert (run.state, run.artifacts) == ("failed", ())


def test_a_read_that_hangs_is_given_up(run_in, monkeypatch):
    monkeypatch.setattr(collector, "TIME_LIMIT", 0.2)
    monkeypatch.setattr(collector, "_FUNCTIONS", "keep() { cat fifo; }")
    run = run_in("mkfifo fifo", "*")
    assert run.state == "failed"
    assert "longer than the limit of 0.2 seconds" in run.reason


def test_a_lost_answer_loses_no_bytes(run_in, portal):
    (run_in.folder / "a").write_bytes(data := random.Random(2).randbytes(2_500_000))
    portal.answers_to_lose = ["append_output", "append_output", "finish"]
    assert run_in("true", "a").files == {"a": data}
    until(lambda: not portal.answers_to_lose)
