"""One attempt that runs as a process, and how its exit becomes the attempt's result."""

import os
import signal
import subprocess
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from portal.executor import collector, output_file
from portal.executor.attempt import AttemptContext, AttemptState
from portal.executor.collector import Collected
from portal.executor.execution import Execution
from portal.executor.guardian import Guardian
from portal.executor.sandbox.sandbox import Sandbox
from portal.executor.shell import Program

ENDED_BY_TERM = (-signal.SIGTERM, 128 + signal.SIGTERM)
_NOT_FOUND = (126, 127)  # the shell's codes for a folder or a program that is missing
_SEES_LITTLE = (
    "It ran in a sandbox, which has only the system's programs and the folders in the team's grant."
)


class ProcessExecution(Execution):
    process: subprocess.Popen[bytes]
    output_file: Path
    sandbox: Sandbox | None = None
    pipe: int | None = None
    exited_at: float | None = None
    kill_at: float | None = None  # set once it has been sent TERM

    def __init__(
        self, attempt: AttemptContext, program: Program, on_end: Callable[[], None]
    ) -> None:
        super().__init__(attempt, on_end)
        self.program = program
        self.survivors: set[psutil.Process] = set()  # its processes that TERM has not ended
        self.cleanup = ExitStack()  # what to remove once it has ended

    def conclude(self, worker_is_stopping: bool, guardian: Guardian) -> None:
        """Ends the attempt, on a thread of its own if there are files to read or remove first."""
        if self.sandbox and self.process.returncode < 0:
            with suppress(OSError):  # bubblewrap was killed, so nothing would report on the rest
                os.killpg(self.process.pid, signal.SIGKILL)
        elif self.sandbox and not self.sandbox.ran_its_command():
            self.cleanup.close()
            why = "It could not start. Its sandbox could not be made, and its output says why."
            self.end(AttemptState.FAILED, why, could_not_start=True)
            return
        state, reason = self._outcome(worker_is_stopping)
        written = self.output_file if output_file.was_written(self.output_file) else None
        has_files = bool(written or self.program.artifacts)
        if not has_files and not self.sandbox:
            self._end_with(state, reason, Collected())
            return

        def read_files() -> None:
            collected = Collected()
            if has_files:
                collected = collector.collect(
                    self.attempt, self.program, written, guardian, self.sandbox
                )
            self._end_with(state, reason, collected)

        name = f"files of run {self.attempt.run_id}"
        try:
            threading.Thread(target=read_files, name=name, daemon=True).start()
        except RuntimeError:  # the machine is short of threads
            read_files()

    def _outcome(self, worker_is_stopping: bool) -> tuple[AttemptState, str | None]:
        code = self.process.returncode
        if self.stop_request and self.kill_at:
            return self.stop_request
        if code in self.program.success_codes:
            return AttemptState.SUCCEEDED, None
        if code in ENDED_BY_TERM and worker_is_stopping:
            # It is retried if that is safe, as it would be had its worker died.
            state = AttemptState.LOST if self.attempt.safe_to_repeat else AttemptState.FAILED
            return state, "It was sent TERM as its worker was being shut down."
        if code < 0:
            return AttemptState.FAILED, f"Ended by signal {-code}: {signal.strsignal(-code)}."
        # bubblewrap reports a signal as a shell does, so `exit 139` looks the same.
        if self.sandbox and 0 < (number := code - 128) < signal.SIGRTMIN:
            name = signal.strsignal(number)
            return AttemptState.FAILED, f"Exit code {code}, as from signal {number}: {name}."
        if self.sandbox and code in _NOT_FOUND:
            return AttemptState.FAILED, f"Exit code {code}. {_SEES_LITTLE}"
        return AttemptState.FAILED, f"Exit code {code}."

    def _end_with(self, state: AttemptState, reason: str | None, collected: Collected) -> None:
        self.cleanup.close()
        self.outputs, self.artifacts = collected.outputs, collected.artifacts
        code = self.process.returncode
        exit_code = code if code >= 0 else 128 - code
        self.end(state, reason, exit_code, problems=collected.problems, notes=collected.notes)
