"""Decides whether an attempt that failed is retried, and after how long."""

from typing import Any

from portal.db import db
from portal.executor.messages import AttemptResult
from portal.scheduler.jobs.models import JobState, Version
from portal.scheduler.runs.models import FAILURES, RunState

MAX_BACKOFF = 3600


# A payload that takes its machine down must not take every machine down in turn.
MAX_REPEATS = 3


def delay_before_retry(run: Any, outcome: AttemptResult) -> float | None:
    unwanted = run.stop_reason or run.job_state is JobState.DELETED
    if outcome.state not in FAILURES or unwanted or run.state is RunState.LOST:
        return None
    spec = db.session.get_one(Version, (run.job_id, run.version)).spec
    if outcome.state is RunState.LOST:
        return 0 if spec.safe_to_repeat and run.number <= spec.retries + MAX_REPEATS else None
    if run.number > spec.retries or (
        outcome.state is RunState.TIMED_OUT and not spec.retry_timeouts
    ):
        return None
    backoff: float = spec.retry_delay * 2 ** (run.number - 1)
    return min(backoff, max(MAX_BACKOFF, spec.retry_delay))
