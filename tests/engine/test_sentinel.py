import subprocess

import redis

from portal.engine import broker, programs
from tests.support.waiting import free_port, until


def test_a_sentinel_url_finds_the_primary(redis_server, tmp_path):
    port, config = free_port(), tmp_path / "sentinel.conf"
    config.write_text(
        f"bind 127.0.0.1\nport {port}\nsentinel monitor rota 127.0.0.1 {redis_server.port} 1\n"
    )
    sentinel = subprocess.Popen(
        [programs.redis_server(), config, "--sentinel"], stdout=subprocess.DEVNULL
    )

    def written():
        try:
            return broker.new_connection(
                f"redis+sentinel://127.0.0.1:{free_port()},127.0.0.1:{port}/rota/0"
            ).set("k", "v")
        except redis.ConnectionError:
            return False

    try:
        until(written)
    finally:
        sentinel.kill(), sentinel.wait()
    assert redis_server.client.get("k") == b"v"
