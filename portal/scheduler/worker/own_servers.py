"""Finds the files and ports of Rota's database and Redis, so that they can be closed to sandboxes."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

import sqlalchemy as sa
from redis import RedisError

from portal.db import db, on_sqlite, settings
from portal.executor.sandbox.private_paths import with_its_folder
from portal.runtime import broker
from portal.settings import SENTINELS

_POSTGRES_PORT, _REDIS_PORT = 5432, 6379
_PLACES_OF_POSTGRES = sa.text(
    "SELECT name, setting FROM pg_settings "
    "WHERE name IN ('data_directory', 'unix_socket_directories')"
)


class Servers(NamedTuple):
    paths: list[Path]
    ports: set[int]


def find() -> Servers:
    database, redis = _sqlite() if on_sqlite() else _postgres(), _redis()
    return Servers(database.paths + redis.paths, database.ports | redis.ports)


def _sqlite() -> Servers:
    file = Path(db.session.execute(sa.text("PRAGMA database_list")).all()[0].file)
    return Servers([with_its_folder(file), Path(f"{file}-wal"), Path(f"{file}-shm")], set())


def _postgres() -> Servers:
    """A server that Rota reaches by its socket usually listens on the port of that name too."""
    from psycopg.conninfo import conninfo_to_dict

    options = conninfo_to_dict(settings().database_url or "")

    def listed(name: str) -> list[str]:
        return str(options.get(name) or os.environ.get(f"PG{name.upper()}", "")).split(",")

    ports = {int(port or _POSTGRES_PORT) for port in listed("port")}
    # Behind a pooler, this is the port of the server itself.
    ports.add(db.session.scalars(sa.text("SELECT current_setting('port')::int")).one())

    def sockets_in(folders: Iterable[str]) -> list[Path]:
        return [Path(each, f".s.PGSQL.{port}") for each in _absolute(folders) for port in ports]

    # The server shows these only to a role that may read all of its settings.
    told: dict[str, str] = dict(db.session.execute(_PLACES_OF_POSTGRES).all())
    its_sockets = sockets_in(told.get("unix_socket_directories", "").split(","))
    sockets = [*sockets_in(listed("host")), *filter(os.path.exists, its_sockets)]
    files = [told.get("data_directory", ""), *listed("passfile"), *listed("sslkey")]
    files += listed("servicefile")
    return Servers(
        [*map(with_its_folder, sockets), *filter(os.path.exists, _absolute(files))], ports
    )


def _absolute(paths: Iterable[str]) -> list[Path]:
    return [Path(each) for each in map(str.strip, paths) if each.startswith("/")]


def _redis() -> Servers:
    url = settings().redis()
    parts = urlsplit(url)
    found = Servers(_absolute(parse_qs(parts.query).get("ssl_keyfile", ())), set())
    if parts.scheme == "unix":
        found.paths.append(with_its_folder(Path(unquote(parts.path))))
    elif url.startswith(SENTINELS):
        found.ports.update(port for _, port in broker.sentinels_in(url))
        found.ports.add(_REDIS_PORT)
    else:
        found.ports.add(parts.port or _REDIS_PORT)
    # The server knows its own port, and those of its replicas, one of which may take its place.
    with suppress(RedisError):
        info = broker.current().connection.info()
        replicas = [info.get(f"slave{number}") for number in range(info.get("connected_slaves", 0))]
        ports = [info.get("tcp_port"), *(each.get("port") for each in replicas if each)]
        found.ports.update(filter(None, ports))
        # It may listen on a socket as well. A managed server refuses to say, so this comes last.
        sockets = _absolute(map(str, broker.current().connection.config_get("unixsocket").values()))
        found.paths.extend(with_its_folder(each) for each in sockets if os.path.exists(each))
    return found
