"""Running commands: one thread reads the output of them all, and sees each one end."""

import os
import selectors
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue

import psutil

from portal.engine import trees
from portal.engine.guardian import Guardian
from portal.runs.execution import shell
from portal.runs.execution.payload import Payload
from portal.runs.models import State
from portal.runs.work import Work

_LOOK_EVERY = 0.1


class Command(Payload):
    process: subprocess.Popen[bytes]
    pipe: int | None = None
    # Once it has been told to stop: what it had started, and when to stop asking.
    tree: set[psutil.Process] | None = None
    kill_at = float("inf")

    def conclude(self) -> None:
        code = self.process.returncode
        exit_code = code if code >= 0 else 128 - code
        if self.stopped and self.tree is not None:
            self.end(*self.stopped, exit_code)
        elif code in self.work.spec.success_codes:
            self.end(State.SUCCEEDED, None, code)
        elif code < 0:
            self.end(
                State.FAILED, f"Ended by signal {-code}: {signal.strsignal(-code)}.", exit_code
            )
        else:
            self.end(State.FAILED, f"Exit code {code}.", code)


class Commands:
    def __init__(self) -> None:
        self.guardian = Guardian()
        self._selector = selectors.DefaultSelector()
        self._started: SimpleQueue[Command] = SimpleQueue()
        self._running: set[Command] = set()
        self._closing: set[Command] = set()  # at the end of their output, so about to exit
        self._next_look = 0.0

    def start(self, work: Work, on_end: Callable[[], None]) -> Command:
        command = Command(work, on_end)
        reading, writing = os.pipe()
        try:
            command.process = shell.spawn(work, writing, self.guardian.pipe)
        except BaseException:
            os.close(reading)
            raise
        finally:
            os.close(writing)
        command.pipe = reading
        os.set_blocking(reading, False)
        self._started.put(command)
        return command

    def watch(self) -> float:
        """One turn of the watching thread."""
        with suppress(Empty):
            wait: float | None = None if self._running else 0.5
            while command := self._started.get(block=bool(wait), timeout=wait):
                self._running.add(command)
                self._selector.register(command.pipe or 0, selectors.EVENT_READ, command)
                wait = None
        for key, _ in self._selector.select(0.001 if self._closing else 0.01 * bool(self._running)):
            self._read(key.data)
        looking = self._closing
        if time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + _LOOK_EVERY
            self.guardian.revive(command.process.pid for command in self._running)
            looking, self._closing = self._running, set()
        for command in list(looking):
            self._look_at(command)
        return 0

    def _read(self, command: Command) -> bool:
        """Whether there may be more to read just now."""
        if command.pipe is None:
            return False
        try:
            data = os.read(command.pipe, 65536)
        except BlockingIOError:
            return False
        command.spool.write(data)
        if not data:
            self._close(command)
            self._closing.add(command)
        return bool(data)

    def _close(self, command: Command) -> None:
        if command.pipe is not None:
            self._selector.unregister(command.pipe)
            os.close(command.pipe)
            command.pipe = None

    def _look_at(self, command: Command) -> None:
        leader, exited = command.process.pid, command.process.poll() is not None
        if command.tree is None and command.stopped and not exited:
            command.tree = trees.signal_trees({leader}, signal.SIGTERM)
            command.kill_at = time.monotonic() + trees.KILL_AFTER
        elif command.tree is not None:
            if time.monotonic() >= command.kill_at:
                trees.signal_trees({leader}, signal.SIGKILL, command.tree)
            elif exited and (any(map(trees.lives, command.tree)) or trees.members({leader})):
                return
        if exited:
            self._reap(command)

    def _reap(self, command: Command) -> None:
        for _ in range(16):  # a pipe holds 1 MB at most, but a child may go on writing
            if not self._read(command):
                break
        if command.pipe is not None:
            _leave_a_reader(command.pipe)
            self._close(command)
        self._running.discard(command)
        self._closing.discard(command)
        self.guardian.forget(command.process.pid)
        command.conclude()


def _leave_a_reader(pipe: int) -> None:
    """A child that outlives its run would die at its next write if nobody read the pipe."""
    os.set_blocking(pipe, True)
    with suppress(OSError):
        subprocess.run(
            ["/bin/sh", "-c", "exec 3<&0; cat <&3 &"],
            stdin=pipe,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env={"PATH": os.defpath},
            start_new_session=True,
        )
