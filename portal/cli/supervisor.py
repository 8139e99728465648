"""Keeps the parts of `rota up` running, and stops them in order."""

import logging
import signal
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress

from portal.engine import trees
from portal.engine.guardian import Guardian

log = logging.getLogger(__name__)

MAX_BACKOFF = 30


class Part:
    def __init__(
        self, name: str, command: Sequence[str], guardian: Guardian, fds: Sequence[int] = ()
    ) -> None:
        self.name, self._command, self._guardian, self._fds = name, command, guardian, fds
        self._backoff = 0.25
        self._start()

    def _start(self) -> None:
        # In a session of its own, so that Ctrl-C reaches only the supervisor.
        self.process = subprocess.Popen(
            self._command, stdin=subprocess.DEVNULL, pass_fds=self._fds, start_new_session=True
        )
        self._guardian.watch(self.process.pid)
        self._started, self._restart_at = time.monotonic(), 0.0

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def keep_up(self) -> None:
        if self.running:
            return
        now = time.monotonic()
        if not self._restart_at:
            self._bury()
            steady = now - self._started > MAX_BACKOFF
            self._backoff = 0.5 if steady else min(2 * self._backoff, MAX_BACKOFF)
            self._restart_at = now + self._backoff
            code = self.process.returncode
            log.error(
                "The %s ended with %s. Restarting it in %g s.", self.name, code, self._backoff
            )
        elif now >= self._restart_at:
            self._start()

    def ask_to_stop(self) -> None:
        self.process.send_signal(signal.SIGTERM)

    def finish(self) -> None:
        """Wait for it to stop, but not for ever."""
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(10)
        if not self._restart_at:
            self._bury()
        self.process.wait()

    def _bury(self) -> None:
        trees.signal_trees({self.process.pid}, signal.SIGKILL)
        self._guardian.forget(self.process.pid)
