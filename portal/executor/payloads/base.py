"""What each kind of payload declares."""

from abc import abstractmethod
from collections.abc import Collection
from dataclasses import replace
from typing import Annotated, ClassVar

from pydantic import Field

from portal.errors import Refusal
from portal.executor import input_names, template_checks, templates
from portal.executor.attempt import AttemptContext
from portal.executor.backend import ClaimedAttempt
from portal.executor.calls import Call
from portal.executor.field_types import ArtifactPattern, VariableName, Variables
from portal.executor.shell import FilePattern, Program
from portal.fields import Input, Line, Required


class BasePayload(Input):
    """A kind's fields are the fields that it adds to the API's flat job body.

    `kind` is the exception. Each class narrows it to a literal, which must be the name of the one
    field whose presence in a body chooses this kind.
    """

    kind: str

    needs_grant: ClassVar[bool] = False  # whether it runs a team's code on a worker
    takes_one_off_env: ClassVar[bool] = False
    secrets_field: ClassVar[str] = "secrets"  # where an error about a missing secret is shown

    @property
    def secret_names(self) -> set[str]:
        """The team's secrets that each attempt is given."""
        return set()

    @property
    def global_names(self) -> list[str]:
        """The team's globals that each attempt is given."""
        return []

    @property
    def own_names(self) -> dict[str, Collection[str]]:
        """The names that no input or parameter may have, by the field that gives them."""
        return {"secrets": self.secret_names}

    @property
    def output_names(self) -> set[str] | None:
        """The only outputs that it can give, or None if that is known only once it has run."""
        return None

    @property
    def remote_host(self) -> str | None:
        """The host that it calls, if its runs are to wait while that host is down."""
        return None

    def check(self, known: template_checks.Known) -> None:
        """Raises Invalid if a job that has these values cannot be saved. A stored one is not checked."""


class Executable(BasePayload):
    @property
    def expects_callback(self) -> bool:
        return False

    @abstractmethod
    def instructions(self, attempt: AttemptContext) -> Program | Call:
        """Returns what the executor is to do. If this raises Refusal, the attempt fails with that."""

    def add_to(self, attempt: ClaimedAttempt) -> ClaimedAttempt:
        if attempt.problem:
            return attempt
        try:
            it = self.instructions(attempt)
        except Refusal as refusal:
            return replace(attempt, problem=refusal.message)
        return replace(attempt, call=it) if isinstance(it, Call) else replace(attempt, program=it)


class ProcessPayload(Executable):
    """A kind that runs as a process, in the way that the team's grant says."""

    needs_grant = True

    cwd: Annotated[Line, Field(max_length=1000), Required] | None = None
    env: Variables = Field({})
    secrets: list[VariableName] = Field([], max_length=50)
    globals: list[VariableName] = Field([], max_length=50, description="Put in the environment.")
    artifacts: list[ArtifactPattern] = Field(
        [], max_length=20, description="Patterns of the files to keep with each run."
    )

    @property
    def secret_names(self) -> set[str]:
        return set(self.secrets)

    @property
    def global_names(self) -> list[str]:
        return self.globals

    @property
    def own_names(self) -> dict[str, Collection[str]]:
        return {"env": list(self.env), "secrets": self.secrets, "globals": self.globals}

    def check(self, known: template_checks.Known) -> None:
        input_names.check(known.inputs, self.own_names)
        template_checks.check(self.cwd or "", templates.FOLDER, "cwd", known)
        for value in self.env.values():
            template_checks.check(value, templates.ENV, "env", known)
        for pattern in self.artifacts:
            template_checks.check(pattern, templates.PATH, "artifacts", known)

    def program(self, script: str, attempt: AttemptContext) -> Program:
        patterns = [FilePattern.of(each, attempt) for each in self.artifacts]
        return Program(script=script, cwd=self.cwd, env=self.env, artifacts=patterns)
