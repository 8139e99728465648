from portal.db import on_sqlite, settings
from portal.runtime import broker
from portal.scheduler.worker import own_servers
from tests.support.waiting import free_port


def test_sentinels_that_are_down_are_closed_all_the_same(app, monkeypatch):
    one, two = free_port(), free_port()
    url = f"redis+sentinel://:password@127.0.0.1:{one},127.0.0.1:{two}/rota/0"
    monkeypatch.setattr(settings(), "redis_url", url)
    assert {one, two, 6379} <= own_servers.find().ports


def test_a_socket_is_hidden_with_its_folder(app, monkeypatch, tmp_path):
    monkeypatch.setattr(settings(), "redis_url", f"unix://{tmp_path}/redis.sock?db=1")
    assert tmp_path in own_servers.find().paths


def test_the_client_key_for_redis_is_hidden(app, monkeypatch, tmp_path):
    (key := tmp_path / "client.key").touch()
    url = f"rediss://127.0.0.1:{free_port()}/0?ssl_keyfile={key}"
    monkeypatch.setattr(settings(), "redis_url", url)
    assert key in own_servers.find().paths


def test_files_that_the_addresses_do_not_name_are_hidden(app, monkeypatch, tmp_path):
    (socket := tmp_path / "redis/socket").parent.mkdir()
    (passwords := tmp_path / "passwords").touch(0o600)
    socket.touch()
    monkeypatch.setenv("PGPASSFILE", str(passwords))
    told = {"unixsocket": str(socket)}
    monkeypatch.setattr(broker.current().connection, "config_get", lambda _: told)
    paths = own_servers.find().paths
    assert socket.parent in paths
    if not on_sqlite():
        assert passwords in paths and any((each / "PG_VERSION").exists() for each in paths)
