"""The signals that ask a process to stop."""

import os
import select
import signal
from collections.abc import Iterator
from contextlib import contextmanager

# How `rota up` asks its worker to stop. A platform may send TERM to every process, and a TERM
# from the supervisor as well would count as a second one.
FINISH_RUNS, CANCEL_RUNS = signal.SIGUSR1, signal.SIGUSR2


def _stop_signals() -> list[signal.Signals]:
    under_nohup = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
    hang_up = [] if under_nohup else [signal.SIGHUP]
    return [signal.SIGINT, signal.SIGTERM, *hang_up, FINISH_RUNS, CANCEL_RUNS]


class StopSignals:
    def __init__(self) -> None:
        self.received: list[int] = []
        # Any thread may get a signal, and this pipe then wakes the main one to handle it.
        self._woken, waking = os.pipe()
        os.set_blocking(waking, False)
        signal.set_wakeup_fd(waking, warn_on_full_buffer=False)
        for number in _stop_signals():
            signal.signal(number, lambda received, _: self.received.append(received))

    @property
    def cancel_requested(self) -> bool:
        """Whether the process should cancel its runs, as it should after a second signal."""
        return CANCEL_RUNS in self.received or sum(n != FINISH_RUNS for n in self.received) > 1

    def wait(self, seconds: float | None = None) -> None:
        """Waits for a signal to stop. With a limit, any signal that has a handler ends the wait."""
        while not self.received:
            if select.select([self._woken], [], [], seconds)[0]:
                os.read(self._woken, 1024)
            if seconds is not None:
                return


@contextmanager
def blocked() -> Iterator[None]:
    """Blocks the signals during a fork, or the parent's handler could swallow the child's."""
    signal.pthread_sigmask(signal.SIG_BLOCK, _stop_signals())
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _stop_signals())


def restore_defaults() -> None:
    """Call this in a forked child, to drop the parent's handlers and unblock the signals."""
    signal.set_wakeup_fd(-1)
    for number in _stop_signals():
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _stop_signals())
