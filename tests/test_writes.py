from datetime import timedelta, timezone

import pytest

from portal.db import db, table, transaction
from portal.scheduler.actions import manual_runs
from portal.scheduler.runs.models import RunEvent, RunState, attempts, runs
from portal.writes import Writes
from tests.support import make
from tests.support.make import at


@pytest.fixture
def run_ids(admin):
    job = make.job(admin, at(0))
    return [manual_runs.run_ad_hoc(admin, job, manual_runs.AdHoc(), at(0)).id for _ in range(3)]


def stored(run_id):
    return db.session.execute(runs.select().where(runs.c.id == run_id)).one()


def test_every_kind_of_value_is_read_back_as_it_was_given(run_ids):
    values = {
        "reason": 'It’s "100%" :x \\ {null} 🙂\n',
        "state": RunState.RUNNING,
        "started_at": at(1.000001).astimezone(timezone(timedelta(hours=5, minutes=45))),
        "business_date": at(0).date(),
        "along_from": stored(run_ids[0]).job_id,
        "run_seconds": 0.1 + 0.2,
        "result_number": 2**53 + 1,
        "forced": True,
        "outputs": {"b": "\0'\"", "a": ""},
    }
    blanks = dict.fromkeys(values) | {"state": RunState.FAILED, "forced": False}
    writes = Writes()
    writes.update(runs, {"id": run_ids[0]}, values)
    writes.update(runs, {"id": run_ids[1]}, blanks)
    with transaction():
        writes.write()
    for run_id, given in zip(run_ids, (values, blanks), strict=False):
        assert {name: getattr(stored(run_id), name) for name in given} == given
    assert list(stored(run_ids[0]).outputs) == ["b", "a"]
    assert db.session.execute(runs.select().where(runs.c.outputs.is_not(None))).one()


def test_updates_of_one_row_apply_in_order_and_inserts_keep_theirs(run_ids):
    writes = Writes()
    for number in range(3):
        writes.update(runs, {"id": run_ids[0], "attempts": number}, {"attempts": number + 1})
        event = {"run_id": run_ids[0], "at": at(9), "state": RunState.WAITING, "note": str(number)}
        writes.insert(table(RunEvent), event)
    with transaction():
        writes.write()
        writes.write()
    assert stored(run_ids[0]).attempts == 3
    notes = db.select(RunEvent.note).filter_by(at=at(9)).order_by(RunEvent.id)
    assert db.session.scalars(notes).all() == ["0", "1", "2"]


def test_a_row_that_no_longer_holds_what_was_expected_fails_them_all(run_ids):
    writes = Writes()
    writes.update(runs, {"id": run_ids[0], "state": RunState.WAITING}, {"attempts": 1})
    writes.update(runs, {"id": run_ids[1], "state": RunState.LOST}, {"attempts": 1})
    with pytest.raises(RuntimeError), transaction():
        writes.write()
    assert stored(run_ids[0]).attempts == 0


def test_only_rows_that_are_new_are_added_and_returned(run_ids):
    def add(*ids):
        row = {"number": 1, "worker": "w", "shown_state": RunState.RUNNING, "started_at": at(0)}
        writes = Writes()
        writes.update(runs, {"id": run_ids[0]}, {"exit_code": len(ids)})
        with transaction():
            added = writes.write_and_insert_new(attempts, [row | {"run_id": each} for each in ids])
        assert stored(run_ids[0]).exit_code == len(ids)
        return [(each.run_id, each.started_at, each.output_removed) for each in added]

    assert add() == []
    assert add(run_ids[0]) == [(run_ids[0], at(0), False)]
    assert add(*run_ids[:2]) == [(run_ids[1], at(0), False)]
    assert add(*run_ids[:2], run_ids[0]) == []
