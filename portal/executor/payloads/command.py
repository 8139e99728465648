"""The payload that runs a command or a script."""

import shlex
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from portal.executor import template_checks
from portal.executor.attempt import AttemptContext
from portal.executor.field_types import MAX_INPUT, MemorySize, Unit, size_limit
from portal.executor.payloads.base import ProcessPayload
from portal.executor.shell import Program
from portal.fields import Line, Required, Text

# A script is passed in an environment variable, and Linux refuses one of over 128 KB.
MAX_COMMAND = 100_000


def _has_balanced_quotes(shell: str) -> str:
    shlex.split(shell)
    return shell


Shell = Annotated[Line, Field(max_length=200), Required, AfterValidator(_has_balanced_quotes)]


class CommandPayload(ProcessPayload):
    takes_one_off_env = True

    kind: Literal["command"] = "command"
    command: Annotated[Text, size_limit(MAX_COMMAND), Required]
    shell: Shell | None = None
    stop_on_error: bool = Field(
        True, description="With the default shell, stop at the first command that fails."
    )
    stdin: Annotated[str, size_limit(MAX_INPUT)] | None = None
    success_codes: list[Annotated[int, Field(ge=0, le=255)]] = Field(
        [0], min_length=1, max_length=256
    )
    memory_limit: Annotated[MemorySize | None, Unit.BYTES] = Field(
        None, description='For all of its processes together: bytes, or a size such as "512 MB".'
    )

    def check(self, known: template_checks.Known) -> None:
        template_checks.check_command(self.command, known)
        super().check(known)

    def instructions(self, attempt: AttemptContext) -> Program:
        shebang = self.command[2:].partition("\n")[0] if self.command.startswith("#!") else None
        return replace(
            self.program(self.command, attempt),
            interpreter=self.shell or shebang,
            stop_on_error=self.stop_on_error,
            stdin=self.stdin,
            success_codes=self.success_codes,
            memory_limit=self.memory_limit,
        )
