import pytest
import sqlalchemy as sa

from portal.accounts import people
from portal.alerts import triage
from portal.clock import utcnow
from portal.db import db, transaction
from portal.errors import Conflict, Invalid
from portal.tasks import runner
from portal.tasks.models import Task, TaskState, queue, submit
from tests.support.make import at


@pytest.fixture
def task(developer):
    return submit(developer, "test", "A test", {"numbers": [1, 2, 3]}, at(0))


def work(handler, now):
    found = runner.work_on_next({"test": handler}, now)
    db.session.expire_all()
    return found


def succeed(_progress):
    return "All done."


def crash(_progress):
    raise RuntimeError("Broken")


def die(_progress):
    raise SystemExit


def test_a_task_is_done_once(task):
    assert work(succeed, at(0))
    assert (task.state, task.outcome, task.tries) == ("done", "All done.", 1)
    assert not work(succeed, at(days=1))


def test_a_worker_leaves_the_kinds_that_it_has_no_handler_for(task):
    assert not runner.work_on_next({"other": succeed}, at(0))


def test_a_refused_item_is_listed_and_the_others_go_on(task):
    accepted = []

    def accept_odd(number):
        if number == 2:
            raise Invalid("2 is even.")
        accepted.append(number)

    def handler(progress):
        return runner.describe_refusals(progress.each(progress.task.args["numbers"], accept_odd))

    work(handler, at(0))
    assert (accepted, task.done, task.outcome) == ([1, 3], 3, "1 refused: 2 is even.")


def test_a_refused_task_fails_with_no_retry(admin, developer, task):
    people.set_active(admin, developer, False, at(0))
    work(succeed, at(0))
    assert (task.state, task.broken, task.next_try_at) == ("failed", False, None)
    assert "deactivated" in task.outcome


def test_a_task_that_crashes_is_tried_three_times_and_can_then_be_replayed(task, api):
    tried = [work(crash, at(second)) for second in (0, 9, 10, 29, 30)]
    assert tried == [True, False, True, False, True]
    assert task.state == "failed"
    assert task.outcome.startswith("It kept failing. An internal error (")
    triage.triage_pending(at(31))
    [dead_letter] = api("GET", "/dead-letters")["items"]
    api("POST", f"/dead-letters/{dead_letter['id']}/replay")
    assert work(succeed, utcnow())
    assert (task.state, task.tries) == ("done", 1)


def test_a_dead_workers_task_is_taken_over_when_its_lease_ends(task):
    with pytest.raises(SystemExit):
        work(die, at(0))
    assert not work(succeed, at(59))
    assert work(succeed, at(60))
    assert (task.state, task.tries) == ("done", 2)


def test_a_task_that_kills_nine_workers_is_given_up(task):
    for minute in range(9):
        with pytest.raises(SystemExit):
            work(die, at(minutes=minute))
    work(die, at(minutes=9))
    assert (task.state, task.broken) == ("failed", True)


@pytest.mark.parametrize("error", [None, Invalid("Refused"), RuntimeError("Broken")])
def test_a_stalled_worker_changes_nothing_after_a_takeover(app, task, error):
    def stall(_progress):
        with app.app_context():  # another worker, which has its own session
            assert work(succeed, at(60))
        if error:
            raise error
        return "Too late."

    work(stall, at(0))
    assert (task.state, task.outcome) == ("done", "All done.")


def test_a_task_that_is_done_cannot_be_queued_again(task):
    work(succeed, at(0))
    with pytest.raises(Conflict, match="cannot change from done to queued"), transaction():
        queue(task, at(1))
    assert db.session.scalar(sa.select(Task.state)) is TaskState.DONE
