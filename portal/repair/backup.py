"""One file that holds everything, and that either database can be filled from.

It is a zip file: manifest.json, and a file of JSON rows for each table. Both directions go by
the database's own schema and not by the models, so a later release can open an earlier backup
by migrating to that schema, filling it, and migrating on.
"""

import base64
import json
import os
import uuid
import zipfile
import zlib
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic.util import CommandError

from portal import migrations
from portal.db import db, on_sqlite, settings, transaction
from portal.engine.sealing import seal, unseal
from portal.errors import Conflict, Invalid
from portal.runs import closures, sweeps
from portal.tasks import models as tasks

FORMAT = 1
_LEFT_OUT = {"alembic_version", "processes", "breakers"}


def _tables(connection: sa.Connection) -> list[sa.Table]:
    schema = sa.MetaData()
    schema.reflect(connection)
    return [table for table in schema.sorted_tables if table.name not in _LEFT_OUT]


def _as_text(value: object) -> str:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.hex if isinstance(value, uuid.UUID) else str(value)


def write(path: Path, with_key: bool = True) -> int:
    """From one snapshot, so Rota can go on running. Returns the number of rows."""
    draft, counts = path.with_name(f"{path.name}.partial"), {}
    private = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    try:
        with open(private, "wb") as file, db.engine.connect() as connection:
            if on_sqlite():
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
                connection.exec_driver_sql("SET idle_in_transaction_session_timeout = 0")
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                for table in _tables(connection):
                    with archive.open(f"{table.name}.jsonl", "w", force_zip64=True) as rows:
                        counts[table.name] = 0
                        for row in connection.execute(
                            table.select().execution_options(yield_per=50)
                        ):
                            rows.write(json.dumps(row._asdict(), default=_as_text).encode() + b"\n")
                            counts[table.name] += 1
                revision = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
                key = settings().key() if with_key else None
                manifest = {"format": FORMAT, "revision": revision, "key": key, "rows": counts}
                archive.writestr("manifest.json", json.dumps(manifest))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    return sum(counts.values())


def _reader(column: sa.Column[Any], old_key: str | None) -> Callable[[Any], Any] | None:
    if column.name == "sealed":  # so that the new machine may have a key of its own
        return lambda text: seal(unseal(base64.b64decode(text), old_key))
    kinds: dict[Any, Callable[[Any], Any]] = {
        bytes: base64.b64decode,
        datetime: datetime.fromisoformat,
        uuid.UUID: uuid.UUID,
    }
    return None if isinstance(column.type, sa.JSON) else kinds.get(column.type.python_type)


def restore(path: Path, now: datetime) -> int:
    """All or nothing, onto an empty database. Scheduling is then held."""
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = json.loads(archive.read("manifest.json"))
            _prepare(manifest)
            with transaction():
                connection = db.session.connection()
                for table in _tables(connection):
                    _fill(connection, table, archive, manifest["key"])
                # In the same transaction where it can be, so that no crash leaves it unheld.
                if (
                    current := manifest["revision"]
                    in migrations.alembic.script_directory.get_heads()
                ):
                    _hold(now)
    except (zipfile.BadZipFile, KeyError, ValueError, zlib.error) as error:
        raise Invalid(f"{path} is not a whole Rota backup: {error}.") from None
    if not current:
        migrations.upgrade()
        with transaction():
            _hold(now)
    return sum(manifest["rows"].values())


def _prepare(manifest: dict[str, Any]) -> None:
    try:
        if manifest["format"] != FORMAT:
            raise CommandError
        migrations.alembic.script_directory.get_revision(manifest["revision"])
    except CommandError:
        raise Invalid("This backup is from a newer Rota. Upgrade first.") from None
    with transaction():
        connection = db.session.connection()
        tables = _tables(connection)
        # A Rota that was started and never used has a few rows of its own, but no people or queries.
        if any(
            connection.scalar(sa.select(sa.exists(t.select())))
            for t in tables
            if t.name in ("users", "queries")
        ):
            raise Conflict("This database is not empty. Restore onto a new one.")
        if (
            tables
            and connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
            != manifest["revision"]
        ):
            raise Conflict(
                "This database has a newer schema than the backup. Restore onto a new one."
            )
        for table in reversed(tables):
            connection.execute(table.delete())
    migrations.upgrade(manifest["revision"])


def _fill(
    connection: sa.Connection, table: sa.Table, archive: zipfile.ZipFile, key: str | None
) -> None:
    readers = {column.name: _reader(column, key) for column in table.columns}

    def row(line: bytes) -> dict[str, Any]:
        fields = json.loads(line)
        return {
            name: read(value) if value is not None and (read := readers[name]) else value
            for name, value in fields.items()
        }

    with archive.open(f"{table.name}.jsonl") as lines:
        while batch := lines.readlines(2_000_000):
            connection.execute(table.insert(), list(map(row, batch)))
    counter = table.autoincrement_column
    if counter is not None and not on_sqlite():
        sequence = sa.func.pg_get_serial_sequence(table.name, counter.name)
        connection.execute(sa.select(sa.func.setval(sequence, sa.func.max(counter))))


def _hold(now: datetime) -> None:
    closures.hold_after_restore(now)
    reason = "It was running on {} when the backup was made, so the outcome is unknown."
    sweeps.declare_lost(lambda workers: workers, now, reason)
    tasks.abandon_all("It was under way when the backup was made, so may have been done since.")
