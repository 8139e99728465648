"""Connecting to PostgreSQL, directly or through a pooler such as PgBouncer.

A pooler in transaction mode gives each transaction whichever server connection is free. So Rota
keeps nothing in a session: no prepared statement, no setting and no lock.
"""

import os
import random
import select
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from portal.errors import Conflict
from portal.network.certificates import system_authorities

if TYPE_CHECKING:
    import psycopg

LOCK_TIMEOUT = 120  # seconds
# SQLSTATE codes: disk_full and io_error, then query_canceled.
DISK_FAILURES = ("53100", "58030")
_TIMED_OUT = "57014"
_OWN_TABLES = (
    "SELECT quote_ident(tablename) FROM pg_tables "
    "WHERE schemaname = current_schema() AND pg_has_role(tableowner, 'USAGE')"
)
_DEFAULTS = {
    "connect_timeout": 3,
    "target_session_attrs": "read-write",
    # Without these, a server that vanishes holds a thread for a quarter of an hour.
    "tcp_user_timeout": 10_000,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
}


def connect(url: str, extra_authorities: str | None) -> "psycopg.Connection":
    """libpq reads the URL itself, so it may name a primary and its standbys."""
    import psycopg

    options: dict[str, Any] = _DEFAULTS | psycopg.conninfo.conninfo_to_dict(url)
    options["client_encoding"] = "UTF8"
    with _tls_options(extra_authorities, options) as tls:
        connection = psycopg.connect(**options | tls, autocommit=True, prepare_threshold=None)
    if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
        connection.close()
        advice = "Make it with: createdb --encoding UTF8 --template template0"
        raise psycopg.OperationalError(f"Its encoding is {encoding}, and must be UTF8. {advice}")
    return connection


def refuse_if_closed(connection: "psycopg.Connection", *_: object) -> None:
    """Makes the pool replace an idle connection that has been closed, without a round trip.

    Such a connection has something to read only if its server has closed it, or has failed to
    answer a keepalive.
    """
    if not connection.closed:
        socket = select.poll()
        socket.register(connection.fileno(), select.POLLIN)
        if not socket.poll(0):
            return
    raise sa.exc.DisconnectionError


def limit_stalls(seconds: float) -> str:
    """SQL that ends this transaction if its client is silent for that long. 0 means never."""
    return f"SET LOCAL idle_in_transaction_session_timeout = {seconds * 1000:.0f}"


def lock_all_tables(connection: sa.Connection) -> None:
    """Locks every table until this transaction ends, so that a migration cannot deadlock.

    Running processes take their locks in many orders. PostgreSQL looks for a deadlock after one
    second, so each try releases its locks well before that, and the next try uses another order.
    """
    run = connection.exec_driver_sql
    tables, deadline = list(run(_OWN_TABLES).scalars()), time.monotonic() + LOCK_TIMEOUT
    while tables:
        random.shuffle(tables)
        run("SAVEPOINT locking; SET LOCAL statement_timeout = 300")
        try:
            run(f"LOCK TABLE {', '.join(tables)}")
        except sa.exc.OperationalError as error:
            if getattr(error.orig, "sqlstate", None) != _TIMED_OUT:
                raise
            run("ROLLBACK TO locking; RELEASE locking")
        else:
            run("SET LOCAL statement_timeout TO DEFAULT; RELEASE locking")
            return
        if time.monotonic() > deadline:
            raise Conflict(
                "The database's tables stayed in use, so nothing was changed. Let any backup "
                "end, or stop the schedulers for a moment, and try again."
            )
        time.sleep(0.3)


@contextmanager
def _tls_options(extra: str | None, options: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yields the connection options that make libpq trust the `extra` authorities too.

    libpq reads only one file of authorities, so they are added to a temporary copy of that file.
    """
    root = options.get("sslrootcert") or os.environ.get("PGSSLROOTCERT")
    mode = options.get("sslmode") or os.environ.get("PGSSLMODE")
    mode = mode or ("verify-full" if root == "system" else "prefer")
    # In other modes, giving libpq a file would make it verify a server that it did not before.
    if not (extra and mode.startswith("verify")):
        yield {}
        return
    if root == "system":
        usual = system_authorities()
    else:
        file = os.path.expanduser(root or "~/.postgresql/root.crt")
        usual = Path(file).read_text("ascii", "ignore") if os.access(file, os.R_OK) else ""
    with tempfile.NamedTemporaryFile("w", prefix="rota-", suffix=".pem") as bundle:
        bundle.write(extra + usual)
        bundle.flush()
        yield {"sslmode": mode, "sslrootcert": bundle.name}
