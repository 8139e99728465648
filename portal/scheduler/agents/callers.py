"""Which agent is calling, and the row among the processes that the portal keeps for it."""

import re
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from importlib.metadata import version

import sqlalchemy as sa

from portal.agent.protocol import PROTOCOL, ErrorCode, Start
from portal.clock import utcnow
from portal.db import db, table, transaction
from portal.errors import Conflict, Forbidden, Invalid, Unauthorized
from portal.executor.abilities import Abilities
from portal.machines.models import Machine
from portal.runtime.database_clock import database_now
from portal.runtime.encryption import digest
from portal.runtime.heartbeats import BEAT, Process, ProcessKind, delete_old_processes
from portal.scheduler.runs.models import attempts, runs

_machines, _processes = table(Machine), table(Process)
# All that an idle agent's poll needs, in one statement.
_CALLER = (
    sa.select(
        *_machines.c["id", "name", "pool", "drained", "revoked_at", "process_id", "refusal"],
        *_processes.c["seen_at", "stopped"],
        sa.exists()
        .where(attempts.c.worker == _machines.c.process_id, attempts.c.finished_at.is_(None))
        .label("has_attempts"),
        sa.select(sa.func.min(runs.c.ready_at))
        .where(runs.c.machine == _machines.c.name, runs.c.ready_at.is_not(None))
        .label("next_own_run_at"),
    )
    .outerjoin_from(_machines, _processes, _processes.c.id == _machines.c.process_id)
    .where(_machines.c.digest == sa.bindparam("digest"))
)


@dataclass(frozen=True)
class Caller:
    machine_id: int
    name: str
    pool: str
    process_id: str  # each start of an agent has its own, so none can give back another's attempts
    is_newest: bool  # no other agent has started on the machine since
    is_drained: bool
    may_claim: bool  # not after its exit either, as a poll that was held up can arrive then
    refusal: str | None
    seen_at: datetime | None  # None if its process has no row
    may_have_attempts: bool
    next_own_run_at: datetime | None  # of the runs that are for this machine alone


def identify(credential: str, instance: str) -> Caller:
    """This reads SQL for every call, so a revocation counts at once in every web process."""
    row = db.session.connection().execute(_CALLER, {"digest": digest(credential)}).first()
    if row is None:
        raise Unauthorized(
            "The portal does not know this machine. Check --url, or add it with a new --token.",
            ErrorCode.CREDENTIAL,
        )
    if row.revoked_at:
        raise Forbidden(
            f"The machine {row.name} has been revoked. To add it again, give a new --token.",
            ErrorCode.REVOKED,
        )
    if not re.fullmatch(r"[0-9a-f]{12}", instance):
        raise Invalid("The request does not say which start of the agent it is from.")
    process_id = f"{row.name}-{row.id}-{instance}"
    is_newest, seen_at = process_id == row.process_id, row.seen_at
    if not is_newest:
        seen_at = db.session.scalar(sa.select(Process.seen_at).filter_by(id=process_id))
    return Caller(
        machine_id=row.id,
        name=row.name,
        pool=row.pool,
        process_id=process_id,
        is_newest=is_newest,
        is_drained=row.drained,
        may_claim=is_newest and not (row.drained or row.stopped),
        refusal=row.refusal,
        seen_at=seen_at,
        may_have_attempts=bool(row.has_attempts) or not is_newest,
        next_own_run_at=row.next_own_run_at,
    )


def check_protocol(protocol: str, release: str, caller: Caller | None = None) -> None:
    """The reason is kept for the Machines page, as nobody may be reading the agent's log."""
    if protocol == str(PROTOCOL):
        return
    reason = (
        f"The agent is Rota {release}, with protocol {protocol}. The portal is Rota "
        f"{version('rota')}, and serves only protocol {PROTOCOL}. Install that release on the machine."
    )
    if caller and caller.refusal != reason:
        with transaction():
            db.session.get_one(Machine, caller.machine_id).refusal = reason
    if caller and caller.may_have_attempts:
        _keep_lease(caller)
    raise Conflict(reason, ErrorCode.PROTOCOL)


def _keep_lease(caller: Caller) -> None:
    """A refused agent's commands go on. If they were lost, those that are safe to repeat would run twice."""
    if caller.seen_at and utcnow() - caller.seen_at > timedelta(seconds=BEAT):
        with transaction():
            its = sa.update(Process).filter_by(id=caller.process_id)
            db.session.execute(its.values(seen_at=database_now(), draining=True))


@transaction()
def start(caller: Caller, request: Start, release: str) -> None:
    """The newest agent is the one that gets the machine's runs. An older one ends what it has."""
    machine = db.session.get_one(Machine, caller.machine_id, with_for_update=True)
    if db.session.get(Process, caller.process_id):
        return  # the request has come twice
    delete_old_processes()
    db.session.execute(sa.update(Process).filter_by(id=machine.process_id).values(replaced=True))
    machine.process_id, machine.refusal = caller.process_id, None
    db.session.add(
        Process(
            id=caller.process_id,
            kind=ProcessKind.AGENT,
            host=machine.name,
            pid=request.pid,
            version=release,
            pools=[machine.pool],
            capacity=request.capacity,
            told_to_drain=machine.drained,
            abilities=asdict(request.abilities),
            skew=0,
            seen_at=database_now(),
        )
    )


@transaction()
def set_abilities(caller: Caller, abilities: Abilities) -> None:
    its = sa.update(Process).filter_by(id=caller.process_id)
    db.session.execute(its.values(abilities=asdict(abilities)))


@transaction()
def accept_again(caller: Caller) -> None:
    """Clears the refusal of an agent by a newer portal, whose upgrade has since been undone."""
    db.session.get_one(Machine, caller.machine_id).refusal = None


@transaction()
def stop(caller: Caller) -> None:
    its = sa.update(Process).filter_by(id=caller.process_id)
    db.session.execute(its.values(stopped=True, seen_at=database_now()))
