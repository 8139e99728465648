from portal.db import settings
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
