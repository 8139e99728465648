"""Many rows at once, as copies of rows that Rota's own actions made."""

import uuid
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from portal.accounts import people
from portal.accounts.audit import Entry
from portal.clock import utcnow
from portal.db import db, on_sqlite, table, transaction
from portal.desk.models import Assignment, Message, Query
from portal.scheduler.jobs.models import Job, Period, Version
from portal.scheduler.runs.models import Attempt, Run, RunEvent
from tests.support import make


def rows_of(model, *where):
    return [dict(row) for row in db.session.execute(table(model).select().where(*where)).mappings()]


@transaction()
def jobs(count, **body):
    """Each is a job of its own, with its own schedule."""
    name = uuid.uuid4().hex[:8]
    first = make.job(people.by_email("admin@example.com"), utcnow(), name=name, **body)
    db.session.flush()
    ids = [uuid.uuid4() for _ in range(count - 1)]
    [job] = rows_of(Job, Job.id == first.id)
    assert count == 1 or job["next_slot_at"] or "schedule" not in body, (
        "due so soon that it is planned already"
    )
    copies = {Job: [job | {"id": i, "name": f"j{i.hex}", "name_key": f"j{i.hex}"} for i in ids]}
    for model in (Version, Period):
        found = rows_of(model, model.job_id == first.id)
        own = [{k: v for k, v in row.items() if k != "id"} for row in found]
        copies[model] = [row | {"job_id": each} for each in ids for row in own]
    for row in copies[Version]:  # so that no two bodies are alike, as Rota remembers parsed ones
        row["body"] = row["body"] | {"name": f"j{row['job_id'].hex}"}
    for model, rows in copies.items():
        if rows:
            db.session.execute(table(model).insert(), rows)
    return first.id


def once_at(due):
    return {"at": datetime.fromtimestamp(due, UTC)}


@transaction()
def runs(each, days=90):
    """Adds this many runs to every job, spread evenly over the last `days`.

    The jobs take turns, so every hour has its share. A run takes from 10 ms to 17 minutes, starts
    up to 10 s late, and fails one time in twenty.
    """
    if on_sqlite():  # for this loader's connection alone, or the indexes' pages spill over and over
        db.session.execute(sa.text("PRAGMA cache_size = -6000000"))
    job, run = table(Job).c, table(Run).c
    place = sa.func.row_number(type_=sa.BigInteger).over(order_by=job.id).label("place")
    placed = sa.select(job.id, job.team_id, place).subquery()
    count, gap = db.session.scalar(sa.select(sa.func.count(job.id))), days * 86400 / each
    first = utcnow().timestamp() - days * 86400 - 1100  # so that the last has ended

    def time(seconds):
        if on_sqlite():
            return sa.func.strftime("%Y-%m-%d %H:%M:%f000", seconds, "unixepoch")
        return sa.func.timezone("UTC", sa.func.to_timestamp(seconds))

    def scattered(number, prime):
        """From 0 to 1, and mostly small."""
        share = sa.cast((placed.c.place * 7919 + number * 104_729) % prime, sa.Float) / prime
        return share * share * share

    for number in range(each):
        due = first + number * gap + sa.cast(placed.c.place, sa.Float) * (gap / count)
        started, took = due + 10 * scattered(number, 997), 0.01 + 1000 * scattered(number, 1009)
        values = {"job_id": placed.c.id, "team_id": placed.c.team_id, "run_seconds": took}
        values |= {"due_at": time(due), "slot": time(due), "started_at": time(started)}
        values["finished_at"] = time(started + took)
        values["state"] = sa.case(
            ((placed.c.place + number) % 20 == 0, "failed"), else_="succeeded"
        )
        given = {"version": 1, "trigger": "schedule", "attempts": 1, "pool": "default", "slots": 1}
        values |= {name: sa.literal(value, run[name].type) for name, value in given.items()}
        copied = sa.select(*values.values()).order_by(placed.c.place)
        db.session.execute(table(Run).insert().from_select(list(values), copied))


@transaction()
def queries(count, state):
    first = make.query(utcnow(), email=None)
    db.session.flush()
    [row] = rows_of(Query, Query.number == first.number)
    del row["number"]
    ago = timedelta(seconds=0 if state == "waiting" else 30)
    # In parts, as PostgreSQL ends a transaction that is silent for long.
    for start in range(0, count, 10_000):
        rows = [
            row
            | {"key": uuid.uuid4().hex, "state": state, "posted_at": utcnow() - (count - n) * ago}
            for n in range(start, min(count, start + 10_000))
        ]
        db.session.execute(table(Query).insert(), rows)


@transaction()
def histories():
    """An attempt and an event for each run; an assignment, an answer and an audit entry for each query."""
    run, query, admin = table(Run).c, table(Query).c, people.by_email("admin@example.com")

    def copy(model, key, source, **values):
        columns = table(model).c
        chosen = (
            value if isinstance(value, sa.Column) else sa.literal(value, columns[name].type)
            for name, value in values.items()
        )
        done = db.session.scalar(sa.select(sa.func.max(columns[key]))) or 0
        rows = sa.select(source, *chosen).where(source > done).order_by(source)
        db.session.execute(table(model).insert().from_select([key, *values], rows))

    times = {"started_at": run.started_at, "finished_at": run.finished_at}
    copy(Attempt, "run_id", run.id, number=1, worker="w", shown_state=run.state, **times)
    copy(RunEvent, "run_id", run.id, at=run.finished_at, state=run.state)
    times = dict.fromkeys(("offered_at", "started_at", "due_at", "ended_at"), query.posted_at)
    copy(Assignment, "query_number", query.number, advisor_id=admin.id, state="resolved", **times)
    copy(Message, "query_number", query.number, voice="answer", text="Done", at=query.posted_at)
    words = dict.fromkeys(("actor", "action", "subject", "detail"), "job.edited")
    columns = (query.posted_at, *map(sa.literal, words.values()))
    db.session.execute(table(Entry).insert().from_select(["at", *words], sa.select(*columns)))
