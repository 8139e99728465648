import subprocess
from contextlib import ExitStack

import pytest
import redis

from portal.runtime import broker, programs
from portal.settings import Settings
from tests.support.servers import RedisServer, is_listening
from tests.support.tls import Authority
from tests.support.waiting import free_port, until


@pytest.fixture
def start_sentinel(tmp_path):
    def start(primary_port, *options, listen="port"):
        port, config = free_port(), tmp_path / "sentinel.conf"
        config.write_text(
            f"bind 127.0.0.1\nport 0\n{listen} {port}\n"
            f"sentinel monitor rota 127.0.0.1 {primary_port} 1\n"
        )
        command = [programs.redis_server(), config, "--sentinel", *options]
        sentinel = stack.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL))
        stack.callback(sentinel.kill)
        until(lambda: is_listening(port))
        return port

    with ExitStack() as stack:
        yield start


def test_a_sentinel_url_finds_the_primary(redis_server, start_sentinel):
    port = start_sentinel(redis_server.port)
    url = f"redis+sentinel://127.0.0.1:{free_port()},127.0.0.1:{port}/rota/0"
    broker.new_connection(url).set("k", "v")
    assert redis_server.client.get("k") == b"v"


@pytest.mark.parametrize("address", ["rediss://{primary}/0", "rediss+sentinel://{sentinel}/rota/0"])
def test_a_private_authority_is_trusted_by_either_setting(tmp_path, start_sentinel, address):
    authority, port = Authority(tmp_path), free_port()
    tls = ["--tls-cert-file", authority.cert_file, "--tls-key-file", authority.key_file]
    tls += ["--tls-ca-cert-file", authority.ca_file, "--tls-auth-clients", "no"]
    primary = RedisServer("--tls-port", port, *tls)
    try:
        sentinel = start_sentinel(port, *tls, "--tls-replication", "yes", listen="tls-port")
        url = address.format(primary=f"127.0.0.1:{port}", sentinel=f"127.0.0.1:{sentinel}")

        def count(**settings):
            return broker.new_connection(Settings(**settings).redis()).incr("k")

        assert count(redis_url=f"{url}?ssl_ca_certs={authority.ca_file}") == 1
        assert count(redis_url=url, ca_file=authority.ca_file) == 2
        with pytest.raises(redis.ConnectionError, match="certificate verify failed"):
            count(redis_url=url)
    finally:
        primary.stop()
