"""Runs a backtest in a process of its own. In a worker, its minutes of CPU would make runs late.

It reads a history from standard input, and prints its progress and then the result.
"""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import msgspec

from portal.desk.backtest.replay import replay
from portal.desk.backtest.scores import Summary, summarise
from portal.desk.files.history import PastQuery
from portal.desk.files.shift_sheets import Shifts
from portal.errors import Invalid


class Request(msgspec.Struct):
    """The arguments of `replay`."""

    history: list[PastQuery]
    shifts: Shifts | None
    is_own_history: bool


class _Report(msgspec.Struct):
    done: int = 0
    refusal: str | None = None
    summary: dict[str, Any] | None = None


def run(request: Request, progress: Callable[[int], None]) -> Summary:
    """Calls `progress` about once a second, with the number of waits that are done."""
    command, pipe = [sys.executable, "-m", __name__], subprocess.PIPE
    # If this process dies or stops reading, the other ends at its next line.
    with subprocess.Popen(command, stdin=pipe, stdout=pipe) as child:
        assert child.stdin and child.stdout
        child.stdin.write(msgspec.json.encode(request))
        child.stdin.close()
        for line in child.stdout:
            report = msgspec.json.decode(line, type=_Report)
            if report.summary:
                return Summary.model_validate(report.summary)
            if report.refusal:
                raise Invalid(report.refusal)
            progress(report.done)
    raise RuntimeError(f"The backtest's process ended with status {child.returncode}")


def _print(report: _Report) -> None:
    print(msgspec.json.encode(report).decode(), flush=True)


def _main() -> None:
    os.nice(10)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # to end quietly, with no traceback in the log
    request = msgspec.json.decode(sys.stdin.buffer.read(), type=Request)
    waits, reported_at = [], 0.0
    try:
        for wait in replay(request.history, request.shifts, request.is_own_history):
            waits.append(wait)
            if time.monotonic() - reported_at > 1:
                _print(_Report(done=len(waits)))
                reported_at = time.monotonic()
    except Invalid as refusal:
        _print(_Report(refusal=refusal.message))
    else:
        _print(_Report(summary=summarise(waits).model_dump(mode="json")))


if __name__ == "__main__":
    _main()
