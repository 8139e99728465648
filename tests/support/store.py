"""Stores one of everything as this version writes it: `python -m tests.support.store NAME`."""

import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support import make, sample
from tests.support.site import Site

STORED = Path(__file__).parents[1] / "stored"

if __name__ == "__main__":
    (release := STORED / sys.argv[1]).mkdir(parents=True)
    site = Site(tempfile.mkdtemp())
    site.command("migrate")
    with site.inside():
        sample.everything(make.person("admin", "admin"))
    site.command("backup", release / "backup.zip")
    (release / "secret-key").write_bytes((site.data / "secret-key").read_bytes())
    with closing(sqlite3.connect(site.data / "rota.db")) as database:
        (release / "rota.sql").write_text("\n".join(database.iterdump()))
