"""Shells that are started before their runs are due, as that is half of a short command's start.

A waiting shell holds nothing of any job: no script, no variable and no secret. It gets all of
those through a pipe once a claim has committed, so an edit or a pause never makes it out of date.
If the pipe closes first, as it does when the executor dies, the shell exits.
"""

import fcntl
import os
import resource
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import psutil

from portal.errors import Refusal
from portal.executor import shell
from portal.executor.shell import Account

# The most shells that may wait. Each takes a process, two of the executor's open files, and about
# this much memory, the kernel's included.
MOST, FILES_EACH, BYTES_EACH = 1000, 2, 250_000
# Seconds after which shells that no run has needed are closed, apart from each account's spare.
KEPT_FOR = 10
MOST_SPARES = 8
# Seconds for which another account's spare is kept. `userdel` refuses an account that has a process.
SPARE_KEPT_FOR = 300
# Linux gives a user only so many pages for pipes, so a waiting shell's are as small as they can be.
_SMALL_PIPE, _USUAL_PIPE = 4096, 65536


def are_possible() -> bool:
    """Only dash runs a script that it reads this way as it would one that it was started with.

    bash would word its errors and traces differently.
    """
    return sys.platform == "linux" and Path("/bin/sh").resolve().name == "dash"


class WaitingShell:
    def __init__(self, account: Account) -> None:
        descriptors: list[int] = []
        try:
            for _ in range(2):
                descriptors += os.pipe()
                fcntl.fcntl(descriptors[-1], fcntl.F_SETPIPE_SZ, _SMALL_PIPE)
            stdin, self._orders, self.output, stdout = descriptors
            self.process = shell.spawn_waiting_shell(account, stdin, stdout)
        except BaseException:
            for each in descriptors:
                os.close(each)
            raise
        os.close(stdin)
        os.close(stdout)
        os.set_blocking(self._orders, False)
        os.set_blocking(self.output, False)
        self.account = account

    def release(self, script: bytes) -> bool:
        """Returns False if none of the script will run, because the shell has died, say."""
        try:
            os.kill(self.process.pid, signal.SIGCONT)  # in case a command has stopped it
            fcntl.fcntl(self.output, fcntl.F_SETPIPE_SZ, _USUAL_PIPE)
            if len(script) > _SMALL_PIPE:
                fcntl.fcntl(self._orders, fcntl.F_SETPIPE_SZ, _USUAL_PIPE)
            if os.write(self._orders, script) < len(script):
                return False
        except OSError:
            return False
        os.close(self._orders)
        return True

    def close(self) -> None:
        """Kills a shell that has not been given a run."""
        self.process.kill()
        os.close(self._orders)
        os.close(self.output)
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(1)


class WaitingShells:
    """Keeps a shell for each run that is expected, and a spare for each account in recent use.

    The spare serves a run that comes alone or with no notice. An account is given by its name, or
    as None for the executor's own.
    """

    def __init__(self, most: int) -> None:
        self._most = most if are_possible() else 0
        self._shells: dict[str | None, deque[WaitingShell]] = {}
        self._recent: dict[str | None, float] = {}  # when each last ran a command, in that order
        self._needed_at = self._room_found_at = float("-inf")
        self._room = 0
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return sum(map(len, self._shells.values()))

    def take(self, name: str | None, account: Account) -> WaitingShell | None:
        with self._lock:
            self._recent.pop(name, None)
            self._recent[name] = time.monotonic()
            if len(self._recent) > MOST_SPARES:
                del self._recent[next(iter(self._recent))]
            shells = self._shells.get(name)
            while shells and shells[0].account != account:  # its groups have changed, say
                shells.popleft().close()
            return shells.popleft() if shells else None

    def adjust(self, expected: Mapping[str | None, int]) -> bool:
        """Starts or closes one shell, if that is called for. Returns whether it did."""
        with self._lock:
            edge = time.monotonic() - SPARE_KEPT_FOR
            wanted = {name: 1 for name, at in self._recent.items() if name is None or at > edge}
            wanted |= {name: count for name, count in expected.items() if count}
            if any(count > 1 for count in wanted.values()):
                self._needed_at = time.monotonic()
            for name, count in wanted.items():
                if len(self._shells.get(name, ())) < count and self._start(name):
                    return True
            if time.monotonic() > self._needed_at + KEPT_FOR:
                for name, shells in self._shells.items():
                    if len(shells) > wanted.get(name, 0):
                        shells.popleft().close()
                        return True
            return False

    def _start(self, name: str | None) -> bool:
        if time.monotonic() > self._room_found_at + KEPT_FOR:
            self._room, self._room_found_at = _room_on_this_machine(), time.monotonic()
        if len(self) >= min(self._most, self._room):
            return False
        try:
            started = WaitingShell(shell.account_named(name))
        except Refusal:  # the run itself will fail, and say why
            self._recent.pop(name, None)
            return False
        except OSError:
            self._room = 0
            return False
        self._shells.setdefault(name, deque()).append(started)
        return True

    def close_all(self) -> bool:
        """Returns whether there were any. None is started for some seconds afterwards."""
        with self._lock:
            shells = [each for some in self._shells.values() for each in some]
            self._shells, self._room, self._room_found_at = {}, 0, time.monotonic()
            for each in shells:
                each.close()
            return bool(shells)


def _room_on_this_machine() -> int:
    """A quarter of the processes and of the memory that are left, so that payloads have the rest."""
    room = [psutil.virtual_memory().available // BYTES_EACH]
    if (limit := resource.getrlimit(resource.RLIMIT_NPROC)[0]) != resource.RLIM_INFINITY:
        room.append(limit - len(psutil.pids()))
    for group in _control_groups():
        for kind, each in (("pids", 1), ("memory", BYTES_EACH)):
            with suppress(OSError, ValueError):  # it has no such limit
                most, used = (int((group / f"{kind}.{n}").read_text()) for n in ("max", "current"))
                room.append((most - used) // each)
    return max(min(room) // 4, MOST_SPARES)


def _control_groups() -> list[Path]:
    """The folders of this process's cgroup, and of those above it."""
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            if line.startswith("0::/"):
                own = Path(line.removeprefix("0::/"))
                return [Path("/sys/fs/cgroup", each) for each in (own, *own.parents)]
    return []
