"""The payload that waits for a file to arrive."""

import shlex
from collections.abc import Collection
from typing import Annotated, Literal

from pydantic import Field

from portal.executor import templates
from portal.executor.attempt import AttemptContext
from portal.executor.execution import Execution
from portal.executor.field_types import Unit
from portal.executor.payloads.base import ExecutorServices, ProcessPayload
from portal.executor.shell import FilePattern
from portal.fields import Input, Line, Required, iso

# For this many rounds only the newest match is watched. So an old file does not win while a new
# one is being written, and a file that never settles holds the others up only for so long.
NEWEST_FIRST = 3

# It follows the settings, and a function `expand` that calls `list` with the pattern's matches.
# Lists have a file to a line, so a name that holds a line break is passed over.
_WAIT = r"""
IFS='
'
list() {
  for file do
    case $file in *"$IFS"*) continue ;; /*) ;; *) file=./$file ;; esac
    [ -f "$file" ] && printf '%s\n' "$file"
  done
}
matches() {
  set +f
  [ "$only_new" ] || { expand; return; }
  # Moving or copying a file can keep its modification time, but not its change time.
  expand | tr '\n' '\0' |
    xargs -0 sh -c 'find -H "$@" -prune -type f -cnewer "$ROTA_OUTPUT" 2>/dev/null' sh
}
consider() { [ "$newest" ] && [ "$newest" -nt "$1" ] || newest=$1; }
set -f
printf 'Waiting for %s\n' "$shown"
while :; do
  files=$(matches)
  if [ "$files" ] && [ $rounds -gt 0 ]; then
    rounds=$((rounds - 1)) newest=
    for file in $files; do consider "$file"; done
    files=$newest
  fi
  set --
  for file in $files; do
    size=$(wc -c <"$file") && [ $((size)) -ge $min_size ] && set -- "$@" "$file" "$size"
  done
  [ $# -gt 0 ] || { sleep 1; continue; }
  sleep $steady_for
  newest=
  while [ $# -gt 0 ]; do
    [ -f "$1" ] && [ "$2" = "$(wc -c <"$1")" ] && consider "$1"
    shift 2
  done
  [ "$newest" ] && break
done
printf 'Found %s\n' "${newest#./}"
case $newest in ./*) newest=${PWD%/}/${newest#./} ;; esac
printf 'path=%s\n' "$newest" >"$ROTA_OUTPUT"
"""


class FileWait(Input):
    path: Annotated[Line, Field(max_length=1000), Required] = Field(
        description="May hold *, ? and {{date}}, and begin with ~/."
    )
    min_size: int = Field(0, ge=0, le=2**62)
    steady_for: Annotated[int, Unit.SECONDS] = Field(
        5, ge=1, le=3600, description="Seconds for which its size must stay the same."
    )
    only_new: bool = Field(False, description="Ignore files that were there before the run began.")


class FilePayload(ProcessPayload):
    """It runs as a process, so that it sees only the files that the team's account may see."""

    kind: Literal["file"] = "file"
    file: FileWait

    @property
    def output_names(self) -> set[str]:
        return {"path"}

    def check(self, inputs: Collection[str], fans_out: bool) -> None:
        templates.check(self.file.path, templates.PATH, "file.path", inputs, fans_out)
        super().check(inputs, fans_out)

    def start(self, attempt: AttemptContext, services: ExecutorServices) -> Execution:
        wait, pattern = self.file, FilePattern.of(self.file.path, attempt)
        lines = [
            f"shown={shlex.quote(pattern.shown)} only_new={'1' * wait.only_new}",
            f"min_size={wait.min_size} steady_for={wait.steady_for} rounds={NEWEST_FIRST}",
            f"expand() {{ list {pattern.word}; }}",
        ]
        # Files are compared with $ROTA_OUTPUT, which is as old as the attempt. A retry must not
        # ignore a file that came while it waited.
        if wait.only_new and attempt.first_started_at:
            lines.append(f'touch -d {iso(attempt.first_started_at)} "$ROTA_OUTPUT"')
        program = self.program("\n".join([*lines, _WAIT]), attempt)
        return services.processes.start(attempt, program, services.on_end)
