"""Measures the memory that commands use, for their limits.

A cgroup would need root, and a limit on address space would fail programs that only reserve it,
as Java, Go and Node do. So the processes are measured many times a second.
"""

import os
import time
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import NamedTuple

import psutil

_CHECK_EVERY, _AT_LEAST_EVERY = 0.02, 0.25
_COUNTED = (b"Pss_Anon:", b"Pss_Shmem:", b"SwapPss:")


class _Known(NamedTuple):
    process: psutil.Process
    parent: int
    session: int


class MemoryMonitor:
    """Follows commands' processes.

    It looks up only new ones, so a check is cheap on a busy machine.
    """

    def __init__(self) -> None:
        self._known: dict[int, _Known] = {}
        self._trees: dict[int, set[int]] = {}  # a process stays in its tree when its parent exits
        self._were_over: set[int] = set()
        self.pause = _CHECK_EVERY  # seconds to wait before the next check

    def over_their_limits(self, limits: Mapping[int, int]) -> dict[int, set[psutil.Process]]:
        """Returns the processes of each command that is over its limit, by its leader's process id.

        A command must be over at two checks in a row, because between vfork and exec a parent's
        memory counts twice.
        """
        began, is_first = time.thread_time(), not self._known
        self._follow(limits)
        trees = {
            leader: {self._known[pid].process for pid in pids}
            for leader, pids in self._trees.items()
        }
        over = {leader for leader, tree in trees.items() if _uses_more(tree, limits[leader])}
        twice, self._were_over = over & self._were_over, over
        # The checks take about a fifth of a core at most. The first has every process to look up.
        spent = 0 if is_first or over else time.thread_time() - began
        self.pause = min(max(_CHECK_EVERY, 4 * spent), _AT_LEAST_EVERY)
        return {leader: trees[leader] for leader in twice}

    def _follow(self, leaders: Collection[int]) -> None:
        living = set(psutil.pids()) if leaders else set()
        self._known = {
            pid: known
            for pid, known in self._known.items()
            if pid in living and (known.parent in living or not known.parent)
        }
        for pid in living - self._known.keys():
            with suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                self._known[pid] = _Known(process, process.ppid(), os.getsid(pid))
        below: dict[int, set[int]] = defaultdict(set)
        for pid, known in self._known.items():
            below[known.parent].add(pid)
            if known.session in leaders:
                below[known.session].add(pid)
        earlier, self._trees = self._trees, {}
        for leader in leaders:
            tree = {leader, *earlier.get(leader, ())}
            unvisited = list(tree)
            while unvisited:
                found = below[unvisited.pop()] - tree
                tree |= found
                unvisited += found
            self._trees[leader] = tree & self._known.keys()


def _uses_more(tree: Collection[psutil.Process], limit: int) -> bool:
    """The resident size is quick to read, but it counts libraries, and shared pages many times."""
    return sum(map(_resident, tree)) > limit and sum(map(_own_share, tree)) > limit


def _resident(process: psutil.Process) -> int:
    try:
        return process.memory_info().rss
    except psutil.Error:
        return 0


def _own_share(process: psutil.Process) -> int:
    """Leaves out the pages of files, which the kernel can drop, and divides those that are shared."""
    with suppress(OSError), open(f"/proc/{process.pid}/smaps_rollup", "rb") as file:
        sizes = [int(line.split()[1]) * 1024 for line in file if line.startswith(_COUNTED)]
        if len(sizes) == len(_COUNTED):
            return sum(sizes)
    return _resident(process)  # it is not Linux, or the process has closed itself to inspection
