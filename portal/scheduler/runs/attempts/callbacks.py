"""Reports that come back over HTTP: a payload's progress, and an asynchronous call's outcome."""

import hmac
import re
from datetime import datetime
from typing import Annotated, Any, Literal

import sqlalchemy as sa
from pydantic import ConfigDict, Field

from portal.db import db, transaction
from portal.errors import Conflict, Forbidden, Invalid, NotFound
from portal.executor import outputs
from portal.executor.attempt import AttemptResult, AttemptState
from portal.executor.masking import Masker
from portal.executor.outputs import Outputs
from portal.executor.payloads.http import HttpPayload
from portal.fields import AnyCase, Input, Line
from portal.runtime.encryption import digest
from portal.scheduler.jobs import team_values
from portal.scheduler.jobs.team_values import Secret
from portal.scheduler.runs import completion
from portal.scheduler.runs.attempts import attempt_results
from portal.scheduler.runs.attempts.preparation import progress_key
from portal.scheduler.runs.models import (
    ATTEMPT_MOVES,
    Attempt,
    Run,
    RunState,
    lock_jobs_of,
    spec_of,
)
from portal.scheduler.runs.reasons import Reason, ReasonCode
from portal.scheduler.runs.transitions import Transitions


class Report(Input):
    # A job's outputs may stand beside `state`. Any other field is refused once the job is known.
    model_config = ConfigDict(extra="allow")

    state: Annotated[Literal["running", "succeeded", "failed"], AnyCase] = "running"
    progress: float | None = Field(None, ge=0, le=100, description="Per cent.")
    message: Annotated[Line, Field(max_length=1000)] = ""
    outputs: dict[str, Any] | None = Field(
        None, description="With the outcome. Only the fields that the job names are kept."
    )


def attempt_for(key: str) -> Attempt:
    """The key is either a signed progress key, or an asynchronous call's callback key."""
    signed = re.fullmatch(r"([0-9]{1,18})\.[0-9a-f]{32}", key)
    if signed and hmac.compare_digest(key, progress_key(int(signed[1]))):
        attempt = db.session.get(Attempt, int(signed[1]))
    else:
        attempt = db.session.scalar(sa.select(Attempt).filter_by(callback=digest(key)))
    if attempt is None:
        raise NotFound("There is no such callback.")
    return attempt


def report(key: str, given: Report, now: datetime) -> Run:
    attempt, state = attempt_for(key), AttemptState(given.state)
    run = db.session.get_one(Run, attempt.run_id)
    if state is not AttemptState.RUNNING and not attempt.callback:
        raise Forbidden("A command reports only its progress. Its exit code is its outcome.")
    found, message = _outputs(run, key, given), _masked(run, key, given.message)
    if found.problems and state is AttemptState.SUCCEEDED:
        state, message = AttemptState.FAILED, " ".join(found.problems)[:1000]
    return _record(key, state, message, given.progress, found.values, now)


def _outputs(run: Run, key: str, given: Report) -> Outputs:
    is_outcome, extra = given.state != "running", given.model_extra or {}
    if given.outputs and not is_outcome:
        raise Invalid("Outputs come with a call's outcome, and not with progress.", "outputs")
    paths = {}
    if is_outcome:
        payload = spec_of(run).payload
        paths = payload.http.output_paths if isinstance(payload, HttpPayload) else {}
    if not paths:
        for name in extra:
            raise Invalid(f"{name[:100]}: There is no such field.", name[:100])
        return Outputs({}, [])
    try:
        masker = masker_for(run, key)
    except Conflict as refusal:
        return Outputs({}, [f"Its outputs are not kept. {refusal.message}"])
    document = {name: value for name, value in given if name in given.model_fields_set}
    return outputs.from_json(document | extra | (given.outputs or {}), paths, masker, "callback")


@transaction()
def _record(
    key: str,
    state: AttemptState,
    message: str,
    progress: float | None,
    values: dict[str, str],
    now: datetime,
) -> Run:
    attempt = attempt_for(key)
    lock_jobs_of([attempt.run_id])
    db.session.expire_all()
    run = db.session.get_one(Run, attempt.run_id)
    reason = message or f"The other side reported that it {state}."
    completes_the_run = state is AttemptState.SUCCEEDED and run.is_open
    if completes_the_run:
        # The work is done, whichever attempt's request the other side acted on.
        attempt = run.attempt_rows[-1]
    can_change = attempt.state in ATTEMPT_MOVES
    if can_change and state is AttemptState.RUNNING:
        per_cent = "" if progress is None else f"{progress:g}% "
        attempt.progress = f"{per_cent}{message}".strip()
    elif can_change:
        attempt_results.record([AttemptResult(attempt.id, state, now, reason, outputs=values)], now)
    elif completes_the_run:  # it was waiting to retry
        transitions = Transitions(now)
        why = Reason(ReasonCode.ATTEMPT_RESULT, reason)
        transitions.move(run, RunState.SUCCEEDED, why, outputs=values)
        completion.apply(transitions)
    elif RunState(state) not in (attempt.shown_state, run.state):  # or it is a repeated report
        raise Conflict(f"This attempt is over: {attempt.state.replace('_', ' ')}.")
    db.session.refresh(run)
    return run


def _masked(run: Run, key: str, message: str) -> str:
    try:
        return message and masker_for(run, key).text(message)
    except Conflict as refusal:
        return f"Its message is not shown. {refusal.message}"


def masker_for(run: Run, key: str) -> Masker:
    """Returns a masker for text that the run's payload sends, with the secrets that it was given."""
    names = spec_of(run).payload.secret_names
    started_at = attempt_for(key).started_at
    secrets = team_values.named(Secret, run.team_id, names)
    values = [secret.read() for secret in secrets if secret.set_at <= started_at]
    if len(values) < len(names):
        raise Conflict("A secret of this run has been changed or deleted, so it cannot be masked.")
    return Masker(values, [key])
