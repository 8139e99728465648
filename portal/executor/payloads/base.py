"""What each kind of payload declares."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, ClassVar

from pydantic import Field

from portal.executor.attempt import AttemptContext
from portal.executor.execution import Execution
from portal.executor.field_types import Environment, VariableName
from portal.executor.processes import Processes
from portal.fields import Input, Line, Required
from portal.settings import Network


@dataclass(frozen=True)
class ExecutorServices:
    """What the executor lends to a payload that it starts."""

    processes: Processes
    network: Network
    on_end: Callable[[], None]  # to be passed to the payload's Execution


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
    def output_names(self) -> set[str] | None:
        """The only outputs that it can give, or None if that is known only once it has run."""
        return None

    @property
    def remote_host(self) -> str | None:
        """The host that it calls, if its runs are to wait while that host is down."""
        return None


class Executable(BasePayload):
    @property
    def operation(self) -> str:
        """Its name in timing events."""
        return self.kind

    @property
    def expects_callback(self) -> bool:
        return False

    @abstractmethod
    def start(self, attempt: AttemptContext, services: ExecutorServices) -> Execution:
        """Starts it without waiting. If this raises, the attempt fails with that message."""


class ProcessPayload(Executable):
    """A kind that runs as a process, under the account that the team's grant names."""

    needs_grant = True

    cwd: Annotated[Line, Field(max_length=1000), Required] | None = None
    env: Environment = Field({})
    secrets: list[VariableName] = Field([], max_length=50)
    globals: list[VariableName] = Field([], max_length=50, description="Put in the environment.")

    @property
    def operation(self) -> str:
        return "command"

    @property
    def secret_names(self) -> set[str]:
        return set(self.secrets)

    @property
    def global_names(self) -> list[str]:
        return self.globals
