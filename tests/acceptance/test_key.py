"""A database belongs with one secret key, which a new data folder does not have."""

import hashlib
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
import sqlalchemy as sa
from flask import Flask

from portal import migrations
from portal.cli import backups, context, keys
from portal.cli.context import application, connected
from portal.clock import utcnow
from portal.db import connect, db, transaction
from portal.errors import Conflict, Invalid
from portal.runtime.heartbeats import Heartbeat, ProcessKind
from portal.scheduler.jobs import team_values
from portal.scheduler.jobs.team_values import Secret
from portal.scheduler.runs.admission import maintenance_windows
from portal.settings import load
from tests.support.site import ROTA
from tests.support.store import STORED

RELEASE = STORED / "0.1.0"
NO_KEY = "already has a secret key, which is not in .*Set ROTA_SECRET_KEY.*rota key reset"
WRONG_KEY = "is used with a different secret key"


@pytest.fixture
def use(request, backend, tmp_path, monkeypatch):
    """Sets the environment for a data folder, a key and one of several databases."""
    urls = {}

    def use(folder, key="", database="one"):
        if database not in urls and backend == "sqlite":
            urls[database] = f"sqlite:///{tmp_path / database}.db"
        elif database not in urls:
            urls[database] = request.getfixturevalue("postgres").new_database()
        monkeypatch.setenv("DATABASE_URL", urls[database])
        monkeypatch.setenv("ROTA_DATA", str(tmp_path / folder))
        monkeypatch.setenv("ROTA_SECRET_KEY", key)

    return use


def start(migrate=False):
    with connected():
        if migrate:
            context.migrate()
        else:
            context.check_installation()


def the_secret():
    with application():
        return team_values.read_all(Secret, db.session.scalar(sa.select(Secret.team_id)), ["KEY"])[
            "KEY"
        ]


def test_a_fresh_folder_or_another_key_is_refused_with_nothing_running(use, tmp_path):
    use("first")
    start(migrate=True)
    start()
    use("fresh")
    for migrate in (False, True):
        with pytest.raises(Invalid, match=NO_KEY):
            start(migrate)
    assert not (tmp_path / "fresh" / "secret-key").exists()
    use("fresh", key="another")
    with pytest.raises(Invalid, match=WRONG_KEY):
        start()
    use("fresh", key=(tmp_path / "first" / "secret-key").read_text())
    start()


def test_a_backup_and_a_key_reset_refuse_an_empty_database(use, tmp_path):
    use("mistyped")
    start(migrate=True)
    with pytest.raises(Conflict, match="This database is empty"):
        backups.write(tmp_path / "backup.zip", with_key=True)
    with pytest.raises(Conflict, match="This database is empty"):
        keys.reset()


def test_migrating_on_a_machine_with_no_key_does_not_choose_one(use):
    use("release")
    start(migrate=True)
    use("web", key="chosen later")
    start()


@pytest.mark.parametrize("backend", ["sqlite"])
def test_the_first_releases_database_is_known_by_its_secrets(use, tmp_path):
    with closing(sqlite3.connect(tmp_path / "one.db")) as database:
        database.executescript((RELEASE / "rota.sql").read_text())
    for key, message in (("", NO_KEY), ("another", WRONG_KEY)):
        use("fresh", key)
        with pytest.raises(Invalid, match=message):
            start()
    use("fresh")
    shutil.copy(RELEASE / "secret-key", tmp_path / "fresh")
    assert the_secret() == "team-private"


def first_release(key, seen_at):
    """Its database, with no secrets, and the heartbeat of a process that has this key."""
    key_print = hashlib.sha256(f"print:{key}".encode()).hexdigest()[:8]
    with connected():
        migrations.upgrade("0001")
        with transaction():
            db.session.execute(
                sa.text(
                    "INSERT INTO processes (id, kind, host, pid, version, pools, capacity, "
                    "draining, told_to_drain, key_print, skew, seen_at) VALUES ('w', 'web', 'h', "
                    f"1, '0.1.0', '[]', 0, false, false, '{key_print}', 0, '{seen_at}')"
                )
            )


def schema():
    with connected():
        return db.session.scalar(sa.text("SELECT version_num FROM alembic_version"))


