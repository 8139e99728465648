"""Scheduled reports, thresholds and calendars, as the first schema stored them."""

import uuid
from datetime import date

import pytest
import sqlalchemy as sa

from portal import migrations
from portal.alerts.models import Incident, Rule
from portal.calendars.editing import days_of
from portal.db import db
from portal.factory import create_app
from portal.insight import reports, thresholds
from portal.settings import Settings
from tests.support.make import at

THEN = at(0).replace(tzinfo=None)
JOB = uuid.uuid4()
BLANK = {bool: False, int: 0, str: "", dict: {}, type(THEN): THEN}


@pytest.fixture
def store(request, backend, redis_server, tmp_path):
    """Adds a row to a database of the first schema. Required columns may be left out."""
    url = request.getfixturevalue("postgres").new_database() if backend != "sqlite" else None
    app = create_app(Settings(data=tmp_path, database_url=url, redis_url=redis_server.url))
    with app.app_context():
        migrations.upgrade("0001")
        schema = sa.MetaData()
        schema.reflect(db.engine)

        def store(table, /, **values):
            required = (each for each in schema.tables[table].c if not each.nullable)
            blanks = {
                each.name: BLANK.get(each.type.python_type, {})
                for each in required
                if each.name != "id"
            }
            with db.engine.begin() as connection:
                connection.execute(schema.tables[table].insert().values(blanks | values))

        store("users", id=1, email="admin@example.com", name="Ada", active=True)
        for role in ("admin", "advisor"):
            store("user_roles", user_id=1, role=role)
        store("teams", id=7, name="finance")
        store("audit", action="team.changed", subject="accounts", team_id=7)
        store("jobs", id=JOB.hex, team_id=7, owner_id=1, name="close", state="active")
        yield store
        db.session.remove()
        db.engine.dispose()


def test_scheduled_reports_get_their_teams_id(store):
    stored = [("finance", THEN), (None, THEN), ("accounts", None), ("gone", THEN)]
    for team, next_at in stored:
        asked = reports.ReportRequest(kind="runs", when="schedule", cron="0 6 * * *", team=team)
        store("standing_reports", owner_id=1, asked=asked.model_dump(mode="json"), next_at=next_at)
    migrations.upgrade()
    reports.queue_due_reports(at(hours=1))
    built = db.session.scalars(sa.select(reports.Report.teams)).all()
    assert sorted(built, key=str) == [None, [7], [7]]
    scheduled = db.session.scalars(sa.select(reports.ScheduledReport).order_by("id")).all()
    assert [each.next_at for each in scheduled] == [at(hours=6)] * 3 + [None]
    assert scheduled[3].stopped_because == "There is no team gone any more."


def test_thresholds_and_their_open_alerts_get_their_rows_ids(store):
    stored = [
        ("jobs", "teams", "Failures", "accounts", "accounts"),
        ("jobs", "slowest", "Median", "", "finance/close"),
        ("desk", "advisors", "Mean rating", "Ada", "Ada"),
        ("jobs", "pools", "Capacity now", "default", None),
        ("jobs", "slowest", "Median", "", "finance/renamed"),
        ("jobs", "teams", "Runs", "finanse", "finanse"),
    ]
    for number, (dashboard, figure, column, row, alerting) in enumerate(stored, 1):
        watched = {"dashboard": dashboard, "figure": figure, "column": column, "row": row}
        limit = {"side": "above", "value": 1, "window": 3600, "said": "As it was"}
        store("alert_rules", id=number, timed=True, channel="email", figure=watched | limit)
        if alerting:
            store(
                "incidents", key=f"threshold {number} {alerting}", kind="threshold", rule_id=number
            )
    store("alert_rules", id=9, timed=True, channel="email", figure=None)
    migrations.upgrade()
    thresholds.check_all(at(0))
    figures = db.session.scalars(sa.select(Rule.figure).where(Rule.id < 9).order_by(Rule.id))
    assert [each["row_key"] for each in figures] == ["7", None, "1", "default", None, None]
    assert set(db.session.scalars(sa.select(Incident.key).filter_by(closed_at=None))) == {
        "threshold 1 7",
        f"threshold 2 {JOB}",
        "threshold 3 1",
        "unchecked threshold 6",
    }


def test_calendars_keep_their_days(store):
    store("calendars", name="closed", holidays="AU", dates=["2027-03-17"])
    migrations.upgrade()
    assert date(2027, 3, 17) in days_of("closed") and date(2027, 1, 26) in days_of("closed")
