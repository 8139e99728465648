"""The Procfile's parts, two of each, on both databases."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa

from portal.db import db
from portal.desk.models import Assignment
from tests.support.site import Client
from tests.support.waiting import until


@pytest.fixture
def site(cluster):
    for part in ("scheduler", "scheduler", "worker", "worker"):
        cluster.start(part)
    cluster.start("web", ROTA_WEB_PROCESSES="2")
    cluster.wait_for(schedulers=2, workers=2)
    return cluster


def test_each_slot_runs_exactly_once_and_none_early(site):
    api, evidence = site.person("admin", "admin"), site.folder / "evidence"
    first = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=8)
    slots = [first + timedelta(seconds=n) for n in range(10)]
    schedule = {
        "cron": "* * * * * *",
        "starts_at": first.isoformat(),
        "ends_at": slots[-1].isoformat(),
    }
    now = "perl -MTime::HiRes=time -e 'print time'"
    body = {"schedule": schedule, "confirm": True, "overlap": "queue"}
    jobs = [
        api.post(
            "/jobs",
            body | {"name": f"j{n}", "command": f'echo {n} "$ROTA_DUE_AT" $({now}) >> {evidence}'},
        )["id"]
        for n in range(15)
    ]
    assert time.time() < first.timestamp()
    until(lambda: evidence.exists() and evidence.read_text().count("\n") >= 150, 60)
    until(lambda: len(api.items("/runs?state=succeeded")) == 150)

    lines = [line.split() for line in evidence.read_text().splitlines()]
    ran = sorted((int(n), datetime.fromisoformat(due)) for n, due, _ in lines)
    assert ran == [(n, slot) for n in range(len(jobs)) for slot in slots]
    assert all(float(at) >= datetime.fromisoformat(due).timestamp() for _, due, at in lines)


def test_200_queries_at_once_are_each_assigned_once_and_in_order(site):
    advisors = [site.person(f"a{n}", "advisor") for n in range(5)]
    resolved = []

    def work(api):
        api.call("PUT", "/me/presence", {"presence": "on"})
        while found := until(
            lambda: api.items("/me/assignments") or len(resolved) >= 200, 90, 0.02
        ):
            if found is True:
                return
            [held] = found
            api.post(f"/assignments/{held['id']}/start")
            resolved.append(
                api.post(f"/assignments/{held['id']}/resolve", {"answer": "Done"})["query_number"]
            )

    def post(n):
        query = {"name": "C", "email": f"c{n}@example.com", "subject": "S", "body": "B"}
        return Client(site.url).post("/queries", query)["number"]

    with ThreadPoolExecutor(5) as desk, ThreadPoolExecutor(50) as customers:
        working = [desk.submit(work, api) for api in advisors]
        numbers = sorted(customers.map(post, range(200)))
        for advisor in working:
            advisor.result()

    with site.inside():
        offers = db.session.scalars(sa.select(Assignment).order_by(Assignment.id)).all()
        assert [offer.query_number for offer in offers] == numbers == sorted(set(resolved))
        assert len({offer.advisor_id for offer in offers}) == 5
