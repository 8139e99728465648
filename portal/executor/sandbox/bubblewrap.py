"""Finds bubblewrap, and the other programs by which a sandbox starts its command."""

import os
import shutil
import stat
import subprocess
import sys
from typing import NamedTuple

from portal import conda_forge
from portal.errors import Refusal
from portal.executor.guardian import REGISTER
from portal.executor.sandbox import seccomp

# If the worker is root, a command runs as this user and group. It is not `nobody`, since other
# services and other teams may run as that, and could read the command's secrets.
UNPRIVILEGED_ID = 65530
FETCH_WITHIN = 20  # seconds; `rota up` replaces a worker that is silent for 30

_NAMESPACES = ("--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try")
_DEFAULT_TERM = "--default-signal=TERM"


class NotInstalled(Refusal):
    pass


class Bubblewrap(NamedTuple):
    before: tuple[str, ...]  # the start of the command line, up to the mounts
    after: tuple[str, ...]  # from the mounts to the command


def find(may_fetch: bool) -> Bubblewrap:
    """Raises Refusal if this machine lacks something. Only a trial shows that the kernel agrees."""
    if sys.platform != "linux" or os.uname().machine not in seccomp.MACHINES:
        raise Refusal("A sandbox needs Linux, on x86-64 or 64-bit Arm.")
    # Standard error starts as the guardian's pipe, which must not reach the sandbox.
    script, options, inside = REGISTER, [*_NAMESPACES, "--cap-drop", "ALL"], []
    if os.geteuid() == 0:
        # In a user namespace the command would still own root's files, so it changes its user.
        options += ["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"]
        inside += _dropping_root()
    else:
        options.append("--unshare-user")
    # A platform may send TERM to every process, and bubblewrap must live to report the exit code.
    # With an older `env`, as before coreutils 8.31, that TERM ends the sandbox at once instead.
    if (env := _system_program("env")) and _output([env, _DEFAULT_TERM, "echo", "yes"]) == "yes\n":
        script += "trap '' TERM; "
        inside += [env, _DEFAULT_TERM]
    # As outside a sandbox, the command leads a process group, which `kill 0` signals.
    inside += filter(None, [_system_program("setsid")])
    before = ("/bin/sh", "-c", f'{script}exec "$@"', "sandbox", _program(may_fetch), *options)
    return Bubblewrap(before, ("--chdir", "/", "--", *inside))


def _system_program(name: str) -> str | None:
    return shutil.which(name, path="/usr/bin:/bin")


def _output(command: list[str]) -> str:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=10)
    return done.stdout.decode(errors="replace")


def _dropping_root() -> list[str]:
    if not (setpriv := _system_program("setpriv")):
        raise Refusal("A worker that is root needs setpriv, from util-linux, to make a sandbox.")
    ids = (f"--reuid={UNPRIVILEGED_ID}", f"--regid={UNPRIVILEGED_ID}")
    return [setpriv, *ids, "--clear-groups", "--inh-caps=-all"]


def _program(may_fetch: bool) -> str:
    """Finds a bwrap that is not set-user-ID, as Landlock would take that power away."""
    found = shutil.which("bwrap")
    is_plain = found and not os.stat(found).st_mode & stat.S_ISUID
    if found and is_plain and "--bind-fd" in _output([found, "--help"]):
        return os.path.abspath(found)
    if not (may_fetch or conda_forge.has_fetched("bubblewrap")):
        raise NotInstalled("Install bubblewrap 0.10 or newer, so that bwrap is on PATH.")
    return str(conda_forge.from_conda_forge("bubblewrap", seconds=FETCH_WITHIN) / "bwrap")
