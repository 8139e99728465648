import errno
import json
import os
import shutil

import pytest

from portal.executor import outputs, shell
from portal.executor.grants import Grant
from portal.executor.masking import Masker
from portal.executor.output_file import OutputFiles
from tests.support.waiting import until

NO_SECRETS = Masker([])


@pytest.mark.parametrize(
    ("data", "values"),
    [
        (b"a=1\nb=x=y", {"a": "1", "b": "x=y"}),
        (b"\xef\xbb\xbfa=1\r\n\r\n  \n\xef\xbb\xbfb=\r\n", {"a": "1", "b": ""}),
        (b"a=1\rb=2\r", {"a": "1", "b": "2"}),
        (b"a=1\na=2\n", {"a": "2"}),
        (b"# note\n  a = 1 \nexport b=2\n", {"a": "1", "b": "2"}),
        ('a= "Zoë" #1\u2028x \n'.encode(), {"a": ' "Zoë" #1\u2028x '}),
        ("a=é\r\n".encode("utf-16"), {"a": "é"}),
    ],
)
def test_the_file_is_read_as_people_write_it(data, values):
    assert outputs.from_file(data, NO_SECRETS) == (values, [])


@pytest.mark.parametrize(
    ("line", "says"),
    [
        (b"rows", "is not NAME=value"),
        (b"row-count=1", "has no valid name"),
        (b"=1", "has no valid name"),
        (b"b=\xff", "is not UTF-8"),
        (b"b=\0", "is not UTF-8"),
    ],
)
def test_a_line_that_cannot_be_read_is_named_by_its_number(line, says):
    values, [problem] = outputs.from_file(b"a=1\n\n" + line + b"\n" + line, NO_SECRETS)
    assert values == {"a": "1"}
    assert problem.startswith(f"Line 3 of $ROTA_OUTPUT {says}")


@pytest.mark.parametrize(
    ("data", "says"),
    [
        (b"".join(b"a%d=1\n" % n for n in range(101)), "101 outputs, and the limit is 100"),
        (b"a=1\nbig=" + b"x" * 200_000, "200,000 bytes. The largest is big"),
        (b"a=1\n" * 250_001, "limit of 1,000,000 bytes"),
    ],
    ids=["count", "size", "file"],
)
def test_outputs_past_a_limit_are_refused(data, says):
    values, [problem] = outputs.from_file(data, NO_SECRETS)
    assert values == {}
    assert says in problem


def test_no_line_of_a_longer_secret_is_kept_or_named():
    secret = "-----BEGIN KEY-----\nMIIEvQIBADANBg==\n-----END KEY-----"
    values, problems = outputs.from_file(f"key={secret}\n".encode(), Masker([secret]))
    assert values == {}
    assert "The output key holds a secret, so it is not kept." in problems
    assert "MIIE" not in str(problems)


def test_json_fields_are_found_by_their_paths():
    document = {"n": 3, "a.b": "dotted", "a": {"list": [{"id": None}, "é"]}, "other": 1}
    paths = {"n": "n", "dotted": "a.b", "id": "a.list.0.id", "all": "a.list", "gone": "a.list.2"}
    values, problems = outputs.from_json(document, paths, NO_SECRETS, "answer")
    assert values == {"n": "3", "dotted": "dotted", "id": "null", "all": '[{"id": null}, "é"]'}
    assert problems == ["The answer has no field a.list.2, for the output gone."]


def test_a_command_gives_a_list_of_a_thousand_items(start):
    listed = json.dumps([f"/data/in/region-{n:04}/prices_20270302.csv" for n in range(1000)])
    run = start(command='echo "files=$LIST" >> "$ROTA_OUTPUT"', env={"LIST": listed}).ended()
    assert (run.state, run.outputs, run.log) == ("succeeded", {"files": listed}, b"")


def test_the_file_starts_empty_and_goes_with_its_run(start, scripts_folder):
    run = start(
        command='cat "$ROTA_OUTPUT"; echo a=1 > "$ROTA_OUTPUT.new"; mv "$ROTA_OUTPUT.new" "$ROTA_OUTPUT"'
    )
    assert (run.ended().state, run.log, run.outputs) == ("succeeded", b"", {"a": "1"})
    assert list(scripts_folder.rglob("outputs-*")) == []


