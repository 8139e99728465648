from portal.alerts import dead_letters
from portal.alerts.models import DeadLetter
from portal.db import db, transaction
from tests.support.make import at


def test_a_large_group_becomes_a_task_that_says_what_it_does(admin):
    with transaction():
        db.session.add_all(DeadLetter(title="T", cause="C", created_at=at(0)) for _ in range(51))
    task = dead_letters.replay_or_dismiss_group(admin, "C", "dismiss", at(1))
    assert task.title == "Dismiss 51 dead letters"
