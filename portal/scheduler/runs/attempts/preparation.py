"""Gathers all that the executor needs for one attempt, so that it needs no database and no key."""

import hmac
import secrets
from datetime import date
from typing import NamedTuple

from portal.accounts.models import terms_of
from portal.db import settings
from portal.errors import Invalid
from portal.executor.backend import ClaimedAttempt
from portal.executor.payloads import ExecutablePayload
from portal.scheduler.jobs import team_values
from portal.scheduler.jobs.parameters import Values
from portal.scheduler.jobs.spec import JobSpec
from portal.scheduler.jobs.team_values import Global, Secret
from portal.scheduler.runs import inputs
from portal.scheduler.runs.admission.candidates import Candidate
from portal.scheduler.runs.backfills import is_in_a_backfill
from portal.scheduler.runs.models import correlation_of


class Admitted(NamedTuple):
    run: Candidate
    spec: JobSpec
    payload: ExecutablePayload
    callback_key: str | None
    business_date: date
    inputs: inputs.Inputs
    parameters: Values


def new_callback_key(payload: ExecutablePayload) -> str | None:
    return secrets.token_urlsafe(32) if payload.expects_callback else None


def progress_key(attempt_id: int) -> str:
    """This key is signed and not stored, as every command gets one and few use it."""
    # hmac.digest would release the GIL, and in a burst the launcher then waits to get it back.
    signature = hmac.new(settings().key().encode(), b"progress %d" % attempt_id, "sha256")
    return f"{attempt_id}.{signature.hexdigest()[:32]}"


def prepare(admitted: Admitted, attempt_id: int) -> ClaimedAttempt:
    run, spec, payload, callback_key, business_date, given, parameters = admitted
    try:
        secret_values = team_values.read_all(Secret, run.team_id, payload.secret_names)
        global_values = team_values.read_all(Global, run.team_id, payload.global_names)
        problem = None
    except Invalid as refusal:
        secret_values, global_values, problem = {}, {}, refusal.message
    callbacks, key = f"{settings().address()}/api/v1/callbacks", progress_key(attempt_id)
    attempt = ClaimedAttempt(
        attempt_id=attempt_id,
        number=run.attempts + 1,
        run_id=run.id,
        job_id=run.job_id,
        job_name=spec.name,
        team_id=run.team_id,
        pool=run.pool,
        correlation=correlation_of(run),
        due_at=run.due_at,
        business_date=business_date,
        item=run.item,
        inputs=inputs.values_of(given),
        parameters=parameters,
        ready_at=run.ready_at or run.due_at,
        first_started_at=run.started_at,
        timeout=run.timeout or spec.timeout,
        safe_to_repeat=spec.safe_to_repeat,
        grant=terms_of(run.account, run.folders) if run.granted else None,
        home=run.home,
        globals=global_values,
        one_off_env=run.env or {},
        secrets=secret_values,
        progress_url=f"{callbacks}/{key}",
        callback_url=callback_key and f"{callbacks}/{callback_key}",
        url_keys=(key, callback_key) if callback_key else (key,),
        is_backfill=is_in_a_backfill(run),
        problem=problem,
    )
    return payload.add_to(attempt)
