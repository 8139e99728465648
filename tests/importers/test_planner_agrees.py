"""The planner and the form apply the same rules, and a plan is what then happens."""

import json
import random

import pytest
import sqlalchemy as sa

from portal.clock import utcnow
from portal.db import db, transaction
from portal.errors import Refusal
from portal.scheduler.actions import editing
from portal.scheduler.jobs import references
from portal.scheduler.jobs.models import Dependency, Job, JobState
from portal.scheduler.runs.job_status import next_runs, status_of
from tests.support import make
from tests.support.imports import apply, definitions, jobs, lists, plan

NAMES = "abcdef"


def random_job(chance, name, names, boxes):
    others = [each for each in names if each != name]
    body = {"name": name} | ({"box": {}} if name in boxes else {"command": "true"})
    if boxes and chance.random() < 0.4:
        body["in_box"] = chance.choice(boxes)
    if others and chance.random() < 0.4:
        terms = [f"{chance.choice('sfd')}({each})" for each in chance.choices(others, k=2)]
        body["condition"] = chance.choice([terms[0], " & ".join(terms), " | ".join(terms)])
    if chance.random() < 0.3:
        body["schedule"] = {"cron": f"0 3 {chance.randint(1, 28)} * *"}
    if chance.random() < 0.3:
        body["resources"] = {"db": chance.randint(1, 2)}
    return body | {"tags": chance.sample("xyz", chance.randint(0, 2))}


def random_jobs(chance):
    names = chance.sample(NAMES, chance.randint(2, len(NAMES)))
    boxes = [name for name in names if chance.random() < 0.35]
    return [random_job(chance, name, names, boxes) for name in names]


def as_a_file(bodies):
    return json.dumps({"jobs": bodies, "resources": {"db": 2}})


def the_form_takes(admin, bodies):
    """Makes them bare, then gives each its settings, and undoes it all."""

    class Undo(Exception):
        pass

    try:
        with transaction():
            kinds = [{key: body[key] for key in ("name", "box") if key in body} for body in bodies]
            made = [make.job(admin, utcnow(), **each) for each in kinds]
            for job, body in zip(made, bodies, strict=True):
                editing.edit(admin, job, body, utcnow())
            raise Undo
    except Undo:
        return True
    except Refusal:
        return False


@pytest.mark.parametrize("backend", ["sqlite"])
def test_the_planner_takes_just_the_jobs_that_the_form_would(api, admin):
    api("PUT", "/resources/db", {"units": 2})
    chance, verdicts = random.Random(1), []
    for _ in range(150):
        bodies = random_jobs(chance)
        body = definitions(as_a_file(bodies))
        answer = api.client.post("/api/v1/plan", json=body, headers=api.headers)
        verdicts.append(answer.status_code == 200)
        assert verdicts[-1] == the_form_takes(admin, bodies), (bodies, answer.json)
    assert 30 < sum(verdicts) < 120


def assert_rows_follow_from_versions():
    for job in db.session.scalars(sa.select(Job).where(Job.state != JobState.DELETED)):
        spec, status = job.live.spec, status_of(job)
        columns = references.copied_columns(spec)
        assert {name: getattr(job, name) for name in columns} == columns
        assert [row.tag for row in job.tags] == sorted(spec.tags)
        stored = db.session.scalars(sa.select(Dependency).filter_by(job_id=job.id))
        wanted = references.rows_of(job.id, spec)
        assert {(it.name, it.follows) for it in stored} == {
            (it["name"], it["follows"]) for it in wanted
        }
        assert [status.next_slot_at] == (next_runs(job, status, utcnow(), 1) or [None])


def test_each_apply_does_its_plan_and_leaves_the_team_as_its_file_says(api):
    chance, applied = random.Random(2), 0
    for _ in range(40):
        bodies, before = random_jobs(chance), jobs(api)
        text = as_a_file(bodies)
        answer = api.client.post(
            "/api/v1/plan", json=definitions(text, prune=True), headers=api.headers
        )
        if answer.status_code != 200:
            apply(api, text, 422, prune=True)
            assert jobs(api) == before
            continue
        applied += 1
        apply(api, text, prune=True, fingerprint=answer.json["fingerprint"])
        after, shown = jobs(api), answer.json
        assert after.keys() - before.keys() == set(shown["create"]) - {"resource/db"}
        assert before.keys() - after.keys() == set(shown["delete"])
        kept = before.keys() & after.keys()
        assert {name for name in kept if before[name] != after[name]} == set(shown["update"])
        for body in bodies:
            for field in ("in_box", "condition"):
                assert after[body["name"]][field] == body.get(field)
        assert_rows_follow_from_versions()
        assert lists(plan(api, api("GET", "/export"), prune=True)) == {}
    assert applied > 10
