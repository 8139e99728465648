import os

import pytest

from portal.executor.sandbox import mounts, private_paths


def test_only_a_writable_folder_can_be_changed(sandboxed, shared):
    (out := shared / "out").mkdir()
    out.chmod(0o777)
    command = f"touch {shared}/a {out}/b /c /etc/d /usr/bin/e /dev/f"
    run = sandboxed(command=command, reads=[shared], writes=[out]).ended()
    assert run.log.count(b"Read-only file system") == 5
    assert [path.name for path in shared.rglob("*")] == ["out", "b"]


def test_a_single_file_can_be_added(sandboxed, shared):
    for name in ("granted", "other"):
        (shared / name).write_text(name)
    assert (
        sandboxed(command=f"cat {shared}/*", reads=[shared / "granted"]).ended().log == b"granted"
    )


def test_it_sees_only_the_listed_folders(sandboxed):
    seen = set(sandboxed(command="ls -d /* /etc/* /var/*").ended().log.decode().split())
    assert {"/usr", "/etc/hosts", "/tmp"} <= seen
    assert not seen & {"/run", "/root", "/home", "/opt", "/sys", "/etc/shadow", "/etc/systemd"}


def test_the_data_folder_is_covered_in_a_system_folder(sandboxed, tmp_path, monkeypatch):
    places = [*mounts._system_places(), str(tmp_path)]
    monkeypatch.setattr(mounts, "_system_places", lambda: places)
    tmp_path.chmod(0o755)
    (tmp_path / "data/key").write_text("private\n")
    (tmp_path / "tool").write_text("public\n")
    run = sandboxed(command=f"cat {tmp_path}/tool; ls -A {tmp_path}/data").ended()
    assert (run.state, run.log) == ("succeeded", b"public\n")


def test_a_path_is_hidden_from_the_moment_that_it_is_recorded(sandboxed, shared):
    (backup := shared / "backup.zip").write_text("private")
    assert sandboxed(command=f"cat {backup}", reads=[shared]).ended().log == b"private"
    private_paths.record([backup])
    run = sandboxed(command=f"cat {backup}", reads=[shared]).ended()
    assert (run.could_not_start, run.log) == (True, b"")
    assert f"it holds Rota's file {backup}" in run.reason
    assert "must stay hidden" in sandboxed(command="true", writes=[shared]).ended().reason
    backup.unlink()
    assert sandboxed(command="true", writes=[shared]).ended().state == "succeeded"


@pytest.mark.parametrize(
    ("kind", "name", "reason"),
    [
        ("reads", "data", "is hidden from every sandbox"),
        ("reads", "data/homes", "is hidden from every sandbox"),
        ("writes", "", "which must stay hidden"),
        ("reads", "missing", "on this machine: No such file or directory"),
        ("reads", "/run", "cannot have the machine's /run"),
    ],
)
def test_a_folder_that_cannot_be_added_fails_the_run(sandboxed, tmp_path, kind, name, reason):
    run = sandboxed(command="echo ran", **{kind: [tmp_path / name]}).ended()
    assert (run.could_not_start, run.log) == (True, b"")
    assert reason in run.reason


def test_a_folder_of_the_workers_programs_cannot_be_writable(sandboxed, shared, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{shared}/bin")
    assert (
        "the worker runs programs in" in sandboxed(command="true", writes=[shared]).ended().reason
    )


def test_a_link_that_a_command_plants_leads_nowhere(sandboxed, shared, tmp_path):
    (other := tmp_path / "other").mkdir()
    (other / "file").write_text("private")
    sandboxed(command=f"ln -s {other} {shared}/inbox", writes=[shared]).ended()
    command = f"cat {shared}/inbox/file"
    assert b"No such file" in sandboxed(command=command, reads=[shared]).ended().log
    assert "has a link in it" in sandboxed(command=command, reads=[shared / "inbox"]).ended().reason


def test_the_way_to_a_folder_in_tmp_cannot_be_swapped_for_a_link(sandboxed, shared):
    if shared.parts[1] != "tmp":
        pytest.skip("The tests' files are not in /tmp.")
    command = f"mv /tmp/{shared.parts[2]} /tmp/moved || mv {shared.parent} {shared.parent}-moved"
    assert sandboxed(command=command, reads=[shared]).ended().state == "failed"


@pytest.mark.skipif(os.geteuid() != 0, reason="It needs a worker that is root.")
def test_under_root_a_command_has_none_of_roots_power(sandboxed, shared):
    (private := shared / "private").write_text("of root")
    private.chmod(0o660)
    command = f"id -u; id -G; grep -E 'Cap(Eff|Prm)|NoNew' /proc/self/status; cat {private} /proc/1/environ"
    lines = sandboxed(command=command, reads=[shared]).ended().log.decode().splitlines()
    assert [line.split()[-1] for line in lines] == [
        *["65530"] * 2,
        *["0" * 16] * 2,
        "1",
        *["denied"] * 2,
    ]
