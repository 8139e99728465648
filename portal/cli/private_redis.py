"""The Redis that `rota up` starts. It has no port, saves nothing, and admits only its owner."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from portal.runtime.programs import redis_server
from portal.settings import Settings


@contextmanager
def prepared(config: Settings) -> Iterator[list[str]]:
    """Makes a folder for Redis's socket, and yields the command that starts Redis.

    A socket's path may be only about 100 bytes long, so the socket lies in a short private
    folder, and the data folder has a link to it.
    """
    program, link = redis_server(), config.file("redis.sock")
    _remove(link)
    folder = Path(tempfile.mkdtemp(prefix="rota-", dir="/tmp"))
    link.symlink_to(folder / "redis.sock")
    try:
        yield [
            *(program, "--port", "0", "--save", "", "--dir", str(folder), "--logfile", "/dev/null"),
            *("--unixsocket", str(link.resolve()), "--unixsocketperm", "700"),
            *("--hz", "2"),  # its housekeeping, ten times a second, would be most of its idle CPU
        ]
    finally:
        _remove(link)


def _remove(link: Path) -> None:
    if link.is_symlink():
        with suppress(OSError):
            link.resolve().unlink(missing_ok=True)
            link.resolve().parent.rmdir()
        link.unlink()


def wait_for(config: Settings) -> None:
    deadline = time.monotonic() + 5
    while not config.file("redis.sock").exists() and time.monotonic() < deadline:
        time.sleep(0.005)
