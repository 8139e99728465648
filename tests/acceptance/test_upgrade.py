"""`rota migrate` on a PostgreSQL database that other processes are using."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from portal import migrations
from portal import postgres as locking
from portal.cli import context
from portal.errors import Conflict
from tests.support.waiting import until


@pytest.fixture
def worker(postgres, tmp_path, monkeypatch):
    """Another process's connection to a database in the first release's schema."""
    url = postgres.new_database()
    monkeypatch.setenv("DATABASE_URL", url)
    monkeypatch.setenv("ROTA_DATA", str(tmp_path))
    with context.connected():
        migrations.upgrade("0001")
    with psycopg.connect(url) as connection:
        yield connection


def migrate():
    with context.connected():
        context.migrate()
        return migrations.is_current()


def test_a_migration_does_not_deadlock_with_a_transaction_under_way(worker):
    worker.execute("UPDATE jobs SET name = name")
    waiting = "SELECT 1 FROM pg_locks WHERE relation = 'jobs'::regclass AND NOT granted"
    with ThreadPoolExecutor(1) as thread:
        migrated = thread.submit(migrate)
        until(lambda: worker.execute(waiting).fetchall())
        worker.execute("UPDATE runs SET state = state")
        worker.commit()
        assert migrated.result()


def test_a_migration_gives_way_to_a_long_reader_and_says_so(worker, monkeypatch):
    monkeypatch.setattr(locking, "LOCK_TIMEOUT", 0)
    worker.execute("SELECT 1 FROM runs")
    with pytest.raises(Conflict, match="nothing was changed"):
        migrate()
    assert worker.execute("SELECT version_num FROM alembic_version").fetchone() == ("0001",)
