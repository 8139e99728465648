"""Finding and signalling everything that a child process started."""

import os
import signal
from collections.abc import Collection
from contextlib import suppress

import psutil

# Seconds from TERM to KILL.
KILL_AFTER = 10


def members(leaders: Collection[int]) -> set[psutil.Process]:
    """The living processes in these leaders' sessions, and their descendants in any session."""
    children: dict[int, list[psutil.Process]] = {}
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.status() != psutil.STATUS_ZOMBIE:
                children.setdefault(process.ppid(), []).append(process)
                if os.getsid(process.pid) in leaders:
                    found.append(process)
    for process in found:
        found += children.pop(process.pid, [])
    return set(found)


def signal_trees(
    leaders: Collection[int], number: signal.Signals, known: Collection[psutil.Process] = ()
) -> set[psutil.Process]:
    """Signal each process once. `known` adds any that have since lost their way to a leader."""
    tree = members(leaders) | set(known)
    for process in tree:
        with suppress(psutil.Error, OSError):
            if os.getpgid(process.pid) not in leaders:
                process.send_signal(number)
    # By group where possible, as that also reaches a child forked since the search.
    for leader in leaders:
        with suppress(OSError):
            os.killpg(leader, number)
    return tree


def lives(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
