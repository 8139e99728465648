"""Backup and restore. A backup is one file, which can be restored onto SQLite or PostgreSQL.

It is a zip file that holds manifest.json and a file of JSON rows for each table. Backup and restore
follow the database's own schema and not the models. So a later release can open an earlier backup
by migrating to that schema, loading the rows, and then migrating to its own.
"""

import base64
import json
import os
import uuid
import zipfile
import zlib
from collections.abc import Callable
from datetime import date, datetime
from pathlib import Path
from typing import Any, NamedTuple

import sqlalchemy as sa

from portal import migrations, postgres
from portal.db import db, lock, on_sqlite, settings, transaction
from portal.errors import Conflict, Invalid
from portal.runtime import installation
from portal.runtime.encryption import decrypt_with_any, encrypt, fingerprint
from portal.scheduler.actions import maintenance
from portal.scheduler.runs.attempts import recovery
from portal.tasks import models as tasks

FORMAT = 1
_EXCLUDED_TABLES = {
    "alembic_version",
    "processes",
    "breakers",
    "installation",
    "browser_sessions",
    "enrolment_tokens",  # or one that was used after the backup would work a second time
}
# The schedulers build these again when they find them empty. See `derived_data.py`.
DERIVED_TABLES = {
    "counted_lost_runs",
    "job_rankings",
    "next_rankings",
    "run_summaries",
    "search_attempt_cursor",
    "search_changes",
    "search_indexes",
    "search_watched_attempts",
    "skipped_events",
    "stale_quarters",
    "summary_state",
}


def _tables(connection: sa.Connection) -> list[sa.Table]:
    left_out = _EXCLUDED_TABLES | DERIVED_TABLES
    schema = sa.MetaData()
    schema.reflect(connection, only=lambda name, _: not name.startswith(migrations.SEARCH_TABLES))
    return [table for table in schema.sorted_tables if table.name not in left_out]


def _as_text(value: object) -> str:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.hex if isinstance(value, uuid.UUID) else str(value)


def draft_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.partial")


def write(path: Path, with_key: bool = True) -> int:
    """Writes a backup from one snapshot, so Rota can go on running. Returns the number of rows."""
    draft, counts = draft_of(path), {}
    private = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    try:
        with open(private, "wb") as file, db.engine.connect() as connection:
            if on_sqlite():
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
                connection.exec_driver_sql(postgres.limit_stalls(0))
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
                manifest["key_fingerprint"] = connection.scalar(installation.FINGERPRINT)
                archive.writestr("manifest.json", json.dumps(manifest))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    return sum(counts.values())


class Restored(NamedTuple):
    rows: int
    unreadable: int  # secrets that neither the backup's key nor this machine's decrypts


class _Secrets:
    """Encrypts a backup's secrets again, so that the new machine may have a key of its own."""

    def __init__(self, manifest: dict[str, Any]) -> None:
        self._keys = [key for key in (manifest["key"], settings().key()) if key]
        self._has_backup_key = manifest.get("key_fingerprint") in set(map(fingerprint, self._keys))
        self.unreadable = 0

    def read(self, stored: str) -> bytes:
        encrypted = base64.b64decode(stored)
        text = decrypt_with_any(encrypted, *self._keys)
        if text is None:  # the secret is kept as it is, in case its key is found later
            self.unreadable += 1
            return encrypted
        self._has_backup_key = True
        return encrypt(text)

    def check_key(self) -> None:
        if self.unreadable and not self._has_backup_key:
            raise Invalid(
                "This backup's secrets were stored with another ROTA_SECRET_KEY. Set it to that "
                "key. If the key is lost, restore with --lost-key, and set each secret again."
            )


def _reader(column: sa.Column[Any], secrets: _Secrets) -> Callable[[Any], Any] | None:
    """The function that turns this column's JSON value back into its own type, if it needs one."""
    if column.name == "sealed":
        return secrets.read
    kinds: dict[type, Callable[[Any], Any]] = {
        bytes: base64.b64decode,
        date: date.fromisoformat,
        datetime: datetime.fromisoformat,
        uuid.UUID: uuid.UUID,
    }
    return None if isinstance(column.type, sa.JSON) else kinds.get(column.type.python_type)


def restore(path: Path, now: datetime, lost_key: bool = False) -> Restored:
    """Restores all of a backup or none of it onto an empty database, and puts scheduling on hold."""
    try:
        # One transaction includes the migrations, so a crash cannot leave data without the hold.
        with zipfile.ZipFile(path) as archive, transaction():
            manifest = json.loads(archive.read("manifest.json"))
            connection, secrets = db.session.connection(), _Secrets(manifest)
            _prepare_schema(connection, manifest)
            for table in _tables(connection):
                _load_table(connection, table, archive, secrets)
            if not lost_key:
                secrets.check_key()
            migrations.upgrade()
            for name in sorted(DERIVED_TABLES):
                connection.execute(sa.table(name).delete())
            installation.forget_key()
            _hold_scheduling(now)
    except (zipfile.BadZipFile, KeyError, ValueError, zlib.error) as error:
        raise Invalid(
            f"{path} is not a complete Rota backup. It is damaged, cut short, or another kind of file."
        ) from error
    return Restored(sum(manifest["rows"].values()), secrets.unreadable)


def _prepare_schema(connection: sa.Connection, manifest: dict[str, Any]) -> None:
    """Checks that the database is unused, and leaves it with empty tables in the backup's schema."""
    if manifest["format"] != FORMAT or manifest["revision"] not in migrations.revisions():
        raise Invalid("This backup is from a newer Rota. Upgrade first.")
    lock("restore")  # two restores at once would both find the database empty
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
            "This database's schema is not the backup's. Restore onto a new database, "
            "without running `rota migrate` on it first."
        )
    migrations.upgrade(manifest["revision"])
    for table in reversed(_tables(connection)):
        connection.execute(table.delete())


def _load_table(
    connection: sa.Connection, table: sa.Table, archive: zipfile.ZipFile, secrets: _Secrets
) -> None:
    readers = {column.name: _reader(column, secrets) for column in table.columns}
    for column in table.columns:
        # A reflected column would store None as JSON's null, which `IS NULL` does not find.
        if isinstance(column.type, sa.JSON):
            column.type.none_as_null = bool(column.nullable)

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


def _hold_scheduling(now: datetime) -> None:
    maintenance.hold_after_restore(now)
    reason = "It was running on {} when the backup was made, so the outcome is unknown."
    recovery.declare_lost(lambda workers: workers, now, reason)
    tasks.abandon_all(
        "This task was unfinished when the backup was made. It may have been done since."
    )
