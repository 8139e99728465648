"""Servers on loopback. Redis and PostgreSQL come from this machine or else from conda-forge."""

import glob
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import uuid
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import psycopg
import redis

from portal.runtime import programs
from tests.support.waiting import free_port, until


class RedisServer:
    def __init__(self, *options):
        self.port, self.options = free_port(), list(map(str, options))
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url, retry=None)
        self.start()

    def start(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen(
            [programs.redis_server(), *options, *self.options], stdout=subprocess.DEVNULL
        )
        until(self._answers)

    def _answers(self):
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False

    def stop(self):
        self.process.kill()
        self.process.wait()


@cache
def _postgres_programs():
    found = [shutil.which("initdb"), *sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb"))]
    if installed := next(filter(None, found), None):
        return Path(installed).resolve().parent
    if os.geteuid():
        return programs.from_conda_forge("postgresql")
    # It will not run as root, and nobody else can enter root's cache.
    shared = Path("/var/cache/rota-tests")
    shared.mkdir(exist_ok=True)
    return programs.from_conda_forge("postgresql", shared)


class Postgres:
    def __init__(self, durable=False, standby_of=None):
        self.port, self.durable = free_port(), durable
        self.folder = Path(tempfile.mkdtemp(prefix="rota-pg-", dir="/tmp"))
        self._as = {}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            self._as = {"user": nobody.pw_uid, "group": nobody.pw_gid}
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
        if standby_of:
            self._run("pg_basebackup", "-d", standby_of.url(), "-D", "data", "-R", "-c", "fast")
        else:
            self._run("initdb", "-D", "data", "-U", "rota", "-A", "trust", "-E", "UTF8", "-N")
        self.start()

    def _run(self, program, *args):
        command = [_postgres_programs() / program, *args]
        subprocess.run(command, cwd=self.folder, check=True, stdout=subprocess.DEVNULL, **self._as)

    def start(self):
        options = ["-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-N", "300"]
        command = [_postgres_programs() / "postgres", *options, *([] if self.durable else ["-F"])]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, stderr=log, **self._as)
        until(self._answers)

    def _answers(self):
        try:
            return self.sql("SELECT 1")
        except psycopg.OperationalError:
            return False

    def url(self, database="postgres"):
        return f"postgresql://rota@127.0.0.1:{self.port}/{database}"

    def sql(self, statement):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def new_database(self, copy_of="template1"):
        name = f"rota_{uuid.uuid4().hex[:12]}"
        self.sql(f"CREATE DATABASE {name} TEMPLATE {copy_of.rpartition('/')[2]}")
        return self.url(name)

    def stop(self):
        """Stops the server abruptly, as a crash would."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder)


PGBOUNCER = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


class PgBouncer:
    """In transaction mode, with so few server connections that its clients must share them."""

    def __init__(self, postgres, pool_size):
        self.port = free_port()
        (postgres.folder / "users.txt").write_text('"rota" ""\n')
        config = postgres.folder / f"pgbouncer-{self.port}.ini"
        config.write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\n"
            "unix_socket_dir =\nauth_type = trust\nauth_file = users.txt\n"
            f"pool_mode = transaction\ndefault_pool_size = {pool_size}\nmax_client_conn = 300\n"
        )
        self.process = subprocess.Popen(
            [PGBOUNCER, "--quiet", config], cwd=postgres.folder, **postgres._as
        )
        until(lambda: is_listening(self.port))

    def in_front_of(self, url):
        return f"postgresql://rota@127.0.0.1:{self.port}/{url.rpartition('/')[2]}"

    def stop(self):
        self.process.kill()
        self.process.wait()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def answering(reply, at_once=False):
    """Yields the port of a server that sends these bytes to one client, and hangs up."""

    def serve():
        with suppress(OSError), listener.accept()[0] as connection:
            if not at_once:
                connection.recv(65536)
            connection.sendall(reply)
            connection.shutdown(socket.SHUT_WR)
            while connection.recv(65536):
                pass

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield listener.getsockname()[1]
