"""Describes an internal step that failed, and tries it again."""

from datetime import datetime

from pydantic import TypeAdapter

from portal.accounts.models import User
from portal.alerts import notifications
from portal.alerts.models import Incident, Rule
from portal.db import db, get, transaction
from portal.errors import Conflict
from portal.executor.attempt import AttemptResult
from portal.isolation import isolated
from portal.scheduler.actions import lifecycle
from portal.scheduler.jobs.models import Job
from portal.scheduler.runs import signals
from portal.scheduler.runs.attempts import attempt_results
from portal.scheduler.runs.failed_steps import FailedStep, Step
from portal.scheduler.runs.notices import notify_triage

# Each follows "Rota failed to".
WORDS = {
    Step.RECORD_OUTCOME: "record how a run ended",
    Step.ACT_ON_SIGNAL: "look at the jobs that wait for a result or a global",
    Step.END_PAUSE: "end a pause at its time",
    Step.FOLLOW_CALENDAR: "follow a change to a calendar",
    Step.TRIAGE: "decide what follows from a run that went wrong",
    Step.NOTIFY: "write an alert",
}


@transaction()
def replay(actor: User, failed: FailedStep, now: datetime) -> None:
    causes: list[str] = []
    with isolated(causes.append):
        _try_again(actor, failed, now)
    if causes:
        raise Conflict(f"It failed again. {causes[0]}")
    db.session.delete(failed)


def _try_again(actor: User, failed: FailedStep, now: datetime) -> None:
    args = failed.args
    match failed.step:
        case Step.RECORD_OUTCOME:
            attempt_results.record([TypeAdapter(AttemptResult).validate_python(args)], now)
        case Step.ACT_ON_SIGNAL:
            signals.send(TypeAdapter(signals.Signal).validate_python(args["signal"]))
        case Step.END_PAUSE:
            lifecycle.resume(actor, get(Job, failed.job_id, "job"), now)
        case Step.FOLLOW_CALENDAR:
            lifecycle.follow_calendar(get(Job, failed.job_id, "job"), args["calendar"], now)
        case Step.TRIAGE:
            notify_triage([args["run_id"]])
        case Step.NOTIFY:
            news = [
                notifications.Notification(get(Incident, key, "alert any more"), over)
                for key, over in args["news"]
            ]
            notifications.send_to_rule(get(Rule, args["rule_id"], "rule any more"), news, now)
