"""Keeps the parts of `rota up` running, and stops them in order.

Each part is a fork of the supervisor, so that the libraries are loaded once and share memory.
The supervisor must therefore open no database and keep no thread.
"""

import logging
import multiprocessing
import os
import signal
import time
from collections.abc import Callable
from itertools import pairwise
from typing import TypeVar

from portal.cli import stop_signals, watchdog
from portal.cli.watchdog import Watchdog
from portal.errors import Refusal
from portal.executor import process_tree
from portal.executor.guardian import Guardian

log = logging.getLogger(__name__)

T = TypeVar("T")
_FORK = multiprocessing.get_context("fork")
MAX_BACKOFF = 30


class ChildProcess:
    def __init__(
        self, name: str, work: Callable[[], object], guardian: Guardian, keep_fd: int = 2
    ) -> None:
        """`keep_fd` is the one descriptor that the child needs besides the standard three."""
        self.name, self._work, self._guardian, self._keep_fd = name, work, guardian, keep_fd
        self._backoff = 0.25
        self._start()

    def _start(self) -> None:
        self._watchdog = Watchdog()
        self._process = _FORK.Process(target=self._run_child)
        with stop_signals.blocked():
            self._process.start()
        self._pid = self._process.pid or 0
        self._started, self._restart_at = time.monotonic(), 0.0

    def _run_child(self) -> None:
        os.setsid()  # so that Ctrl-C reaches only the supervisor
        self._guardian.watch(os.getpid())
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        # The guardian's pipe and the data folder's lock must close when the supervisor dies.
        kept = sorted({2, self._keep_fd, self._watchdog.attach_to_child(), 1024})
        for low, high in pairwise(kept):
            os.closerange(low + 1, high)
        stop_signals.restore_defaults()
        self._work()

    @property
    def running(self) -> bool:
        return self._process.is_alive()

    def restart_if_needed(self) -> None:
        if self.running:
            if self._watchdog.is_stuck():
                log.error(
                    "The %s has been stuck for %s s, so it is killed.",
                    self.name,
                    watchdog.STUCK_AFTER,
                )
                self._process.kill()
                self._process.join()
            return
        now = time.monotonic()
        if not self._restart_at:
            self._clean_up()
            ran_long_enough = now - self._started > MAX_BACKOFF
            self._backoff = 0.5 if ran_long_enough else min(2 * self._backoff, MAX_BACKOFF)
            self._restart_at = now + self._backoff
            code = self._process.exitcode
            log.error(
                "The %s exited with code %s. Restarting it in %g s.", self.name, code, self._backoff
            )
        elif now >= self._restart_at:
            self._start()

    def ask_to_stop(self, number: signal.Signals = signal.SIGTERM) -> None:
        if self.running:
            os.kill(self._pid, number)

    def wait_until_stopped(self) -> None:
        """Waits up to 10 s for the child to stop, and then kills it and its descendants."""
        deadline = time.monotonic() + 10
        while self.running and time.monotonic() < deadline:
            time.sleep(0.02)
        if not self._restart_at:
            self._clean_up()
        self._process.join()

    def _clean_up(self) -> None:
        process_tree.kill_trees({self._pid})
        self._guardian.forget(self._pid)
        self._watchdog.close()


def run_in_child(name: str, work: Callable[[], T], guardian: Guardian) -> T:
    """Calls `work` in a child that dies with the supervisor. Passes on its result or refusal."""
    reading, writing = _FORK.Pipe(duplex=False)

    def send_result() -> None:
        try:
            writing.send(work())
        except Refusal as refusal:
            writing.send(refusal)

    with reading:
        with writing:
            part = ChildProcess(name, send_result, guardian, writing.fileno())
        try:
            result: T | Refusal = reading.recv()
        except EOFError:
            result = Refusal(f"The {name} failed.")
    part.wait_until_stopped()
    if isinstance(result, Refusal):
        raise result
    return result
