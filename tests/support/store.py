"""Stores one of everything as this version writes it: `python -m tests.support.store NAME`."""

import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from portal.migrations import SEARCH_TABLES
from tests.support import make, sample
from tests.support.site import Site

STORED = Path(__file__).parents[1] / "stored"


def dump(database):
    """Python's dump of an FTS5 table cannot be loaded. No scheduler has run, so they are empty."""
    yield from (line for line in database.iterdump() if SEARCH_TABLES not in line)
    virtual = "SELECT name, sql FROM sqlite_master WHERE sql LIKE 'CREATE VIRTUAL TABLE%'"
    for name, sql in database.execute(virtual).fetchall():
        yield f"{sql}; INSERT INTO {name} ({name}, rank) VALUES ('automerge', 0);"


if __name__ == "__main__":
    (release := STORED / sys.argv[1]).mkdir(parents=True)
    site = Site(tempfile.mkdtemp())
    site.command("migrate")
    with site.inside():
        sample.everything(make.person("admin", "admin"))
    site.command("backup", release / "backup.zip")
    (release / "secret-key").write_bytes((site.data / "secret-key").read_bytes())
    with closing(sqlite3.connect(site.data / "rota.db")) as database:
        (release / "rota.sql").write_text("\n".join(dump(database)))
