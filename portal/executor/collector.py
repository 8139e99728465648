"""Reads $ROTA_OUTPUT and the artifacts once a command has ended.

The worker opens none of these files. A shell that is started as the command was reads them and
sends them down a pipe, so a link reaches only what the command could have read itself. It is a
shell because the command's account may not be able to run the worker's Python.
"""

import os
import secrets
import selectors
import shlex
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from portal import failures
from portal.errors import Refusal
from portal.executor import artifacts, outputs, shell
from portal.executor.artifacts import ArtifactSpool
from portal.executor.attempt import LONGEST_NAME, AttemptContext
from portal.executor.guardian import Guardian
from portal.executor.masking import Masker
from portal.executor.sandbox.sandbox import Sandbox
from portal.executor.shell import Program

# Seconds. A file can become a FIFO just after it was checked, and a network disk can hang.
TIME_LIMIT = 60

# It sends fields, each of which ends in $mark. A record is a word, a name and, for a file, its
# bytes and the exit code of reading them.
_FUNCTIONS = """
exec 2>/dev/null
say() { for field do printf '%s%s' "$field" "$mark"; done; }
send() { say "$1" "$2"; [ "$3" -eq 0 ] || head -c "$3" <"$2"; say '' $?; }
keep() {
  found=
  for file do
    case $file in /*) ;; *) [ "$has_folder" ] || continue ;; esac
    [ -e "$file" ] || [ -L "$file" ] || continue
    [ -d "$file" ] && continue
    found=1
    case $seen in *"$mark$file$mark"*) continue ;; esac
    seen=$seen$mark$file$mark
    files=$((files - 1))
    [ $files -ge 0 ] || { say many '' end; exit; }
    if ! [ -f "$file" ] || ! size=$(wc -c <"$file"); then say unreadable "$file"
    elif [ $size -gt $room ]; then say large "$file"
    else room=$((room - size)); send artifact "$file" $size
    fi
  done
  [ "$found" ] || say unmatched "$pattern"
}
"""


@dataclass
class Collected:
    outputs: dict[str, str] = field(default_factory=dict)
    artifacts: ArtifactSpool | None = None
    problems: list[str] = field(default_factory=list)  # these fail the attempt
    notes: list[str] = field(default_factory=list)  # and these are only added to its reason


class _Unreadable(Exception):
    pass


class _Fields:
    """Reads the shell's fields. It trusts none of them, as the command's account can write there."""

    def __init__(self, chunks: Iterator[bytes], mark: bytes) -> None:
        self._chunks, self._mark, self._buffer = chunks, mark, b""
        self._room = outputs.MAX_FILE + artifacts.MAX_BYTES + 2_000_000  # the rest is for names

    def pieces(self) -> Iterator[bytes]:
        while self._mark not in self._buffer:
            yield self._buffer[: -len(self._mark)]
            chunk = next(self._chunks, b"")
            self._room -= len(chunk)
            if not chunk or self._room < 0:
                raise Refusal("The process that reads them did not finish.")
            self._buffer = self._buffer[-len(self._mark) :] + chunk
        last, _, self._buffer = self._buffer.partition(self._mark)
        yield last

    def text(self) -> str:
        return b"".join(self.pieces()).decode(errors="replace")

    def file(self) -> Iterator[bytes]:
        yield from self.pieces()
        if self.text() != "0":
            raise _Unreadable


def collect(
    attempt: AttemptContext,
    program: Program,
    output_file: Path | None,
    guardian: Guardian,
    sandbox: Sandbox | None,
) -> Collected:
    """This takes as long as the files do, so it needs a thread of its own. It never raises."""
    collected, mark = Collected(), secrets.token_hex(16)
    masker = Masker(attempt.secrets.values(), attempt.url_keys)
    try:
        found_at = sandbox.inside(output_file) if sandbox and output_file else output_file
        with _started(
            attempt, _script(attempt, program, found_at, mark), guardian, sandbox
        ) as pipe:
            fields = _Fields(_chunks(pipe), mark.encode())
            while (word := fields.text()) != "end":
                _take(word, fields, attempt.attempt_id, masker, collected)
    except Exception as error:
        collected.problems.append(
            f"Its outputs and artifacts could not be read. {failures.describe(error)}"
        )
    return collected


