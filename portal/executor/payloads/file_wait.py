"""The payload that waits for a file to arrive."""

import shlex
from typing import Annotated, Literal

from pydantic import Field

from portal.executor.attempt import AttemptContext
from portal.executor.execution import Execution
from portal.executor.field_types import Unit
from portal.executor.payloads.base import ExecutorServices, ProcessPayload
from portal.executor.shell import Program
from portal.fields import Input, Line, Required


class FileWait(Input):
    path: Annotated[Line, Field(max_length=1000), Required] = Field(description="May hold * and ?.")
    min_size: int = Field(0, ge=0, le=2**62)
    steady_for: Annotated[int, Unit.SECONDS] = Field(
        5, ge=1, le=3600, description="Seconds for which its size must stay the same."
    )


class FilePayload(ProcessPayload):
    """It runs as a process, so that it sees only the files that the team's account may see."""

    kind: Literal["file"] = "file"
    file: FileWait

    def start(self, attempt: AttemptContext, services: ExecutorServices) -> Execution:
        script = (
            f"pattern={shlex.quote(self.file.path)}; IFS=\n"
            'echo "Waiting for $pattern"\n'
            "while :; do\n"
            "  for file in $pattern; do\n"
            f'    [ -f "$file" ] && size=$(wc -c < "$file") && [ $size -ge {self.file.min_size} ] || continue\n'
            f"    sleep {self.file.steady_for}\n"
            '    [ "$size" = "$(wc -c < "$file")" ] && echo "Found $file" && exit 0\n'
            "  done\n"
            "  sleep 1\n"
            "done"
        )
        program = Program(script=script, cwd=self.cwd, env=self.env)
        return services.processes.start(attempt, program, services.on_end)
