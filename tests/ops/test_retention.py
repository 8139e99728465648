from datetime import timedelta

import sqlalchemy as sa

from portal.alerts import triage
from portal.clock import utcnow
from portal.db import Model, db, transaction
from portal.ops import retention
from portal.ops.backup import DERIVED_TABLES
from portal.outbox import mail
from portal.outbox.models import OutgoingMessage
from portal.scheduler.runs.models import Run
from tests.support import make, sample
from tests.support.desk import answer


def row_counts():
    return {
        table.name: db.session.scalar(sa.select(sa.func.count()).select_from(table))
        for table in Model.metadata.sorted_tables
        if table.name not in DERIVED_TABLES
    }


def test_by_default_only_old_output_is_deleted(admin, api, browse_as):
    things = sample.everything(admin)
    answer(db.session.get(make.tickets.Query, things["query_number"]), utcnow())
    assert retention.clean_up(utcnow() + timedelta(29)) == 0
    assert retention.clean_up(utcnow() + timedelta(31)) == 3  # a report, an import and a backtest
    assert retention.clean_up(utcnow() + timedelta(89)) == 0
    before = row_counts()
    later = utcnow() + timedelta(91)
    retention.clean_up(later)
    assert {name for name, count in row_counts().items() if count != before[name]} == {"output"}
    assert "has been removed" in browse_as(admin).get(f"/runs/{things['run_id']}").text

    api("PATCH", "/system/keeping", {"runs": 30, "versions": 30, "audit": 30, "queries": 30})
    while retention.clean_up(later):
        pass
    left = row_counts()
    assert list(db.session.scalars(sa.select(Run.id))) == [things["run_id"]]  # it is a dead letter
    assert (left["audit"], left["queries"], left["job_versions"]) == (0, 2, 4)  # 2 are imported
    assert browse_as(admin).get(f"/jobs/{things['job_id']}/versions").status_code == 200


def test_a_failed_message_goes_after_a_month_unless_it_waits_for_a_replay(with_smtp, api):
    mail.queue("a@example.com", "S", "B", utcnow())
    with transaction():
        db.session.execute(sa.update(OutgoingMessage).values(state="failed", next_try_at=None))
    triage.triage_pending(utcnow())
    assert retention.clean_up(utcnow() + timedelta(31)) == 0
    api("POST", f"/dead-letters/{api('GET', '/dead-letters')['items'][0]['id']}/dismiss")
    assert retention.clean_up(utcnow() + timedelta(31)) == 1
