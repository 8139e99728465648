"""The databases, pools and Redis servers that a company may already have."""

import os
import sqlite3
import threading

import psycopg
import pytest
from flask import Flask
from werkzeug.serving import make_server

from portal.cli.web import _Server
from portal.db import connect, db, transaction
from portal.errors import Refusal
from portal.factory import create_app
from portal.settings import Settings
from tests.support import make
from tests.support.http import Proxy
from tests.support.servers import PGBOUNCER, PgBouncer, Postgres, RedisServer
from tests.support.site import NO_CALLS_OUT
from tests.support.store import STORED
from tests.support.tls import Authority
from tests.support.waiting import free_port, until

STALL_LIMIT = "SHOW idle_in_transaction_session_timeout"


@pytest.fixture
def pgbouncer(postgres):
    if not (PGBOUNCER or os.environ.get("CI")):
        pytest.skip("PgBouncer is not installed.")
    server = PgBouncer(postgres, pool_size=2)
    yield server
    server.stop()


def test_rota_works_through_pgbouncer_and_leaves_nothing_in_its_sessions(
    postgres, pgbouncer, new_site
):
    url = postgres.new_database()
    postgres.sql(
        f"ALTER DATABASE {url.rpartition('/')[2]} SET idle_in_transaction_session_timeout = '1h'"
    )
    site = new_site(database_url=pgbouncer.in_front_of(url), **NO_CALLS_OUT)
    site.command("restore", STORED / "0.1.0" / "backup.zip")  # which migrates too
    site.command("release")
    site.up()
    api = site.person("pooled", "admin", teams=["main"])
    job = api.post("/jobs", {"name": "n", "team": "main", "command": "true", "overlap": "allow"})
    for run in [api.post(f"/jobs/{job['id']}/run", {}) for _ in range(20)]:
        api.run_reaches(run["id"], "succeeded")
    site.command("backup", "backup.zip")
    site.close()

    assert "Traceback" not in site.logs()
    # Two open transactions hold both of the pool's server connections.
    with psycopg.connect(site.database_url) as one, psycopg.connect(site.database_url) as other:
        for connection in (one, other):
            assert connection.execute(STALL_LIMIT).fetchall() == [("1h",)]
            assert connection.execute("SELECT name FROM pg_prepared_statements").fetchall() == []
            assert connection.execute("SELECT name FROM pg_cursors").fetchall() == []
        assert one.execute("SELECT 1 FROM pg_locks WHERE locktype = 'advisory'").fetchall() == []


@pytest.mark.parametrize("backend", ["postgresql"])
def test_the_limit_on_a_stall_holds_inside_each_transaction(app):
    with transaction():
        assert db.session.scalar(db.text(STALL_LIMIT)) == "10s"
    assert db.session.scalar(db.text(STALL_LIMIT)) == "0"


def test_postgresql_is_verified_with_the_private_authority_only_where_the_url_asks(tmp_path):
    server, other = Postgres(), Authority(tmp_path)
    try:
        authority = Authority(server.folder)
        authority.key_file.chmod(0o600)
        os.chown(authority.key_file, server.folder.stat().st_uid, -1)
        server.sql(f"ALTER SYSTEM SET ssl_cert_file = '{authority.cert_file}'")
        server.sql(f"ALTER SYSTEM SET ssl_key_file = '{authority.key_file}'")
        server.sql("ALTER SYSTEM SET ssl = on")
        server.sql("SELECT pg_reload_conf()")
        until(lambda: server.sql("SHOW ssl") == [("on",)])

        def uses_tls(query, ca_file):
            config = Settings(database_url=f"{server.url()}?{query}", ca_file=ca_file)
            with connect(Flask("portal"), config).app_context():
                mine = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
                return db.session.scalar(db.text(mine))

        assert uses_tls("sslmode=verify-full", authority.ca_file)
        assert uses_tls("sslrootcert=system", authority.ca_file)
        assert uses_tls(f"sslmode=verify-ca&sslrootcert={authority.ca_file}", other.ca_file)
        assert uses_tls("sslmode=require", other.ca_file)
        with pytest.raises(Exception, match="certificate verify failed"):
            uses_tls("sslmode=verify-full", other.ca_file)
    finally:
        server.remove()


def test_redis_cluster_is_refused_at_start_and_is_not_called_ready(new_site, tmp_path):
    cluster = RedisServer(
        "--cluster-enabled", "yes", "--cluster-port", free_port(), "--dir", tmp_path
    )
    try:
        cluster.client.execute_command("CLUSTER ADDSLOTS", *range(16384))
        until(lambda: "'ok'" in str(cluster.client.execute_command("CLUSTER INFO")))
        site = new_site(redis_url=cluster.url)
        for command, url in (("up", cluster.url), ("worker", f"{cluster.url[:-1]}1")):
            site.env["REDIS_URL"] = url
            done = site.command(command, check=False)
            assert (done.returncode, "cluster mode off" in done.stderr) == (2, True), done.stderr
        app = create_app(Settings(data=site.data, redis_url=cluster.url))
        assert app.test_client().get("/readyz").json["redis"] is False
    finally:
        cluster.stop()


def test_an_old_sqlite_is_refused_unless_postgresql_is_used(tmp_path, monkeypatch, postgres):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(Refusal, match=r"needs SQLite 3\.35 or newer.*Set DATABASE_URL"):
        connect(Flask("portal"), Settings(data=tmp_path))
    connect(Flask("portal"), Settings(data=tmp_path, database_url=postgres.url()))


def test_an_idle_connection_outlasts_a_load_balancers(tmp_path):
    assert _Server(Settings(data=tmp_path), fd=3).cfg.keepalive > 600


@pytest.mark.parametrize("backend", ["sqlite"])
def test_the_command_line_client_uses_the_authority_and_the_proxy(app, admin, new_site, tmp_path):
    authority = Authority(tmp_path)
    make.job(admin, name="report")
    server = make_server("127.0.0.1", 0, app, ssl_context=authority.server_context())
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        with Proxy() as proxy:
            site = new_site(
                ROTA_URL=f"https://localhost:{server.port}", ROTA_TOKEN=make.token(admin)
            )
            assert "ROTA_CA_FILE" in site.command("jobs", "list", check=False).stderr
            site.env |= {"ROTA_CA_FILE": str(authority.ca_file), "ROTA_PROXY": proxy.url}
            site.env["ROTA_URL"] = f"https://service.test:{server.port}"
            assert "main/report" in site.command("jobs", "list").stdout
            assert [seen.path for seen in proxy.requests] == [f"service.test:{server.port}"]
    finally:
        server.shutdown()
