"""Connecting to PostgreSQL, directly or through a pooler such as PgBouncer.

A pooler in transaction mode gives each transaction whichever server connection is free. So Rota
keeps nothing in a session: no prepared statement, no setting and no lock.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from portal.settings import system_authorities

_DEFAULTS = {
    "connect_timeout": 3,
    "target_session_attrs": "read-write",
    # Without these, a server that vanishes holds a thread for a quarter of an hour.
    "tcp_user_timeout": 10_000,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
}


def connect(url: str, extra_authorities: str | None) -> Any:
    """libpq reads the URL itself, so it may name a primary and its standbys."""
    import psycopg

    options: dict[str, Any] = _DEFAULTS | psycopg.conninfo.conninfo_to_dict(url)
    options["client_encoding"] = "UTF8"
    with _trusting(extra_authorities, options) as tls:
        connection = psycopg.connect(**options | tls, autocommit=True, prepare_threshold=None)
    if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
        connection.close()
        advice = "Make it with: createdb --encoding UTF8 --template template0"
        raise psycopg.OperationalError(f"Its encoding is {encoding}, and must be UTF8. {advice}")
    return connection


def limit_stalls(seconds: float) -> str:
    """SQL that ends this transaction if its client is silent for that long. 0 means never."""
    return f"SET LOCAL idle_in_transaction_session_timeout = {seconds * 1000:.0f}"


@contextmanager
def _trusting(extra: str | None, options: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """libpq reads one file of authorities, so this adds to a copy of the one that it would read."""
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
