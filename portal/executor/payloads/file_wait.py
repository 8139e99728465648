"""The payload that waits for a file to arrive."""

import re
import shlex
from typing import Annotated, Literal

from pydantic import Field

from portal.errors import Invalid
from portal.executor import template_checks, templates
from portal.executor.attempt import AttemptContext
from portal.executor.field_types import Unit, size_limit
from portal.executor.grants import Grant
from portal.executor.payloads.base import ProcessPayload
from portal.executor.sandbox.mounts import IN_EVERY_SANDBOX
from portal.executor.shell import FilePattern, Program
from portal.fields import Input, Line, Required, Text

# For this many rounds only the newest match is watched. So an old file does not win while a new
# one is being written, and a file that never settles holds the others up only for so long.
NEWEST_FIRST = 3
MAX_SETUP = 10_000

# Only the wait's shell knows these values, so this is no template of any other field.
_VARIABLE = re.compile(r"\{\{ *env\.([A-Za-z_][A-Za-z0-9_]*) *\}\}")

# The setup runs in a subshell, so that its options, traps and folder do not reach the wait. Only
# the path's values come out of it, one to a line.
_READ_VALUES = r"""
values=$(eval "$ROTA_SETUP" >&2; print_values) || exit
IFS='
'
set -f
set -- $values
if [ $# -ne $ROTA_VALUES ]; then
  echo 'The setup ended early, or a variable in the path holds a line break.'
  exit 1
fi
"""

# This script needs `shown`, and the sandbox's folders as its positional parameters. It stops only a
# wait that is sure to be in vain, so it compares the path up to its first wildcard.
_REQUIRE_SIGHT = r"""
case $shown in /*) whole=$shown ;; '~'*) whole= ;; *) whole=$(pwd -P)/$shown ;; esac
whole=$(printf '%s\n' "$whole" | tr -s /)
fixed=${whole%%[*?[\\]*} is_in_sight=
case $whole in '' | */./* | */../*) is_in_sight=1 ;; esac
for place do
  case $fixed/ in "$place"/*) is_in_sight=1 ;; esac
  [ "$fixed" = "$whole" ] || case $place in "$fixed"*) is_in_sight=1 ;; esac
done
if ! [ "$is_in_sight" ]; then
  printf '%s\n' "The team's sandbox cannot see $shown. An admin can add its folder to the grant."
  exit 1
fi
"""

# This script needs the settings, and a function `expand` that calls `list` with the matches.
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
        description="May hold *, ?, {{date}} and {{env.NAME}}, and begin with ~/."
    )
    setup: Annotated[Text, size_limit(MAX_SETUP)] | None = Field(
        None, description="Lines of sh that set the path's variables, such as . /etc/profile."
    )
    min_size: int = Field(0, ge=0, le=2**62)
    steady_for: Annotated[int, Unit.SECONDS] = Field(
        5, ge=1, le=3600, description="Seconds for which its size must stay the same."
    )
    only_new: bool = Field(False, description="Ignore files that were there before the run began.")


def _value_lines(wait: FileWait) -> list[str]:
    """Returns sh that runs the setup, and puts the path's variables in value_1, value_2 and so on."""
    names = _VARIABLE.findall(wait.path)
    if not (names or wait.setup):
        return []
    values = " ".join(f'"${{{name}:?is empty or not set}}"' for name in names)
    return [
        f"print_values() {{ printf '%s\\n' {values}; }}",
        f"ROTA_SETUP={shlex.quote(wait.setup or '')} ROTA_VALUES={len(names)}",
        _READ_VALUES,
        *(f"value_{number}=${{{number}}}" for number in range(1, len(names) + 1)),
    ]


def _pattern_lines(path: str, attempt: AttemptContext) -> list[str]:
    """Returns sh that defines `shown` and `expand`. A variable's value is quoted, so it stays text."""
    templates.as_text(path, templates.PATH, attempt)  # which refuses one that is too long
    shown, word = "", ""
    for number, text in enumerate(_VARIABLE.split(path)[::2]):
        value = f'"$value_{number}"' if number else ""
        pattern = FilePattern.of(text, attempt)
        shown += value + shlex.quote(pattern.shown)
        word += value + pattern.word
    return [f"shown={shown}", f"expand() {{ list {word}; }}"]


def _sight_lines(grant: Grant | None) -> list[str]:
    """Returns sh that fails if no file could ever arrive, as in the sandbox's own /tmp."""
    if not (grant and grant.is_sandbox):
        return []
    granted = shlex.join(folder.path for folder in grant.folders)
    return [f"set +f; set -- {' '.join(IN_EVERY_SANDBOX)} {granted}", _REQUIRE_SIGHT]


class FilePayload(ProcessPayload):
    """It runs as a process, so that it sees only the files that the team's commands may see."""

    kind: Literal["file"] = "file"
    file: FileWait

    @property
    def output_names(self) -> set[str]:
        return {"path"}

    def check(self, known: template_checks.Known) -> None:
        path = _VARIABLE.sub("x", self.file.path)
        template_checks.check(path, templates.PATH, "file.path", known)
        for name in _VARIABLE.findall(self.file.path):
            if name in (known.parameters or ()):  # whose value would then not be checked
                raise Invalid(
                    f"{name} is a parameter. Write {{{{parameters.{name}}}}}.", "file.path"
                )
        super().check(known)

    def instructions(self, attempt: AttemptContext) -> Program:
        wait = self.file
        lines = [
            *_value_lines(wait),
            *_pattern_lines(wait.path, attempt),
            *_sight_lines(attempt.grant),
            f"min_size={wait.min_size} steady_for={wait.steady_for} rounds={NEWEST_FIRST}",
            f"only_new={'1' * wait.only_new}",
        ]
        # Files are compared with $ROTA_OUTPUT, which is as old as the attempt. A retry must not
        # ignore a file that came while it waited.
        if wait.only_new and attempt.first_started_at:
            lines.append('touch -d "$ROTA_FIRST_STARTED_AT" "$ROTA_OUTPUT"')
        return self.program("\n".join([*lines, _WAIT]), attempt)
