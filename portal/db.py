"""The database: column types, and the one way to write to it."""

import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext
from datetime import UTC, datetime
from enum import Enum
from functools import partial
from typing import Any, ClassVar, Literal, TypeVar

import sqlalchemy as sa
from flask import Flask, current_app
from flask_sqlalchemy import SQLAlchemy
from sqlalchemy import exc
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import DeclarativeBase, InstrumentedAttribute

from portal import postgres
from portal.errors import NotFound, Refusal
from portal.settings import Settings

Row = TypeVar("Row", bound="Model")

# Errors which mean that the database is down or busy, through no fault of the caller. An example
# of an InternalError is a primary that has become read-only.
OUTAGES = (exc.OperationalError, exc.InternalError, exc.TimeoutError)

# Seconds for which a process may be silent in a PostgreSQL transaction before it loses its locks.
STALL_LIMIT = 10

# SQLite numbers rows by itself only for a column that is spelt INTEGER.
BigId = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


class UtcTime(sa.TypeDecorator[datetime]):
    """A column of aware times. SQLite keeps no zone, so both databases store naive UTC."""

    impl = sa.DateTime
    cache_ok = True

    @property
    def python_type(self) -> type[datetime]:
        return datetime

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class Model(DeclarativeBase):
    metadata = sa.MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        int: BigId,
        str: sa.Text,
        datetime: UtcTime,
        dict[str, Any]: sa.JSON,
        Enum: sa.Enum(
            Enum, native_enum=False, length=32, values_callable=lambda e: [m.value for m in e]
        ),
    }

    def __bool__(self) -> Literal[True]:
        """A row is always true. Declaring that lets mypy check `row and row.column`."""
        return True


def partial_index(name: str, *columns: str, where: str, unique: bool = False) -> sa.Index:
    """SQLite uses such an index only if a query repeats `where` with no bound parameter."""
    clause = sa.text(where)
    return sa.Index(name, *columns, unique=unique, sqlite_where=clause, postgresql_where=clause)


db = SQLAlchemy(metadata=Model.metadata, session_options={"expire_on_commit": False})

# Threads queue here rather than in SQLite's busy handler, which waits by sleeping.
_sqlite_writer = threading.Lock()


class _WriteLock:
    held_since: float | None = None  # by this process, on the monotonic clock


def seconds_in_write_lock() -> float:
    """How long this process has held SQLite's write lock, or 0 if it does not hold it."""
    since = _WriteLock.held_since
    return 0 if since is None else time.monotonic() - since


def connect(app: Flask, config: Settings, stall_limit: float = STALL_LIMIT) -> Flask:
    """Attaches the database to the application.

    Outside `transaction()`, each statement commits by itself, so a reader holds nothing open.
    On PostgreSQL, a process that freezes in a transaction loses its locks after `stall_limit`
    seconds. 0 means never.
    """
    url = config.database_url or sa.URL.create("sqlite", database=str(config.file("rota.db")))
    options: dict[str, Any] = {"hide_parameters": True, "pool_size": 10, "max_overflow": 20}
    if str(url).startswith("sqlite"):
        _check_sqlite_version()
        options["connect_args"] = {"isolation_level": "IMMEDIATE", "timeout": 30}
        app.config["ROTA_BEGIN"] = "BEGIN IMMEDIATE"
    else:
        options["creator"] = partial(postgres.connect, str(url), config.extra_authorities())
        app.config["ROTA_BEGIN"] = f"BEGIN; {postgres.limit_stalls(stall_limit)}"
        options["isolation_level"] = "AUTOCOMMIT"
        url = "postgresql+psycopg://"
    app.config.update(SQLALCHEMY_DATABASE_URI=url, SQLALCHEMY_ENGINE_OPTIONS=options, ROTA=config)
    db.init_app(app)
    with app.app_context():
        if on_sqlite():
            sa.event.listen(db.engine, "connect", _set_pragmas)
        else:
            sa.event.listen(db.engine, "checkout", postgres.refuse_if_closed)
    return app


def _check_sqlite_version() -> None:
    if sqlite3.sqlite_version_info < (3, 35):  # which brought RETURNING
        raise Refusal(
            f"Rota needs SQLite 3.35 or newer, and this Python has {sqlite3.sqlite_version}. "
            "Set DATABASE_URL to a PostgreSQL database, or install Rota with a Python that brings "
            "its own SQLite, such as uv's or conda-forge's. In a clone, remove .venv and run: "
            "make run PYTHON=/path/to/python"
        )


def _set_pragmas(connection: sqlite3.Connection, _record: object) -> None:
    # secure_delete, so that a customer's erased text does not linger in free pages.
    # fullfsync, as a plain fsync on macOS does not reach the disk.
    durable = ("journal_mode=WAL", "synchronous=FULL", "fullfsync=ON")
    for pragma in (*durable, "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")
    # SQLite's own lower() knows only ASCII, which would make searches differ from PostgreSQL's.
    connection.create_function("lower", 1, lambda text: text and text.lower(), deterministic=True)


