import os
import sys

import pytest

from portal.executor.sandbox import private_paths
from portal.executor.sandbox.private_paths import PrivatePaths


@pytest.fixture(autouse=True)
def _own_records(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setattr(private_paths, "_SPARE_RECORDS", str(tmp_path / "spare"))


def made(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    return str(path)


def test_an_agent_hides_the_settings_of_a_worker_of_its_account(tmp_path):
    agent = PrivatePaths(tmp_path / "agent/data", [], [])
    settings = made(tmp_path / "worker/rota.env")
    PrivatePaths(tmp_path / "worker/data", [], [])
    assert settings in agent.all()


def test_settings_that_are_made_later_or_copied_are_hidden(tmp_path):
    worker = PrivatePaths(tmp_path / "data", [], [])
    names = ("rota.env", ".env", "rota.env~", "rota.env.old", ".rota.env.swp", ".env.production")
    assert {made(tmp_path / name) for name in names} <= set(worker.all())
    assert made(tmp_path / "letter.envelope") not in worker.all()


def test_settings_in_the_working_folder_are_hidden(tmp_path, monkeypatch):
    settings = made(tmp_path / "elsewhere/rota.env")
    monkeypatch.chdir(tmp_path / "elsewhere")
    assert settings in PrivatePaths(tmp_path / "worker/data", [], []).own


def test_the_virtual_environment_and_the_usual_places_are_hidden(tmp_path, monkeypatch):
    settings = made(tmp_path / "etc/rota.conf")
    monkeypatch.setattr(private_paths, "_USUAL_PLACES", [f"{tmp_path}/etc/rota*"])
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "venv"))
    assert {settings, sys.prefix} <= set(PrivatePaths(tmp_path / "data", [], []).own)


def test_an_account_with_no_usable_home_still_hides_its_other_agents(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("XDG_STATE_HOME", made(tmp_path / "not-a-folder"))
    one = PrivatePaths(tmp_path / "one", [], [])
    (other := tmp_path / "other").mkdir()
    private_paths.record([other])
    assert str(other) in one.all() and not caplog.text


def test_records_in_another_accounts_folder_are_neither_read_nor_written(
    tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(os, "geteuid", lambda: 4321)
    (spare := tmp_path / "spare-4321").mkdir()
    (spare / "planted").symlink_to("/usr")
    assert "/usr" not in PrivatePaths(tmp_path / "data", [], []).all()
    assert os.listdir(spare) == ["planted"] and "ROTA_SANDBOX_HIDE" in caplog.text
