"""A made-up week behind the demo, so that its charts and predictions have something to show."""

import secrets
from collections.abc import Sequence
from datetime import datetime, timedelta
from random import Random

from portal.accounts.models import User
from portal.db import db
from portal.desk.dispatch.availability import to_datetime
from portal.desk.dispatch.playback import SimulatedAdvisor
from portal.desk.dispatch.rule import QueuedQuery
from portal.desk.models import Assignment, AssignmentState, Query, QueryState
from portal.desk.planning import simulation
from portal.scheduler.jobs.models import Job
from portal.scheduler.runs import business_dates
from portal.scheduler.runs.models import Attempt, Run, RunState, Trigger

SAMPLE = "This is sample data, and did not happen."
HOURS = 7 * 24
TARGETS = {"first_reply_hours": 0.4, "resolution_hours": 4}
QUERIES = [
    (
        "A charge that I do not recognise",
        "Billing",
        "There is a charge of 12.50 on the 3rd. What is it for?",
    ),
    ("I cannot sign in", "Accounts", "Since yesterday it says that my password is wrong."),
    ("How do I change my address?", None, "I move next week. Is there a form?"),
    ("A refund for last month", "Billing", "I paid twice by mistake. Can I have one back?"),
]


def add_runs(jobs: Sequence[Job], now: datetime) -> None:
    """These are rows of past history, inserted directly, so nothing follows from them."""
    chance, runs = Random(1), []
    for number, job in enumerate(jobs):
        for hours in range(HOURS, 0, -1):
            due = now - timedelta(hours=hours, minutes=-7 * number)
            started = due + timedelta(seconds=chance.uniform(0.005, 0.05))
            failed = chance.random() < 0.02 * (number + 1)
            run = Run(job_id=job.id, team_id=job.team_id, pool=job.current.spec.pool, version=1)
            run.trigger, run.due_at, run.slot, run.started_at = Trigger.SCHEDULE, due, due, started
            run.business_date = business_dates.of_slot(job.spec, due).day
            run.finished_at = started + timedelta(seconds=chance.uniform(1, 2) * (number + 2))
            run.run_seconds = (run.finished_at - started).total_seconds()
            run.state = RunState.FAILED if failed else RunState.SUCCEEDED
            run.exit_code = int(failed)
            run.reason, run.attempts = SAMPLE, 1
            runs.append(run)
    db.session.add_all(runs)
    db.session.flush()
    copied = ("reason", "started_at", "finished_at", "exit_code")
    for run in runs:
        attempt = Attempt(run_id=run.id, number=1, worker="sample", shown_state=run.state)
        for name in copied:
            setattr(attempt, name, getattr(run, name))
        db.session.add(attempt)


def add_queries(advisors: Sequence[User], now: datetime) -> None:
    """The desk's own dispatch rule serves the arrivals, so that the waits are those of a real line."""
    chance, by_id = Random(1), {user.id: user for user in advisors}
    hours = (now - timedelta(hours=hours) for hours in range(HOURS, 2, -1))
    arrivals = sorted(
        hour.timestamp() + chance.uniform(0, 3600)
        for hour in hours
        if 8 <= hour.hour < 18
        for _ in range(chance.randint(4, 10))
    )
    lengths = [chance.uniform(4, 18) * 60 for _ in arrivals]
    line = (QueuedQuery(number, at) for number, at in enumerate(arrivals))
    people = [SimulatedAdvisor(key) for key in by_id]
    for ticket, key, start in simulation.offers(line, people, lambda each, _: lengths[each.number]):
        posted, started, ended = map(
            to_datetime, (ticket.since, start, start + lengths[ticket.number])
        )
        query = Query(name="Sample customer", subject=chance.choice(QUERIES)[0], body=SAMPLE)
        query.key, query.state = secrets.token_urlsafe(24), QueryState.RESOLVED
        query.posted_at, query.first_started_at, query.since = posted, started, ended
        query.promised_from, query.promised_to = posted, posted + timedelta(minutes=9)
        query.rating = chance.choice([None, 3, 4, 5, 5])
        held = Assignment(query=query, advisor=by_id[key], due_at=ended)
        held.offered_at, held.started_at, held.ended_at = started, started, ended
        held.state, held.rating = AssignmentState.RESOLVED, query.rating
        query.advisor_id, query.first_replied_at = key, ended
        query.clock_seconds = query.first_reply_seconds = (ended - posted).total_seconds()
        query.first_reply_target, query.resolution_target = (h * 3600 for h in TARGETS.values())
        db.session.add(held)