def settings() -> Settings:
    config: Settings = current_app.config["ROTA"]
    return config


def on_sqlite() -> bool:
    return db.engine.dialect.name == "sqlite"


def insert(table: type[Model] | sa.Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that takes ON CONFLICT, which both databases spell alike."""
    return sqlite.insert(table) if on_sqlite() else postgresql.insert(table)


def list_parameter(name: str) -> sa.BindParameter[Any]:
    """A parameter for `in_`, so that a statement can be built once, which saves time."""
    return sa.bindparam(name, expanding=True)


def insert_all(model: type[Model], rows: Sequence[dict[str, Any]]) -> None:
    """Inserts rows that have the same columns, at a fraction of the cost of making objects.

    It takes columns of any type. `writes.Writes` takes fewer types, but sends PostgreSQL the
    changes to several tables in one statement.
    """
    if rows:
        db.session.execute(table(model).insert(), rows)


def update_all(model: type[Model], rows: Mapping[Any, dict[str, Any]]) -> None:
    """Sets the same columns in many rows, each by its primary key, without loading any."""
    if rows:
        [key] = table(model).primary_key
        statement = table(model).update().where(key == sa.bindparam("its_key"))
        db.session.execute(statement, [{"its_key": each, **row} for each, row in rows.items()])


@contextmanager
def behind_the_session() -> Iterator[None]:
    """Wraps a block that changes rows by SQL, and then expires the session's objects for them."""
    db.session.flush()
    yield
    db.session.flush()
    db.session.expire_all()


@contextmanager
def transaction() -> Iterator[None]:
    """All writes go through this, as a block or a decorator. An inner one joins the outer.

    Rows that were loaded earlier are read again inside it. On SQLite it holds the only
    write lock; on PostgreSQL the caller locks the rows on which its decision rests.
    """
    session = db.session()
    if "after_commit" in session.info:
        yield
        return
    callbacks: dict[Hashable, Callable[[], None]] = {}
    with _sqlite_writer if on_sqlite() else nullcontext():
        session.info["after_commit"] = callbacks
        try:
            session.expire_all()
            session.connection().exec_driver_sql(current_app.config["ROTA_BEGIN"])
            _WriteLock.held_since = time.monotonic() if on_sqlite() else None
            yield
            session.commit()
        except BaseException:
            session.rollback()
            raise
        finally:
            _WriteLock.held_since = None
            del session.info["after_commit"]
    for callback in callbacks.values():
        callback()


def after_commit(key: Hashable, callback: Callable[[], None]) -> None:
    db.session.info["after_commit"][key] = callback


def wipe_log() -> None:
    """Empties SQLite's write-ahead log, which may hold deleted text. Call it after the commit."""
    if on_sqlite():
        # Writers are blocked while this waits for readers, so it gives up quickly on a long
        # reader, such as a backup. The workers' clean-up calls it again.
        with closing(sqlite3.connect(db.engine.url.database or "", timeout=0.05)) as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def lock(name: str) -> None:
    """Blocks other transactions that lock the same name, until this transaction ends."""
    if not on_sqlite():
        db.session.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(name))))


def try_locks(kind: str, names: Collection[str]) -> list[str]:
    """As `lock`, on PostgreSQL, for those of the names that are free. Returns the ones it took."""
    name = sa.func.unnest(sa.literal(list(names), postgresql.ARRAY(sa.Text))).column_valued()
    is_free = sa.func.pg_try_advisory_xact_lock(sa.func.hashtext(kind), sa.func.hashtext(name))
    return list(db.session.scalars(sa.select(name).where(is_free)))


def get(model: type[Row], key: object, what: str) -> Row:
    row = db.session.get(model, key)
    if row is None:
        raise NotFound(f"There is no such {what}.")
    return row


def count(*where: sa.ColumnElement[bool]) -> int:
    return db.session.execute(sa.select(sa.func.count()).where(*where)).scalar_one()


def table(model: type[Model]) -> sa.Table:
    """The model's table, for code that uses SQLAlchemy Core for speed."""
    return Model.metadata.tables[model.__tablename__]


def batches(
    query: sa.Select[Row], key: InstrumentedAttribute[Any], size: int = 1000
) -> Iterator[Sequence[Row]]:
    """Yields a query's rows a batch at a time, in the order of `key`, which must be unique."""
    page = query.order_by(key).limit(size)
    rows = db.session.scalars(page).all()
    while rows:
        last = getattr(rows[-1], key.key)
        yield rows
        rows = db.session.scalars(page.where(key > last)).all()


def is_disk_failure(error: BaseException) -> bool:
    """Whether the database failed because its disk is full or cannot be written."""
    cause = getattr(error, "orig", None)
    if isinstance(cause, sqlite3.Error):
        primary_code = getattr(cause, "sqlite_errorcode", 0) & 0xFF
        return primary_code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
    return getattr(cause, "sqlstate", None) in postgres.DISK_FAILURES


def cause_of(error: BaseException) -> str:
    """The first line of the database's error message, without the SQL statement."""
    return str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