def _script(attempt: AttemptContext, program: Program, output_file: Path | None, mark: str) -> str:
    limits = f"files={artifacts.MAX_FILES} room={artifacts.MAX_BYTES}"
    lines = [f"mark={mark} {limits} seen= has_folder=", _FUNCTIONS]
    if output_file:
        path = shlex.quote(str(output_file))
        send = f"send outputs {path} {outputs.MAX_FILE + 1}"
        lines.append(f"if [ -f {path} ]; then {send}; else say outputs '' '' 1; fi")
    # The command may have removed its folder, and that must not cost it its outputs.
    folder = shell.working_folder(attempt, program) or "."
    lines.append(f"cd -- {shlex.quote(folder)} && has_folder=1")
    lines += [f"pattern={shlex.quote(each.shown)}; keep {each.word}" for each in program.artifacts]
    return "\n".join([*lines, "say end"])


@contextmanager
def _started(
    attempt: AttemptContext, script: str, guardian: Guardian, sandbox: Sandbox | None
) -> Iterator[int]:
    """Starts the reading shell with none of the job's variables, as its PATH may be wrong."""
    bare = replace(attempt, globals={}, one_off_env={}, secrets={}, inputs={})
    reading, writing = os.pipe()
    try:
        try:
            launch = shell.launch_of(bare, Program(script=script, cwd=None, env={}), None, None)
            process = shell.spawn(bare, launch, writing, guardian.pipe, sandbox)
        finally:
            os.close(writing)
        try:
            yield reading
        finally:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            with suppress(subprocess.TimeoutExpired):  # a hung disk can outlast even KILL
                process.wait(1)
            guardian.forget(process.pid)
    finally:
        os.close(reading)


def _chunks(pipe: int) -> Iterator[bytes]:
    deadline = time.monotonic() + TIME_LIMIT
    with selectors.PollSelector() as selector:
        selector.register(pipe, selectors.EVENT_READ)
        while (left := deadline - time.monotonic()) > 0 and selector.select(left):
            yield os.read(pipe, 65536)
    raise Refusal(f"That took longer than the limit of {TIME_LIMIT} seconds.")


def _take(
    word: str, fields: _Fields, attempt_id: int, masker: Masker, collected: Collected
) -> None:
    """Takes the rest of one record."""
    name = _shown(masker.text(fields.text()))
    unreadable = f"{name} is not kept, as it is not a plain file that the command can read."
    match word:
        case "outputs":
            try:
                collected.outputs, problems = outputs.from_file(b"".join(fields.file()), masker)
            except _Unreadable:
                problems = ["$ROTA_OUTPUT is not a plain file that the command can read."]
            collected.problems += problems
        case "artifact":
            spool = collected.artifacts = collected.artifacts or ArtifactSpool(attempt_id)
            if len(spool.kept) >= artifacts.MAX_FILES:
                raise Refusal("The process that reads them sent too many.")
            try:
                spool.add(name, fields.file(), masker)
            except _Unreadable:
                collected.notes.append(unreadable)
        case "unreadable":
            collected.notes.append(unreadable)
        case "unmatched":
            collected.notes.append(f"No file matches the artifact pattern {name}.")
        case "large":
            limit = f"{artifacts.MAX_BYTES / 1e6:g} MB"
            collected.problems.append(
                f"{name} is not kept, as it would take the artifacts over their limit of {limit}."
            )
        case "many":
            limit = f"{artifacts.MAX_FILES} files"
            collected.problems.append(f"Its artifacts are over the limit of {limit}.")
        case _:
            raise Refusal("The process that reads them sent something else.")


def _shown(name: str) -> str:
    """A file's name can hold anything, a line break included."""
    return "".join(each if each.isprintable() else "\ufffd" for each in name[-LONGEST_NAME:])