def test_a_first_release_that_has_run_but_has_no_secrets_gets_no_new_key(use):
    use("fresh")
    first_release("old", seen_at="2020-01-01 00:00:00")
    with pytest.raises(Invalid, match=NO_KEY):
        start(migrate=True)
    use("fresh", key="nothing needs the old one")
    start(migrate=True)


def test_an_upgrade_with_another_key_than_the_running_releases_changes_nothing(use):
    use("fresh", key="mistyped")
    first_release("old", seen_at="2999-01-01 00:00:00")
    with pytest.raises(Invalid, match=WRONG_KEY):
        start(migrate=True)
    with pytest.raises(Conflict, match="its key is not lost"):
        keys.reset()
    assert schema() == "0001"
    use("fresh", key="old")
    start(migrate=True)
    start()


@pytest.mark.parametrize("backend", ["sqlite"])
def test_the_commands_for_a_lost_key_run(use, tmp_path):
    def rota(*args):
        return subprocess.run([ROTA, *args], capture_output=True, text=True)

    file = tmp_path / "backup.zip"
    use("first", key="old")
    backups.restore(RELEASE / "backup.zip")
    backups.write(file, with_key=False)
    use("fresh", key="new")
    assert "now uses this secret key" in rota("key", "reset").stdout
    use("second", key="new", database="two")
    assert "This database is empty" in rota("key", "reset").stderr
    assert "this key cannot read" in rota("restore", "--lost-key", file).stdout
    start()


def test_a_lost_key_is_reset_and_can_be_put_back(use, capsys):
    use("first", key="old")
    backups.restore(RELEASE / "backup.zip")
    use("fresh", key="new")
    keys.reset()
    start()
    assert "Stored values that this key cannot read" in capsys.readouterr().out
    with pytest.raises(Invalid, match="set the secret again"):
        the_secret()
    keys.reset()
    assert "already uses this secret key" in capsys.readouterr().out
    use("first", key="old")
    keys.reset()
    assert the_secret() == "team-private"


@pytest.mark.parametrize("backend", ["sqlite"])
def test_the_key_is_not_reset_under_a_running_rota(use):
    use("first")
    with application():
        Heartbeat(ProcessKind.WEB).beat()
    use("fresh")
    with pytest.raises(Conflict, match="its key is not lost"):
        keys.reset()


@pytest.mark.parametrize("backend", ["sqlite"])
def test_an_agent_has_no_key_so_it_does_not_hold_up_a_reset(use):
    use("first")
    with application():
        Heartbeat(ProcessKind.AGENT).beat()
    use("fresh")
    keys.reset()


def test_a_backup_without_the_key_needs_that_key_or_word_that_it_is_lost(use, tmp_path):
    file = tmp_path / "backup.zip"
    use("first", key="old")
    backups.restore(RELEASE / "backup.zip")
    use("fresh")
    with pytest.raises(Invalid, match=NO_KEY):
        backups.write(file, with_key=True)
    backups.write(file, with_key=False)

    use("second", key="new", database="two")
    with pytest.raises(Invalid, match="--lost-key"):
        backups.restore(file)
    backups.restore(file, lost_key=True)
    start()
    use("third", key="old", database="three")
    backups.restore(file)
    assert the_secret() == "team-private"


@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_backup_made_after_a_reset_restores(use, tmp_path, capsys):
    use("first")
    backups.restore(RELEASE / "backup.zip")
    use("fresh")
    keys.reset()
    backups.write(tmp_path / "backup.zip", with_key=True)
    capsys.readouterr()
    use("second", database="two")
    backups.restore(tmp_path / "backup.zip")
    start()
    assert "this key cannot read" in capsys.readouterr().out


def test_a_restore_that_is_killed_after_migrating_leaves_nothing_unheld(use):
    use("first")
    crash = (
        "import os; from portal.scheduler.actions import maintenance; from portal.cli.commands import main; "
        "maintenance.hold_after_restore = lambda now: os.kill(os.getpid(), 9); main()"
    )
    done = subprocess.run([sys.executable, "-c", crash, "restore", RELEASE / "backup.zip"])
    assert done.returncode == -signal.SIGKILL
    with connect(Flask("portal"), load()).app_context():
        assert sa.inspect(db.engine).get_table_names() == []
        db.engine.dispose()
    backups.restore(RELEASE / "backup.zip")
    with application():
        assert any(each.after_restore for each in maintenance_windows.coming(utcnow()))
