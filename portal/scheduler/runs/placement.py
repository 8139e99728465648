"""Where a run may start: anywhere in its pool, or on one of the pool's machines."""

from collections.abc import Collection
from typing import NamedTuple, Protocol

from portal.scheduler.jobs.spec import JobSpec

# In place of a machine's name, for the run that makes an item for each machine. It makes no attempt
# itself, so the scheduler starts it if every machine is down.
EVERY_MACHINE = "*"


class Placed(Protocol):
    @property
    def pool(self) -> str: ...
    @property
    def machine(self) -> str | None: ...


class Claimer(NamedTuple):
    """A process that claims runs."""

    id: str
    pools: Collection[str]
    machine: str | None = None  # for an agent
    only_opens_fan_outs: bool = False

    def may_take(self, run: Placed) -> bool:
        if run.pool not in self.pools:
            return False
        if self.only_opens_fan_outs:
            return run.machine == EVERY_MACHINE
        return run.machine in (None, EVERY_MACHINE, self.machine)


def machine_for(spec: JobSpec, item: str | None, had: str | None = None) -> str | None:
    """`had` is the machine of the run before it was revised, or of the run that it repeats.

    An item that stands for a machine stays on it, even if its job no longer runs on every one.
    """
    if item is not None and (spec.on_every_machine or had == item):
        return item
    return EVERY_MACHINE if spec.on_every_machine else spec.machine
