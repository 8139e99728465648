"""A small process that kills its parent's children if the parent dies, even by SIGKILL.

It reads "PID" and "-PID" lines from a pipe, and acts when the pipe closes. A child that
writes its own line before it starts work leaves no moment at which it could be orphaned.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Iterable


class Guardian:
    def __init__(self) -> None:
        # The reading end stays open here too, so that a writer never meets a broken pipe.
        self._reading, self.pipe = os.pipe()
        self._process = self._start()

    def _start(self) -> subprocess.Popen[bytes]:
        command = [sys.executable, "-P", "-m", __name__]
        return subprocess.Popen(command, stdin=self._reading, start_new_session=True)

    def watch(self, pid: int) -> None:
        os.write(self.pipe, b"%d\n" % pid)

    def forget(self, pid: int) -> None:
        os.write(self.pipe, b"-%d\n" % pid)

    def revive(self, pids: Iterable[int]) -> None:
        if self._process.poll() is not None:
            self._process = self._start()
            for pid in pids:
                self.watch(pid)

    def close(self) -> None:
        os.close(self.pipe)
        self._process.wait()
        os.close(self._reading)


def _guard() -> None:
    # A service manager signals every process at once; this one must outlast its parent.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    leaders: set[int] = set()
    for line in sys.stdin.buffer:
        if line.strip().isdigit():
            leaders.add(int(line))
        elif line[1:].strip().isdigit():
            leaders.discard(-int(line))
    if leaders:
        from portal.executor.process_tree import kill_trees  # only now, to stay small while waiting

        kill_trees(leaders)


if __name__ == "__main__":
    _guard()
