"""A page's SQL statements do not grow with what it shows."""

from datetime import timedelta

import sqlalchemy as sa

from portal.alerts import triage
from portal.clock import utcnow
from portal.db import db
from portal.desk.dispatch.offers import dispatch
from portal.scheduler.actions import manual_runs
from portal.scheduler.runs.models import RunState
from tests.support import make

PAGES = [
    "tonight",
    "jobs",
    "runs",
    "dead-letters",
    "resources",
    "alerts",
    "audit",
    "people",
    "teams",
    "desk",
    "desk/queries",
    "insight/jobs",
]
PAGES += [
    f"api/v1/{name}" for name in ("jobs", "runs", "dead-letters", "resources", "desk/queries")
]


def add(admin, numbers):
    now = utcnow() - timedelta(seconds=30)
    for n in numbers:
        make.person(f"developer{n}", "developer", teams=[f"team{n}"])
        job = make.job(
            admin, now, "main", name=f"job{n}", schedule={"cron": "0 3 1 1 *"}, tags=["a"]
        )
        manual_runs.run_ad_hoc(admin, job, manual_runs.AdHoc(), now)
        make.end(*make.tick(now), now, RunState.FAILED)
        user = make.job(admin, now, "main", name=f"user{n}", resources={"ledger": 1, f"r{n}": 1})
        manual_runs.run_ad_hoc(admin, user, manual_runs.AdHoc(), now)
        make.tick(now)
        make.advisor(f"advisor{n}", now)
        make.query(now)
        make.query(now)
    triage.triage_pending(now)
    dispatch(now)


def test_statements_per_page(admin, browse_as):
    client, said = browse_as(admin), []
    token = {"Authorization": f"Bearer {make.token(admin)}"}

    def note(*arguments):
        said.append(arguments[2])

    def count(page):
        for _ in range(2):  # the first may note that the token or the person was seen
            said.clear()
            assert client.get(f"/{page}", headers=token if "api" in page else {}).status_code == 200
        return len(said)

    sa.event.listen(db.engine, "before_cursor_execute", note)
    try:
        add(admin, range(2))
        few = {page: count(page) for page in PAGES}
        add(admin, range(2, 8))
        assert {page: count(page) for page in PAGES} == few
    finally:
        sa.event.remove(db.engine, "before_cursor_execute", note)
