"""Which paths `rota backup` and `rota restore` hide from sandboxes."""

from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from portal.cli import backups
from portal.errors import Refusal
from portal.executor.sandbox.private_paths import PrivatePaths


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


def test_a_backup_that_was_brought_here_to_be_restored_is_hidden(worker, tmp_path, monkeypatch):
    monkeypatch.setattr(backups.backup, "restore", lambda *_: (0, 0))
    monkeypatch.setattr(backups, "installation", SimpleNamespace(adopt_key=lambda: None))
    (file := tmp_path / "copy").touch()
    backups.restore(file)
    assert str(file) in worker.all()
