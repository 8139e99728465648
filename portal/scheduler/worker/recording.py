"""Stores what an executor reports. An item that cannot be stored holds up no other."""

import logging
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import NamedTuple

from portal.clock import utcnow
from portal.executor.artifacts import ArtifactChunk
from portal.executor.attempt import AttemptResult, AttemptState
from portal.executor.spool import Output
from portal.isolation import in_one_batch
from portal.runtime import timing
from portal.scheduler.runs.attempts import artifacts as stored_artifacts
from portal.scheduler.runs.attempts import attempt_results
from portal.scheduler.runs.attempts import output as stored_output

log = logging.getLogger(__name__)


class Timed(NamedTuple):
    """What the timing events of a claimed attempt need. It has none of the attempt's secrets."""

    run_id: int
    number: int
    team_id: int
    correlation: str
    ready_at: datetime
    operation: str


def store(
    output: Sequence[Output], artifacts: Sequence[ArtifactChunk], results: Sequence[AttemptResult]
) -> None:
    if artifacts:
        in_one_batch(artifacts, stored_artifacts.store, _set_aside)
    items: list[Output | AttemptResult] = [*output, *results]
    if items:
        in_one_batch(items, _store, _set_aside)


def _store(items: Sequence[Output | AttemptResult]) -> None:
    stored_output.store([item for item in items if isinstance(item, Output)])
    attempt_results.record([item for item in items if isinstance(item, AttemptResult)], utcnow())


def _set_aside(item: Output | ArtifactChunk | AttemptResult, cause: str) -> None:
    if isinstance(item, AttemptResult):
        attempt_results.quarantine(item, cause, utcnow())
    else:
        log.error("Output of attempt %s was not kept", item.attempt_id)


def record_timings(attempt: Timed, result: AttemptResult) -> None:
    if result.state is AttemptState.AWAITING_CALLBACK or result.started_at is None:
        return
    record = partial(
        timing.record,
        "runs",
        work_item=f"run {attempt.run_id}",
        team_id=attempt.team_id,
        correlation=attempt.correlation,
    )
    waited = max(0, (result.started_at - attempt.ready_at).total_seconds())
    ran = max(0, (result.at - result.started_at).total_seconds())
    record("start", waited, at=result.started_at.timestamp(), stage=f"attempt {attempt.number}")
    if result.state is AttemptState.SUCCEEDED:
        record(attempt.operation, ran, stage=result.state)
        return
    record(attempt.operation, ran, stage=result.state, level="error", error=result.reason)
    log.info(
        "Run %s, attempt %s: %s",
        attempt.run_id,
        attempt.number,
        result.state,
        extra={"correlation_id": attempt.correlation},
    )
