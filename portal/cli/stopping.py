"""The signals that ask a process to stop."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager


def _stops() -> list[signal.Signals]:
    under_nohup = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])]


class StopSignals:
    def __init__(self) -> None:
        self.received: list[int] = []
        for number in _stops():
            signal.signal(number, lambda received, _: self.received.append(received))

    def wait(self) -> None:
        while not self.received:
            time.sleep(0.2)


@contextmanager
def held() -> Iterator[None]:
    """Around a fork, or the parent's handler could swallow a signal that is meant for the child."""
    signal.pthread_sigmask(signal.SIG_BLOCK, _stops())
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _stops())


def release() -> None:
    """In the child."""
    for number in _stops():
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _stops())
