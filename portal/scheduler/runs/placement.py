"""Where a run may start: anywhere in its pool, or on one of the pool's machines."""

from collections.abc import Collection
from typing import NamedTuple

from portal.scheduler.jobs.spec import JobSpec
from portal.scheduler.runs.models import RunRow, spec_of

# In place of a machine's name, for the run that makes an item for each machine. It makes no attempt
# itself, so the scheduler starts it if every machine is down.
EVERY_MACHINE = "*"


class Claimer(NamedTuple):
    """A process that claims runs."""

    id: str
    pools: Collection[str]
    machine: str | None = None  # for an agent
    only_opens_fan_outs: bool = False

    def may_take(self, run: RunRow) -> bool:
        if run.pool not in self.pools:
            return False
        if self.only_opens_fan_outs:
            return run.machine == EVERY_MACHINE and run.item is None
        return run.machine in (None, EVERY_MACHINE, self.machine)


def stands_for_a_machine(run: RunRow) -> bool:
    """Whether the run is one machine's item of a job that runs on every machine.

    A job that names one machine may have a list with an item of that same name, which is not one.
    """
    if run.item is None or run.item != run.machine:
        return False
    return spec_of(run).machine != run.item


def machine_for(spec: JobSpec, item: str | None, stood_for_a_machine: bool) -> str | None:
    """`stood_for_a_machine` is of the run before it was revised, or of the run that it repeats.

    An item that stands for a machine stays on it, even if its job no longer runs on every one.
    """
    if item is not None and (spec.on_every_machine or stood_for_a_machine):
        return item
    return EVERY_MACHINE if spec.on_every_machine else spec.machine
