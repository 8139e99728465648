"""Finding and signalling everything that a child process started."""

import os
import signal
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress

import psutil

# Seconds from TERM to KILL.
KILL_AFTER = 10


class Snapshot:
    """The machine's living processes. Listing them is slow, so one list serves many trees."""

    def __init__(self) -> None:
        self._children: dict[int, list[psutil.Process]] = defaultdict(list)
        self._sessions: dict[int, list[psutil.Process]] = defaultdict(list)
        self._living: set[psutil.Process] = set()
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError), process.oneshot():
                if process.status() != psutil.STATUS_ZOMBIE:
                    self._sessions[os.getsid(process.pid)].append(process)
                    self._children[process.ppid()].append(process)
                    self._living.add(process)

    def tree(self, leader: int, known: Collection[psutil.Process] = ()) -> set[psutil.Process]:
        """The processes in this leader's session, and their descendants in any session.

        `known` adds those that are still alive but no longer descend from the leader.
        """
        found = self._living.intersection(known).union(self._sessions.get(leader, ()))
        unvisited = list(found)
        while unvisited:
            children = set(self._children.get(unvisited.pop().pid, ())) - found
            found |= children
            unvisited += children
        return found


def signal_tree(leader: int, tree: Collection[psutil.Process], number: signal.Signals) -> None:
    """Sends the signal to each process once."""
    for process in tree:
        with suppress(psutil.Error, OSError):
            if os.getpgid(process.pid) != leader:
                process.send_signal(number)
    # By group where possible, as that also reaches a child forked since the search.
    with suppress(OSError):
        os.killpg(leader, number)


def terminate_sandbox(leader: int, tree: Collection[psutil.Process]) -> None:
    """Sends TERM to all but bubblewrap's two processes, which end when the command's have."""
    if len(tree) <= 2:  # the command has not started yet
        signal_tree(leader, tree, signal.SIGKILL)
        return
    groups = set()
    for process in tree:
        with suppress(psutil.Error, OSError):
            if (group := os.getpgid(process.pid)) != leader:
                groups.add(group)
            elif process.pid != leader:  # the first process in a namespace ignores it
                process.terminate()
    for group in groups:
        with suppress(OSError):
            os.killpg(group, signal.SIGTERM)


def kill_trees(leaders: Collection[int]) -> None:
    snapshot = Snapshot()
    for leader in leaders:
        signal_tree(leader, snapshot.tree(leader), signal.SIGKILL)


def lives(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
