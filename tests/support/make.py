"""Things to test with, made through Rota's own actions."""

from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from portal.accounts import access, people, tokens
from portal.clock import utcnow
from portal.db import db
from portal.desk.queries import tickets
from portal.desk.staffing import rotas
from portal.executor.attempt import AttemptResult, AttemptState
from portal.fields import parse
from portal.scheduler.actions import editing
from portal.scheduler.jobs.body import KINDS, JobBody
from portal.scheduler.runs import planner
from portal.scheduler.runs.attempts import attempt_results, claims
from portal.scheduler.runs.models import Run, RunState
from portal.scheduler.runs.placement import Claimer
from portal.scheduler.workflow import engine

# A Monday, far enough ahead that nothing planned for it falls due while a test runs.
T0 = datetime(2035, 1, 1, tzinfo=UTC)


def at(seconds=0, **more):
    return T0 + timedelta(seconds=seconds, **more)


def person(name, *roles, teams=(), password=None, **more):
    email = f"{name}@example.com"
    given = people.NewPerson(email=email, roles=roles, teams=teams, trust=True, **more)
    return people.add("tests", given, utcnow(), password)


def token(user, **limits):
    return tokens.create("tests", user, tokens.NewToken(label="t", **limits), utcnow())


def job(user, now=T0, team=None, **body):
    body = {"name": "job"} | ({} if body.keys() & KINDS else {"command": "true"}) | body
    team = access.chosen_team(user, team)
    return editing.create(user, team, parse(JobBody, body), now, confirm=True)


def runs_of(job):
    db.session.expire_all()
    return db.session.scalars(
        sa.select(Run).filter_by(job_id=job.id).order_by(Run.due_at, Run.id)
    ).all()


def story(job):
    """Each run as (seconds from T0 at which it was due, state)."""
    return [((run.due_at - T0).total_seconds(), run.state) for run in runs_of(job)]


def claim_ready(now, worker="worker"):
    """What a worker with unlimited room would start at this moment."""
    works = []
    while True:
        while engine.act_on_next(now):
            pass
        ids = db.session.scalars(sa.select(Run.id).where(Run.ready_at <= now)).all()
        claimed = claims.claim(
            Claimer(worker, set(db.session.scalars(sa.select(Run.pool)))), ids, now
        )
        works += claimed.attempts
        if len(ids) == len(claimed.over_a_limit):
            return works


def tick(now, worker="worker"):
    while planner.Planner().plan_due(now):
        pass
    return claim_ready(now, worker)


def end(work, now, state=RunState.SUCCEEDED, exit_code=None, outputs=None):
    reason = None if state is RunState.SUCCEEDED else "It went wrong."
    result = AttemptResult(
        work.attempt_id, AttemptState(state), now, reason, exit_code, outputs=outputs or {}
    )
    attempt_results.record([result], now)
    db.session.expire_all()


def query(now=T0, **fields):
    given = {
        "name": "Customer",
        "email": "customer@example.com",
        "subject": "Help",
        "body": "Please",
    }
    return tickets.post(parse(tickets.WalkIn, given | fields), now)


def presence(user, value, now=T0):
    rotas.set_presence(user, rotas.NewPresence(presence=value), now)


def advisor(name, now=T0, **rota):
    """On duty from `now` or, given shifts, following them."""
    user = person(name, "advisor")
    if rota:
        rotas.save_rota(user, user, parse(rotas.RotaSettings, rota), now)
    else:
        presence(user, "on", now)
    return user
