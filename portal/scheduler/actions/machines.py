"""What an admin does to a machine: drain it, or revoke it."""

from datetime import datetime

import sqlalchemy as sa

from portal.accounts import audit
from portal.accounts.models import User
from portal.db import db, transaction
from portal.errors import Conflict, NotFound
from portal.machines.models import Machine
from portal.runtime.heartbeats import Process, ProcessKind
from portal.scheduler.runs.attempts import recovery


def _locked(machine_id: int) -> Machine:
    machine = db.session.get(Machine, machine_id, with_for_update=True)
    if machine is None:
        raise NotFound("There is no such machine.")
    return machine


@transaction()
def drain(actor: User, machine_id: int, wanted: bool, now: datetime) -> tuple[Machine, bool]:
    """Also returns whether anything changed. A machine stays drained when its agent restarts."""
    machine = _locked(machine_id)
    if machine.revoked_at:
        raise Conflict(f"The machine {machine.name} has been revoked.")
    if machine.drained == wanted:
        return machine, False
    machine.drained = wanted
    its_agent = sa.update(Process).filter_by(id=machine.process_id)
    db.session.execute(its_agent.values(told_to_drain=wanted))
    audit.record(actor, "machine.drained" if wanted else "machine.undrained", machine.name, now)
    return machine, True


@transaction()
def revoke(actor: User, machine_id: int, now: datetime) -> tuple[Machine, bool]:
    """Also returns whether anything changed. Its runs are lost, as its reports are now refused."""
    machine = _locked(machine_id)
    if machine.revoked_at:
        return machine, False
    machine.revoked_at = now
    its_agents = sa.update(Process).filter_by(kind=ProcessKind.AGENT, host=machine.name)
    ids = set(db.session.scalars(its_agents.values(stopped=True).returning(Process.id)))
    reason = f"Its machine, {machine.name}, was revoked, so the outcome is unknown."
    recovery.declare_lost(lambda workers: workers & ids, now, reason)
    audit.record(actor, "machine.revoked", machine.name, now)
    return machine, True
