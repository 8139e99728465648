"""Runs processes. One thread reads the output of them all, and notices when each one exits."""

import os
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue

from portal.executor import memory, output_file, process_tree, shell, sizes
from portal.executor.attempt import AttemptContext, AttemptState
from portal.executor.guardian import Guardian
from portal.executor.host import Host
from portal.executor.output_file import OutputFiles
from portal.executor.process_execution import ENDED_BY_TERM, ProcessExecution
from portal.executor.shell import Launch, Program
from portal.executor.waiting_shells import WaitingShells

_POLL_EVERY = 0.1
# A platform that sends TERM to every process may reach a command this long before its worker.
_TERM_SPREAD = 1.0

_Started = tuple[subprocess.Popen[bytes], int]  # a process, and the pipe that has its output


class Processes:
    def __init__(self, host: Host, most_waiting_shells: int) -> None:
        self._host = host
        self.shells = WaitingShells(most_waiting_shells)
        self._output_files = OutputFiles(host.folders)
        self.guardian = Guardian()
        self.worker_is_stopping = False
        self._selector = selectors.DefaultSelector()
        self._started: SimpleQueue[ProcessExecution] = SimpleQueue()
        self._running: set[ProcessExecution] = set()
        self._closing: set[ProcessExecution] = set()  # at the end of their output, so about to exit
        self._next_poll = self._next_stops = 0.0
        self._memory = memory.MemoryMonitor()
        self._has_memory_limit = threading.Event()  # set when such a command starts
        self._signalling = threading.Lock()  # a command is not signalled as it is being reaped

    def start(
        self, attempt: AttemptContext, program: Program, on_end: Callable[[], None]
    ) -> ProcessExecution:
        command = ProcessExecution(attempt, program, on_end)
        try:
            outputs = self._prepare_files(command)
            script_file = shell.script_file(attempt, program, self._host.folders, command.sandbox)
            script = command.cleanup.enter_context(script_file)
            launch = shell.launch_of(attempt, program, script, outputs)
            started = self._in_a_waiting_shell(command, launch) or self._spawn(command, launch)
        except BaseException:
            command.cleanup.close()
            raise
        command.process, command.pipe = started
        self._started.put(command)
        return command

    def _in_a_waiting_shell(self, command: ProcessExecution, launch: Launch) -> _Started | None:
        if command.sandbox or not (script := shell.for_a_waiting_shell(launch)):
            return None
        name, account = command.attempt.require_grant().account, shell.account(command.attempt)
        while waiting := self.shells.take(name, account):
            self.guardian.watch(waiting.process.pid)
            if waiting.release(script):
                return waiting.process, waiting.output
            self.guardian.forget(waiting.process.pid)
            waiting.close()
        return None

    def _spawn(self, command: ProcessExecution, launch: Launch) -> _Started:
        reading, writing = os.pipe()
        try:
            os.set_blocking(reading, False)
            guardian = self.guardian.pipe
            return shell.spawn(command.attempt, launch, writing, guardian, command.sandbox), reading
        except BaseException:
            os.close(reading)
            raise
        finally:
            os.close(writing)

    def _prepare_files(self, command: ProcessExecution) -> Path:
        """Returns the path at which the command finds $ROTA_OUTPUT."""
        attempt = command.attempt
        if (grant := attempt.require_grant()).is_sandbox:
            sandbox = command.sandbox = self._host.sandboxes.open(attempt.home, grant.folders)
            command.cleanup.callback(sandbox.close)
            command.output_file = sandbox.files / "outputs"
            return sandbox.inside(command.output_file)
        command.output_file = self._output_files.new(attempt)
        command.cleanup.callback(output_file.remove, command.output_file)
        return command.output_file

    def enforce_stops(self) -> float:
        """Stops the commands that are over their memory limits, or have been asked to stop."""
        self._has_memory_limit.clear()
        running = self._running.copy()
        limited = {each.process.pid: each for each in running if each.program.memory_limit}
        self._enforce_memory_limits(limited)
        if not limited or time.monotonic() >= self._next_stops:
            self._signal_those_asked_to_stop(running)
            self._next_stops = time.monotonic() + _POLL_EVERY
        if limited:
            return self._memory.pause
        self._has_memory_limit.wait(_POLL_EVERY if running else 0.5)
        return 0

    def _enforce_memory_limits(self, limited: dict[int, ProcessExecution]) -> None:
        """Sends KILL at once, as a command could fill the machine in the time that TERM allows."""
        limits = {leader: each.program.memory_limit or 0 for leader, each in limited.items()}
        for leader, tree in self._memory.over_their_limits(limits).items():
            command, limit = limited[leader], sizes.words(limits[leader])
            with self._signalling:
                if command.kill_at or command.process.poll() is None:
                    command.stop(AttemptState.FAILED, f"Stopped at its memory limit of {limit}.")
                    command.kill_at, command.survivors = time.monotonic(), command.survivors | tree
                    process_tree.signal_tree(leader, tree, signal.SIGKILL)

    def _signal_those_asked_to_stop(self, running: set[ProcessExecution]) -> None:
        """Sends TERM, and later KILL.

        Finding their processes is slow, so it is done once for all of them, and not on the
        thread that reads output.
        """
        if stopping := [
            each for each in running if each.survivors or (each.stop_request and not each.kill_at)
        ]:
            snapshot = process_tree.Snapshot()
            for command in stopping:
                with self._signalling:
                    self._enforce_stop(command, snapshot)

    def _enforce_stop(self, command: ProcessExecution, snapshot: process_tree.Snapshot) -> None:
        leader = command.process.pid
        tree = snapshot.tree(leader, command.survivors)
        if command.kill_at is None:
            if command.process.poll() is not None:
                return  # it ended by itself first, so its own outcome counts
            if command.sandbox:
                process_tree.terminate_sandbox(leader, tree)
            else:
                process_tree.signal_tree(leader, tree, signal.SIGTERM)
            command.kill_at = time.monotonic() + process_tree.KILL_AFTER
        elif time.monotonic() >= command.kill_at:
            process_tree.signal_tree(leader, tree, signal.SIGKILL)
            tree = set()
        command.survivors = tree

    def watch(self) -> float:
        """Reads the output that is waiting, and ends the executions whose processes have exited."""
        with suppress(Empty):
            wait: float | None = None if self._running else 0.5
            while command := self._started.get(block=bool(wait), timeout=wait):
                self._running.add(command)
                self._selector.register(command.pipe or 0, selectors.EVENT_READ, command)
                if command.program.memory_limit:
                    self._has_memory_limit.set()
                wait = None
        for key, _ in self._selector.select(0.001 if self._closing else 0.01 * bool(self._running)):
            self._read(key.data)
        to_poll = self._closing
        if time.monotonic() >= self._next_poll:
            self._next_poll = time.monotonic() + _POLL_EVERY
            self.guardian.revive(command.process.pid for command in self._running)
            to_poll, self._closing = self._running, set()
        for command in list(to_poll):
            self._poll(command)
        return 0

    def _read(self, command: ProcessExecution) -> bool:
        """Returns whether there may be more to read just now."""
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

    def _close(self, command: ProcessExecution) -> None:
        if command.pipe is not None:
            self._selector.unregister(command.pipe)
            os.close(command.pipe)
            command.pipe = None

    def _poll(self, command: ProcessExecution) -> None:
        with self._signalling:
            code = command.process.poll()
            if code is None or command.survivors:
                return
        command.exited_at = command.exited_at or time.monotonic()
        unexplained = code in ENDED_BY_TERM and not command.kill_at
        worker_may_follow = time.monotonic() < command.exited_at + _TERM_SPREAD
        if unexplained and worker_may_follow and not self.worker_is_stopping:
            self._closing.discard(command)  # it is polled again, at the usual pace
        else:
            self._reap(command)

    def _reap(self, command: ProcessExecution) -> None:
        for _ in range(16):  # a pipe holds 1 MB at most, but a child may go on writing
            if not self._read(command):
                break
        if command.pipe is not None:
            _leave_a_reader(command.pipe)
            self._close(command)
        self._running.discard(command)
        self._closing.discard(command)
        self.guardian.forget(command.process.pid)
        command.conclude(self.worker_is_stopping, self.guardian)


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
