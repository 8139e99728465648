"""What a worker and an agent share: how many runs they can hold, and how they stop."""

import logging
import resource
import time
from collections.abc import Callable

from portal.cli.stop_signals import StopSignals
from portal.errors import Refusal
from portal.executor import shell, waiting_shells
from portal.executor.executor import Executor

log = logging.getLogger(__name__)

DEFAULT_CAPACITY = 100
# Counts of open files. A worker needs some for the database and Redis. A call needs its spool,
# its socket, a copy of the socket, and one more copy after a redirect. A command needs fewer.
FILES_FOR_ITSELF, FILES_FOR_A_RUN = 112, 4


def wait_for_runs(
    executor: Executor, signals: StopSignals, give_up: Callable[[], bool] = lambda: False
) -> None:
    """Takes no more runs, and returns once the backend has the results of those that it has."""
    executor.shut_down()
    if running := [
        each for each, execution in executor.held.copy().values() if not execution.result
    ]:
        names = ", ".join(f"{each.run_id} ({each.job_name})" for each in running)
        log.info("Waiting for these runs; a second signal cancels them: %s", names)
    while executor.held and not give_up():
        if signals.cancel_requested:
            executor.cancel_all("Cancelled because its worker was stopped.")
        time.sleep(0.05)


def _files_for(capacity: int) -> int:
    return FILES_FOR_ITSELF + FILES_FOR_A_RUN * capacity


def _raise_file_limit(wanted: int) -> int:
    """Raises the limit on open files if it needs to, and returns how many of those it allows."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return wanted
    files = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    resource.setrlimit(resource.RLIMIT_NOFILE, (files, hard))
    return files


def capacity_within_file_limit(wanted: int) -> int:
    """Raises the limit on open files if it needs to, and returns the capacity that fits."""
    files = _raise_file_limit(_files_for(wanted))
    if files < _files_for(1):
        raise Refusal(
            f"A worker needs to open {_files_for(1)} files, and may open only {files}. "
            "Raise `ulimit -n`."
        )
    return (files - FILES_FOR_ITSELF) // FILES_FOR_A_RUN


def shells_within_file_limit(capacity: int, wanted: int) -> int:
    """Raises the limit on open files further, and returns how many shells may be started ahead."""
    wanted = wanted if waiting_shells.are_possible() else 0
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    files = _raise_file_limit(_files_for(capacity) + waiting_shells.FILES_EACH * wanted)
    if resource.getrlimit(resource.RLIMIT_NOFILE) != before:
        shell.Inherited.open_files = before[0]
    return (files - _files_for(capacity)) // waiting_shells.FILES_EACH


def warn_if_reduced(wanted: int, capacity: int) -> None:
    if capacity < wanted:
        log.warning(
            "This worker holds %s runs at once, not %s, as it may open only %s files. "
            "Others wait. To hold them all, raise `ulimit -n` to %s.",
            *(capacity, wanted, resource.getrlimit(resource.RLIMIT_NOFILE)[0], _files_for(wanted)),
        )
