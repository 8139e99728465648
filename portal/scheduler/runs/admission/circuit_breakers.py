"""While a host is down, runs that call it wait, apart from one probe at a time."""

from collections.abc import Iterable
from datetime import datetime

import sqlalchemy as sa

from portal.db import db, transaction
from portal.runtime import breakers
from portal.runtime.breakers import Circuit
from portal.scheduler.jobs.models import Version
from portal.scheduler.jobs.spec import JobSpec
from portal.scheduler.runs.admission.wait import Wait, readmit
from portal.scheduler.runs.models import RunRow, WaitsFor, runs
from portal.scheduler.runs.reasons import Reason, ReasonCode

# The test for null is there so that SQLite uses the partial index of waiting runs.
_WAITING = runs.c.waits_for.is_not(None) & (runs.c.waits_for == WaitsFor.CIRCUIT_BREAKER)
_VERSIONS_WAITING = (
    sa.select(runs.c.job_id, runs.c.version, runs.c.team_id, runs.c.pool).where(_WAITING).distinct()
).subquery()
HAS_WAITING_RUNS = sa.exists().where(_WAITING)
# Versions in one statement, to bound its parameters. The next call releases the rest.
BATCH = 500


def circuit_of(spec: JobSpec, team_id: int, pool: str) -> Circuit | None:
    """A job for certain machines has none, as one machine's failures say nothing of another's."""
    host = None if spec.machine or spec.on_every_machine else spec.payload.remote_host
    return None if host is None else Circuit(host, team_id, pool)


def check(run: RunRow, spec: JobSpec, now: datetime) -> Wait | None:
    """This must be the last check, since a run that passes it may have become the probe."""
    circuit = circuit_of(spec, run.team_id, run.pool)
    if circuit and (until := breakers.open_until(circuit, now)):
        text = f"Calls to {circuit.target} are held back while it is down."
        return Wait(WaitsFor.CIRCUIT_BREAKER, Reason(ReasonCode.CIRCUIT_OPEN, text), until)
    return None


def record(findings: Iterable[tuple[Circuit, bool]], now: datetime) -> None:
    """Each finding is a circuit, and whether a call found its host to be up."""
    # Sorted, so that every transaction locks the breakers in the same order.
    for circuit, is_up in sorted(findings, key=lambda finding: finding[0]):
        if is_up:
            breakers.record_success(circuit)
        else:
            breakers.record_failure(circuit, now)


def release_recovered(now: datetime) -> None:
    """Runs that wait for a host which has come back need not wait until their next probe."""
    waiting = _VERSIONS_WAITING.c
    its_version = (Version.job_id == waiting.job_id) & (Version.number == waiting.version)
    query = sa.select(Version, waiting.team_id, waiting.pool).join(_VERSIONS_WAITING, its_version)
    if not (found := db.session.execute(query).all()):
        return
    down = {Circuit(each.target, each.team_id, each.pool) for each in breakers.open_breakers()}
    recovered = [
        (version.job_id, version.number)
        for version, team_id, pool in found
        if circuit_of(version.spec, team_id, pool) not in down
    ]
    if recovered:
        with transaction():
            readmit(_WAITING & sa.tuple_(runs.c.job_id, runs.c.version).in_(recovered[:BATCH]), now)
