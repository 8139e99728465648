"""Fetches conda-forge's build of a program that this machine lacks, once."""

import fcntl
import os
import subprocess
import sys
from pathlib import Path

import platformdirs

from portal.errors import Refusal
from portal.network.certificates import system_authorities
from portal.settings import Network


def from_conda_forge(package: str, cache: Path | None = None, seconds: float | None = None) -> Path:
    """Installs the package if it is not in the cache, and returns the folder of its programs."""
    cache = cache or platformdirs.user_cache_path("rota")
    try:
        # What is there already needs no lock, so it can be used from a read-only home.
        cause = None if has_fetched(package, cache) else _fetch_once(package, cache, seconds)
    except OSError as error:
        cause = f"{cache}: {error.strerror}"
    if cause:
        raise Refusal(f"Could not fetch {package} ({cause}). Install it so that it is on PATH.")
    return cache / package / "bin"


def has_fetched(package: str, cache: Path | None = None) -> bool:
    return os.path.exists((cache or platformdirs.user_cache_path("rota")) / package / ".complete")


def _fetch_once(package: str, cache: Path, seconds: float | None) -> str | None:
    """Returns why it failed, if it did. Another process may be fetching the same package."""
    cache.mkdir(parents=True, exist_ok=True)
    prefix = cache / package
    with open(cache / f"{package}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not has_fetched(package, cache):
            print(f"Fetching {package} from conda-forge into {prefix} (once).", file=sys.stderr)
            if cause := _fetch(package, cache, seconds):
                return cause
            (prefix / ".complete").touch()
    return None


def _fetch(package: str, cache: Path, seconds: float | None) -> str | None:
    """Returns why it failed, if it did."""
    # rattler leaves threads behind, and `rota up` forks, so it gets a process of its own.
    command = [sys.executable, "-P", "-m", __name__, package, str(cache / package)]
    env = os.environ | _network_variables(cache / f"{package}.pem")
    try:
        done = subprocess.run(command, stderr=subprocess.PIPE, text=True, env=env, timeout=seconds)
    except subprocess.TimeoutExpired:
        return f"it took over {seconds} seconds"
    if done.returncode:
        return " ".join(done.stderr.split()) or f"exit code {done.returncode}"
    return None


def _network_variables(bundle: Path) -> dict[str, str]:
    """Rota's settings, in the variables that rattler's HTTP client reads."""
    network = Network.from_environment()
    variables: dict[str, str] = {}
    if network.proxy:
        variables |= {"HTTPS_PROXY": network.proxy, "NO_PROXY": network.no_proxy}
    if extra := network.extra_authorities():
        bundle.write_text(extra + system_authorities())
        variables["SSL_CERT_FILE"] = str(bundle)
    return variables


async def _install(package: str, prefix: str) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"], [package], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, prefix, show_progress=False)


if __name__ == "__main__":
    import asyncio

    try:
        asyncio.run(_install(*sys.argv[1:]))
    except Exception as error:
        sys.exit(str(error))
