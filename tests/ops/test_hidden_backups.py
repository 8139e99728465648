"""Which paths `rota backup` and `rota restore` hide from sandboxes."""

from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from portal.accounts import teams
from portal.cli import backups
from portal.clock import utcnow
from portal.errors import Refusal
from portal.executor.sandbox.private_paths import PrivatePaths
from portal.runtime.heartbeats import Heartbeat, ProcessKind


@pytest.fixture
def worker(admin, tmp_path, monkeypatch):
    """Its home is not that of the commands, as when they are run by `sudo`."""
    (data := tmp_path / "data").mkdir()
    monkeypatch.setenv("ROTA_DATA", str(data))
    monkeypatch.setattr(backups, "connected", lambda **_: nullcontext())
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "worker"))
    worker = PrivatePaths(data, [], [])
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "command"))
    return worker


def test_a_backup_that_replaces_a_link_is_hidden_and_so_is_a_draft(worker, tmp_path):
    older, latest, draft = (tmp_path / name for name in ("older", "latest", "latest.partial"))
    older.touch()
    latest.symlink_to(older)
    backups.write(latest, with_key=True)
    draft.touch()
    assert {str(older), str(latest), str(draft)} <= set(worker.all())


def test_a_folder_given_by_mistake_is_not_hidden(worker, tmp_path):
    (folder := tmp_path / "exports").mkdir()
    with pytest.raises(Refusal, match="Is a directory"):
        backups.write(folder, with_key=True)
    assert str(folder) not in worker.all() + PrivatePaths(tmp_path / "agent", [], []).all()


def test_a_backup_is_not_written_where_a_running_command_could_read_it(
    worker, admin, new_agent, tmp_path
):
    granted, hidden, of_another_pool = (tmp_path / name for name in ("a", "a/hidden", "b"))
    for folder in (granted, hidden, of_another_pool):
        folder.mkdir()
    (link := tmp_path / "link").symlink_to(granted)
    for pool, folder in (("default", granted), ("far", of_another_pool)):
        grant = teams.NewGrant(pool=pool, folders=[str(folder)])
        teams.grant(admin, admin.teams[0], grant, utcnow())
    abilities = {"why_no_sandbox": None, "hidden": [str(hidden)]}
    Heartbeat(ProcessKind.WORKER, ["default"], 1, abilities=abilities).beat()
    for folder in (granted, link):
        with pytest.raises(Refusal, match="of the team main could read it"):
            backups.write(folder / "rota.zip", with_key=True)
    assert list(granted.iterdir()) == [hidden]
    for folder in (hidden, of_another_pool, tmp_path):
        backups.write(folder / "rota.zip", with_key=True)

    new_agent("app1", "far")
    with pytest.raises(Refusal, match="of the team main could read it"):
        backups.write(of_another_pool / "rota.zip", with_key=True)


def test_a_backup_that_was_brought_here_to_be_restored_is_hidden(worker, tmp_path, monkeypatch):
    monkeypatch.setattr(backups.backup, "restore", lambda *_: (0, 0))
    monkeypatch.setattr(backups, "installation", SimpleNamespace(adopt_key=lambda: None))
    (file := tmp_path / "copy").touch()
    backups.restore(file)
    assert str(file) in worker.all()
