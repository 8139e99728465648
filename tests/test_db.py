import sqlite3
from contextlib import closing

import psycopg
import pytest
from sqlalchemy.exc import OperationalError

from portal.db import is_disk_failure


def wrapped(error):
    return OperationalError("statement", {}, error)


def test_a_full_sqlite_database_is_a_disk_failure(tmp_path):
    with closing(sqlite3.connect(tmp_path / "full.db")) as database:
        database.execute("PRAGMA max_page_count = 1")
        with pytest.raises(sqlite3.OperationalError) as raised:
            database.execute("CREATE TABLE t (c)")
    assert is_disk_failure(wrapped(raised.value))


def test_a_disk_failure_is_known_by_its_code_and_not_by_its_words():
    assert is_disk_failure(wrapped(psycopg.errors.DiskFull("Aucun octet libre")))
    assert not is_disk_failure(wrapped(psycopg.OperationalError("no host db.namespace.test")))
