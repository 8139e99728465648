"""Finds a server program on this machine, or fetches conda-forge's build of it once."""

import shutil

from portal.conda_forge import from_conda_forge


def redis_server() -> str:
    found = shutil.which("valkey-server") or shutil.which("redis-server")
    return found or str(from_conda_forge("valkey-server") / "valkey-server")
