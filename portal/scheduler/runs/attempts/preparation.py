"""All that a worker needs for one attempt, so that it can go on without the database."""

import hmac
import secrets as randomness
import uuid
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from portal.db import settings
from portal.errors import Invalid
from portal.runtime.breakers import Circuit
from portal.scheduler.jobs import secrets, variables
from portal.scheduler.jobs.spec import JobSpec
from portal.scheduler.runs.admission import checks
from portal.scheduler.runs.models import correlation_of, is_in_a_backfill


@dataclass
class ClaimedAttempt:
    run_id: int
    job_id: uuid.UUID
    number: int
    team_id: int
    pool: str
    due_at: datetime
    ready_at: datetime
    spec: JobSpec
    env: dict[str, str]
    timeout: float | None
    granted: bool
    account: str | None
    circuit: Circuit | None
    is_backfill: bool
    correlation: str
    attempt_id: int = 0
    secrets: dict[str, str] = field(default_factory=dict, repr=False)
    callback: str | None = field(default=None, repr=False)
    problem: str | None = None  # why it cannot start

    @property
    def callback_url(self) -> str:
        return f"{settings().address()}/api/v1/callbacks/{self.callback}"

    @property
    def progress_url(self) -> str:
        return f"{settings().address()}/api/v1/callbacks/{progress_key(self.attempt_id)}"


def progress_key(attempt_id: int) -> str:
    """Signed and not stored, as every command gets one and few use it."""
    # Not hmac.digest, which lets go of the GIL, and a burst then waits to get it back.
    signature = hmac.new(settings().key().encode(), b"progress %d" % attempt_id, "sha256")
    return f"{attempt_id}.{signature.hexdigest()[:32]}"


def prepare(run: Any, spec: JobSpec) -> ClaimedAttempt:
    work = ClaimedAttempt(
        run_id=run.id,
        job_id=run.job_id,
        number=run.attempts + 1,
        team_id=run.team_id,
        pool=run.pool,
        due_at=run.due_at,
        ready_at=run.ready_at,
        spec=spec,
        env={},
        timeout=run.timeout or spec.timeout,
        granted=run.granted,
        account=run.account,
        circuit=checks.circuit_of(run, spec),
        is_backfill=is_in_a_backfill(run),
        correlation=correlation_of(run),
    )
    if spec.http and spec.http.asynchronous:
        work.callback = randomness.token_urlsafe(32)
    try:
        work.secrets = secrets.reveal(run.team_id, spec.secret_names)
        work.env = variables.values(run.team_id, spec.globals) | spec.env | (run.env or {})
    except Invalid as refusal:
        work.problem = refusal.message
    return work