def test_a_failed_or_stopped_command_keeps_its_outputs(start):
    failed = start(command='echo a=1 > "$ROTA_OUTPUT"; exit 3')
    stopped = start(command='echo a=2 > "$ROTA_OUTPUT"; echo up; sleep 99')
    until(lambda: stopped.log)
    stopped.stop_reason = "Enough."
    assert (failed.ended().reason, failed.outputs) == ("Exit code 3.", {"a": "1"})
    assert (stopped.ended().state, stopped.outputs) == ("cancelled", {"a": "2"})


@pytest.mark.parametrize(
    "value", ["$KEY", "user:$KEY@host", '$(printf %s "$KEY" | base64)', "$ROTA_PROGRESS_URL"]
)
def test_an_output_that_holds_a_secret_fails_its_run_by_name(start, value):
    command = f'echo rows=5 > "$ROTA_OUTPUT"; echo "leak={value}" >> "$ROTA_OUTPUT"'
    run = start(command=command, secrets={"KEY": "hunter2"}, url_keys=("progress",)).ended()
    assert (run.state, run.exit_code, run.outputs) == ("failed", 0, {"rows": "5"})
    assert run.reason == "The output leak holds a secret, so it is not kept."


@pytest.mark.parametrize("make", ["mkfifo", "mkdir", "ln -s /dev/zero", "ln -s /no/such/file"])
def test_anything_but_a_plain_file_fails_the_run_and_hangs_nothing(start, make, scripts_folder):
    run = start(command=f'rm "$ROTA_OUTPUT"; {make} "$ROTA_OUTPUT"').ended()
    assert run.state == "failed"
    assert run.reason == "$ROTA_OUTPUT is not a plain file that the command can read."
    assert list(scripts_folder.rglob("outputs-*")) == []


def test_outputs_survive_the_jobs_own_path_and_the_loss_of_its_folder(start, tmp_path):
    (folder := tmp_path / "work").mkdir()
    command = f'echo a=1 > "$ROTA_OUTPUT"; /bin/rmdir {folder}'
    run = start(command=command, cwd=str(folder), env={"PATH": "/nowhere"}).ended()
    assert (run.state, run.outputs) == ("succeeded", {"a": "1"})


@pytest.mark.parametrize("command", ["true", 'rm -r "${ROTA_OUTPUT%/*}"'])
def test_a_command_with_no_outputs_costs_one_process(start, monkeypatch, command):
    spawn, calls = shell.spawn, []
    monkeypatch.setattr(shell, "spawn", lambda *args: calls.append(args) or spawn(*args))
    assert start(command=command).ended().state == "succeeded"
    assert len(calls) == 1


def test_outputs_work_after_the_workers_folder_was_removed(start, scripts_folder):
    start(command="true").ended()
    shutil.rmtree(scripts_folder)
    assert start(command='echo a=1 > "$ROTA_OUTPUT"').ended().outputs == {"a": "1"}


def test_with_no_room_for_the_file_only_a_command_that_writes_outputs_fails(start, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(OutputFiles, "_make_folder", full)
    assert start(command="true").ended().state == "succeeded"
    assert start(command='echo a=1 > "$ROTA_OUTPUT"').ended().state == "failed"


def test_runs_at_the_same_time_have_their_own_outputs(start):
    runs = [start(command='echo "id=$ROTA_RUN_ID" >> "$ROTA_OUTPUT"') for _ in range(30)]
    assert [run.ended().outputs for run in runs] == [{"id": str(run.id)} for run in runs]


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can run a command as another account.")
def test_a_link_reaches_only_what_the_commands_account_can_read(start, tmp_path):
    (private := tmp_path / "private").write_text("key=for root alone\n")
    private.chmod(0o600)
    nobody = Grant("nobody")
    own = start(command='echo "who=$(id -un)" > "$ROTA_OUTPUT"', grant=nobody)
    linked = start(command=f'ln -sf {private} "$ROTA_OUTPUT"', grant=nobody)
    assert own.ended().outputs == {"who": "nobody"}
    assert (linked.ended().outputs, linked.exit_code, linked.state) == ({}, 0, "failed")
