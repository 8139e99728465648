import signal
import time


class StopSignals:
    """Counts the signals that ask a process to stop."""

    def __init__(self) -> None:
        self.received: list[int] = []
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            # Under nohup, a hang-up stays ignored.
            if number != signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:
                signal.signal(number, lambda received, _: self.received.append(received))

    def wait(self) -> None:
        while not self.received:
            time.sleep(0.2)
