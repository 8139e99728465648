"""How each machine is doing."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

import sqlalchemy as sa

from portal.db import db
from portal.machines.models import IS_ENROLLED, Machine
from portal.runtime.database_clock import database_now
from portal.runtime.heartbeats import LEASE, REMEMBERED, Process


class MachineState(StrEnum):
    UP = "up"
    DRAINED = "drained"  # by an admin. It may be down as well.
    STOPPING = "stopping"  # its agent waits for its runs, and then exits
    DOWN = "down"
    REFUSED = "refused"  # the portal cannot serve its agent's version
    REVOKED = "revoked"


@dataclass(frozen=True)
class MachineStatus:
    machine: Machine
    process: Process | None  # its last agent, if that was within the last week
    is_alive: bool

    @property
    def state(self) -> MachineState:
        if self.machine.revoked_at:
            return MachineState.REVOKED
        if self.machine.refusal:
            return MachineState.REFUSED
        if self.machine.drained:
            return MachineState.DRAINED
        if not (self.process and self.is_alive):
            return MachineState.DOWN
        return MachineState.STOPPING if self.process.draining else MachineState.UP

    @property
    def obstacle(self) -> str | None:
        """Why it takes no runs, as a sentence."""
        name = self.machine.name
        return {
            MachineState.DRAINED: f"The machine {name} is drained. An admin can undo that.",
            MachineState.STOPPING: f"The agent on the machine {name} is stopping.",
            MachineState.DOWN: f"The machine {name} is down.",
            MachineState.REFUSED: f"The agent on the machine {name} is of the wrong version.",
        }.get(self.state)


def _read(*where: sa.ColumnElement[bool]) -> list[MachineStatus]:
    query = sa.select(Machine, Process).outerjoin(Process, Process.id == Machine.process_id)
    query = query.where(*where).order_by(Machine.pool, Machine.name, Machine.id)
    edge = database_now() - LEASE
    return [
        MachineStatus(machine, it, bool(it and it.seen_at > edge and not it.stopped))
        for machine, it in db.session.execute(query.execution_options(populate_existing=True))
    ]


def enrolled() -> dict[str, MachineStatus]:
    """Returns the machines that are not revoked, by name."""
    return {each.machine.name: each for each in _read(IS_ENROLLED)}


def of(machine: Machine) -> MachineStatus:
    [found] = _read(Machine.id == machine.id)
    return found


def listed(now: datetime) -> list[MachineStatus]:
    """Returns the enrolled machines, and then those that were revoked in the last week."""
    return [*_read(IS_ENROLLED), *_read(Machine.revoked_at > now - REMEMBERED)]


def obstacle(machines: dict[str, MachineStatus], name: str, pool: str) -> str | None:
    """Why the machine of this name takes no run of this pool. `machines` is from `enrolled`."""
    if name not in machines or machines[name].machine.pool != pool:
        return f"The pool {pool} has no machine {name} any more."
    return machines[name].obstacle
