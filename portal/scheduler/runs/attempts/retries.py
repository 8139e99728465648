"""Decides whether an attempt that failed is retried, and after how long. This is a pure rule."""

from portal.executor.attempt import AttemptState
from portal.scheduler.jobs.spec import JobSpec

MAX_BACKOFF = 3600
# Lost attempts get this many retries beyond the job's own. There is a limit so that a payload
# which takes its machine down does not take every machine down in turn.
MAX_REPEATS = 3

MAY_BE_RETRIED = {AttemptState.FAILED, AttemptState.TIMED_OUT, AttemptState.LOST}


def delay_before_retry(spec: JobSpec, state: AttemptState, number: int) -> float | None:
    """Returns the seconds to wait after attempt `number` ended so, or None for no retry."""
    if spec.is_placeholder:
        return None  # nothing here could run it
    if state is AttemptState.LOST:
        return 0 if spec.safe_to_repeat and number <= spec.retries + MAX_REPEATS else None
    is_retried = state is AttemptState.FAILED or (
        state is AttemptState.TIMED_OUT and spec.retry_timeouts
    )
    if not is_retried or number > spec.retries:
        return None
    backoff: float = spec.retry_delay * 2 ** (number - 1)
    return min(backoff, max(MAX_BACKOFF, spec.retry_delay))
