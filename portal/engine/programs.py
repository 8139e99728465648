"""Finds a server program on this machine, or fetches conda-forge's build of it once."""

import asyncio
import fcntl
import shutil
import sys
from pathlib import Path

import platformdirs

from portal.errors import Refusal


def redis_server() -> str:
    found = shutil.which("valkey-server") or shutil.which("redis-server")
    return found or str(from_conda_forge("valkey-server") / "valkey-server")


def from_conda_forge(package: str, cache: Path | None = None) -> Path:
    """The folder that holds the package's programs."""
    cache = cache or platformdirs.user_cache_path("rota", ensure_exists=True)
    prefix = cache / package
    with open(cache / f"{package}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / ".complete").exists():
            print(f"Fetching {package} from conda-forge into {prefix} (once).", file=sys.stderr)
            try:
                asyncio.run(_install(package, prefix))
            except Exception as error:
                raise Refusal(
                    f"Could not fetch {package} ({error}). Install it so that it is on PATH."
                ) from error
            (prefix / ".complete").touch()
    return prefix / "bin"


async def _install(package: str, prefix: Path) -> None:
    import rattler  # 25 MB that only the first start needs

    records = await rattler.solve(
        ["conda-forge"], [package], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, prefix, show_progress=False)
