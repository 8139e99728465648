"""Puts a deadline's prediction and outcome into words."""

from datetime import datetime, timedelta

from portal.scheduler.workflow.deadlines.outlooks import Cause
from portal.timetable import words

INTERNAL_ERROR = "The prediction met an internal error, which Rota's log describes."

_CAUSES = {
    Cause.NO_HISTORY: "There is too little history to say how long {} takes.",
    Cause.STARTED_FROM_OUTSIDE: "No schedule starts {}, so Rota cannot tell when it will run.",
    Cause.PLACEHOLDER: "{} runs elsewhere, so Rota cannot tell when it will end.",
    Cause.GLOBAL: "{} waits for a global, and Rota cannot tell when that will be set.",
    Cause.RESOURCE: "{} waits for a resource, and Rota cannot tell when that will be free.",
    Cause.REPAIR: "{} failed, and runs again if its repair job succeeds.",
    Cause.ONLY_ON_FAILURE: "{} runs only if another job does not end as it usually does.",
    Cause.FAILED: "{} failed.",
    Cause.TIMED_OUT: "{} timed out.",
    Cause.LOST: "{} was lost.",
    Cause.CANCELLED: "{} was cancelled.",
    Cause.ITEM_FAILED: "An item of {} did not succeed.",
    Cause.NOT_RUN: "{} did not run at its turn, and nothing will start it again in time.",
    Cause.NO_SLOT: "{} is not due to run before the deadline.",
    Cause.CONDITION: "The condition of {} can no longer hold.",
    Cause.NO_UNITS: "{} waits for units that a lost run holds, or that the team does not have.",
    Cause.HELD: "{} is on hold.",
    Cause.ICED: "{} is skipped, on ice or with its box, and a skip does not meet its own deadline.",
    Cause.PAUSED: "{} is paused.",
    Cause.DELETED: "{} is deleted.",
    Cause.APPROVAL: "{} waits for approval.",
    Cause.RESTORED: "{} cannot start until an admin releases scheduling after the restore.",
}


def of_cause(cause: Cause, name: str) -> str:
    return _CAUSES[cause].format(name)


def of_another_team(name: str | None, is_blocked: bool) -> str:
    job = name or "another team's job"
    if is_blocked:
        return f"It waits for {job}, which cannot finish without a person."
    return f"Rota cannot tell when {job} will finish."


def overrun(name: str) -> str:
    return f"{name} is taking longer than usual."


def of_outcome(at: datetime, succeeded_at: datetime | None) -> str:
    if succeeded_at is None:
        return "It had not succeeded by then."
    return f"It succeeded {margin(at, succeeded_at)}."


def margin(deadline: datetime, finish: datetime) -> str:
    gap = abs(deadline - finish)
    unit = 60 if gap > timedelta(minutes=5) else 1
    length = words.duration(max(1, round(gap.total_seconds() / unit)) * unit)
    return f"{length} {'late' if finish > deadline else 'early'}"
