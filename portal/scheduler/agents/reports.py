"""Takes output, artifacts and results from an agent, for the attempts that it holds and no others."""

from dataclasses import replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from portal.agent.protocol import Report
from portal.db import db, list_parameter
from portal.errors import Invalid
from portal.executor import artifacts, outputs, spool
from portal.executor.artifacts import ArtifactChunk
from portal.executor.attempt import LONGEST_NAME, LONGEST_REASON, AttemptResult, AttemptState
from portal.executor.spool import Output
from portal.scheduler.agents.callers import Caller
from portal.scheduler.runs.models import ATTEMPT_MOVES, Attempt, attempts, correlation_of, runs
from portal.scheduler.worker import recording
from portal.scheduler.worker.recording import Timed

_LARGEST_ID = 2**63 - 1
_MOST_ARTIFACT_BYTES = 10 * artifacts.MAX_BYTES  # masking a short secret makes a file longer
_OWN = (
    sa.select(
        *runs.c["id", "team_id", "correlation"],
        attempts.c.id.label("attempt_id"),
        *attempts.c["number", "started_at", "callback"],
        Attempt.state.label("state"),
    )
    .join_from(attempts, runs)
    .where(attempts.c.id.in_(list_parameter("ids")))
    .where(attempts.c.worker == sa.bindparam("process"))
)


def take(caller: Caller, report: Report, now: datetime) -> None:
    """Stores what is for the agent's own open attempts.

    The rest may be a repeat, and is ignored.
    """
    results = [each.result for each in report.outcomes]
    items: list[Output | ArtifactChunk | AttemptResult] = [
        *report.output,
        *report.artifacts,
        *results,
    ]
    ids = {each.attempt_id for each in items}
    _check(report, ids)
    found = db.session.execute(_OWN, {"ids": list(ids), "process": caller.process_id})
    # A call's callback can end its attempt before the agent has sent the call's own answer.
    held = {
        row.attempt_id: row
        for row in found
        if row.state in (AttemptState.RUNNING, AttemptState.LOST) or row.callback
    }
    outcomes = [
        replace(each, result=_within_its_attempt(each.result, held[each.result.attempt_id], now))
        for each in report.outcomes
        if each.result.attempt_id in held
    ]
    recording.store(
        [each for each in report.output if each.attempt_id in held],
        [each for each in report.artifacts if each.attempt_id in held],
        [each.result for each in outcomes],
    )
    for each in outcomes:
        row = held[each.result.attempt_id]
        timed = Timed(
            row.id, row.number, row.team_id, correlation_of(row), each.ready_at, each.operation
        )
        recording.record_timings(timed, each.result)


def _within_its_attempt(result: AttemptResult, attempt: Any, now: datetime) -> AttemptResult:
    """Keeps the result's times between the claim and now, as the agent's clock may have changed."""
    if result.state is AttemptState.AWAITING_CALLBACK and not attempt.callback:
        raise Invalid(f"Attempt {result.attempt_id} has no callback to wait for.")
    at = min(max(result.at, attempt.started_at), now)
    started_at = result.started_at and min(max(result.started_at, attempt.started_at), at)
    return replace(result, at=at, started_at=started_at)


def _check(report: Report, ids: set[int]) -> None:
    """An executor keeps to these limits itself. But an agent's machine is trusted less than a worker's."""
    is_sound = (
        len(ids) <= 10_000
        and all(0 < each <= _LARGEST_ID for each in ids)
        and all(
            0 <= each.start < _LARGEST_ID // 2 and len(each.data) <= spool.CHUNK
            for each in report.output
        )
        and all(
            1 <= each.number <= artifacts.MAX_FILES
            and 0 <= each.start <= _MOST_ARTIFACT_BYTES
            and each.start % artifacts.CHUNK == 0
            and len(each.data) <= artifacts.CHUNK
            for each in report.artifacts
        )
        and all(_is_sound(each.result) and each.ready_at.tzinfo for each in report.outcomes)
    )
    if not is_sound:
        raise Invalid("The report is outside the limits on output, artifacts and results.")


def _is_sound(result: AttemptResult) -> bool:
    moments = (result.at, result.started_at, result.callback_due_at)
    texts = [*result.outputs, *result.outputs.values()]
    return (
        result.state in ATTEMPT_MOVES[AttemptState.RUNNING]
        and all(each.tzinfo for each in moments if each)
        and len(result.reason or "") <= LONGEST_REASON
        and 0 <= (result.exit_code or 0) <= 255
        and len(result.outputs) <= outputs.MAX_OUTPUTS
        and all(map(outputs.NAME.fullmatch, result.outputs))
        and sum(map(len, texts)) <= outputs.MAX_BYTES
        and len(result.artifacts) <= artifacts.MAX_FILES
        and all(
            each.name.isprintable() and len(each.name) <= LONGEST_NAME for each in result.artifacts
        )
        and not any("\0" in text for text in (result.reason or "", *texts))
    )
