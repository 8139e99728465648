import uuid

import pytest
import sqlalchemy as sa

from portal.accounts import audit
from portal.alerts import rules
from portal.alerts.models import Rule
from portal.db import db, table
from portal.desk import settings as desk
from portal.desk.models import Topic
from portal.errors import Forbidden, Invalid
from portal.scheduler.runs.notices import SuccessWatch
from tests.support import make
from tests.support.make import T0

EMAIL = {"target": "Ops@example.com"}


def stored_rules():
    return db.session.scalars(sa.select(Rule).order_by(Rule.id)).all()


def snapshot():
    """The rules, their watches and their audit entries, without their ids."""
    columns = [column for column in table(Rule).c if column.name != "id"]
    watched = sa.select(SuccessWatch.team_id, SuccessWatch.job_id, Rule.events)
    entry = audit.Entry
    entries = sa.select(entry.action, entry.subject, entry.detail, entry.team_id, entry.job_id)
    return (
        db.session.execute(sa.select(*columns).order_by(Rule.id)).all(),
        db.session.execute(watched.outerjoin(Rule, Rule.id == SuccessWatch.rule_id)).all(),
        db.session.execute(entries.order_by(entry.id)).all()[-5:],
    )


def test_many_rules_are_added_and_removed_just_as_each_would_be(admin):
    desk.save_topic(admin, Topic(), desk.TopicFields(name="Batch"), T0)
    first, second = make.job(admin, name="first"), make.job(admin, name="second")
    new = [
        rules.NewRule(channel="webhook", target="https://example.com/a", job_id=first.id),
        rules.NewRule(address="webhook", job_id=second.id, events=["succeeded"]),
        rules.NewRule(**EMAIL, events=["late", "too_long"], limits={"late": 5}),
        rules.NewRule(**EMAIL, events=["late", "too_long"], limits={"late": 6}),
        rules.NewRule(channel="desk", target="batch"),
    ]
    singly = [rules.add(admin, rule, T0) for rule in new]
    added = snapshot()
    for rule in singly:
        rules.remove(admin, rule, T0)
    removed = snapshot()
    rules.add_all(admin, admin.teams[0], new, T0)
    assert snapshot() == added
    rules.remove_all(admin, stored_rules(), T0)
    assert snapshot() == removed
    assert removed[:2] == ([], [])


def test_no_rules_change_nothing(admin):
    before = snapshot()
    rules.add_all(admin, admin.teams[0], [], T0)
    rules.remove_all(admin, [], T0)
    assert snapshot() == before


def test_rules_can_be_marked_as_imported(admin):
    rules.add_all(admin, admin.teams[0], [rules.NewRule(**EMAIL)], T0, imported=True)
    assert [rule.imported for rule in stored_rules()] == [True]


@pytest.mark.parametrize(
    "wrong",
    [
        {"job_id": uuid.UUID(int=1)},
        {"company": True},
        {"team": "others"},
        {"events": ["desk_wait"]},
        {"events": ["threshold"]},
        {"target": "nobody"},
        {"channel": "desk", "target": "no such topic"},
    ],
)
def test_one_wrong_rule_refuses_them_all(admin, wrong):
    with pytest.raises(Invalid):
        new = [rules.NewRule(**EMAIL), rules.NewRule(**EMAIL | wrong)]
        rules.add_all(admin, admin.teams[0], new, T0)
    assert stored_rules() == []


def test_another_teams_rules_and_jobs_are_closed(admin):
    job = make.job(admin)
    outsider = make.person("outsider", "developer", teams=["others"])
    rules.add(admin, rules.NewRule(**EMAIL), T0)
    with pytest.raises(Forbidden):
        rules.add_all(outsider, admin.teams[0], [rules.NewRule(**EMAIL)], T0)
    with pytest.raises(Invalid):
        rules.add_all(outsider, outsider.teams[0], [rules.NewRule(**EMAIL, job_id=job.id)], T0)
    with pytest.raises(Forbidden):
        rules.remove_all(outsider, stored_rules(), T0)
    assert len(stored_rules()) == 1
