import threading

import pytest
import sqlalchemy as sa

from portal.alerts import background_loops as alerts
from portal.cli.worker import _start_chores
from portal.db import db
from portal.desk import background_loops as desk
from portal.runtime.loops import Loops
from portal.scheduler import background_loops as scheduler
from portal.scheduler.worker import sweep
from tests.support.waiting import until


@pytest.fixture
def loops(app):
    loops = Loops(app)
    yield loops
    loops.stop()
    assert not any(thread.is_alive() for thread in loops._threads)


def test_only_a_sweep_that_has_work_is_called_and_it_goes_on_while_it_asks_to(loops):
    calls, done = [], threading.Event()

    def busy():
        calls.append("busy")
        if len(calls) == 2:
            raise ValueError
        return 0 if len(calls) < 4 else done.set()

    loops.start_sweep("busy", busy, sa.true(), every=60)
    wake = loops.start_sweep("idle", lambda: calls.append("idle"), sa.false())
    assert done.wait(20)
    assert calls == ["busy"] * 4
    wake.set()
    until(lambda: calls[4:] == ["idle"])


def test_a_condition_that_fails_stops_no_sweep(loops, caplog):
    called = threading.Event()
    loops.start_sweep("broken", lambda: None, sa.column("no_such_column") == 1)
    loops.start_sweep("sound", called.set, sa.false())
    assert called.wait(20)
    until(lambda: "sweeps failed" in caplog.text)


@pytest.mark.parametrize("backend", ["sqlite"])
def test_no_condition_reads_a_table_that_grows_with_history(app, monkeypatch):

    loops, plan = Loops(app), []
    monkeypatch.setattr(loops, "start", lambda *_, **__: None)
    scheduler.start_in_scheduler(loops, None)
    for start in (scheduler.start_in_worker, desk.start_in_scheduler, alerts.start_in_scheduler):
        start(loops)
    _start_chores(loops)
    loops.start_sweep("runs", None, sweep.any_overdue(["default"]))

    def explain(_connection, cursor, statement, parameters, *_):
        plan.extend(row[3] for row in cursor.execute(f"EXPLAIN QUERY PLAN {statement}", parameters))

    sa.event.listen(db.engine, "before_cursor_execute", explain)
    try:
        loops.sweeps.wake_those_with_work()
    finally:
        sa.event.remove(db.engine, "before_cursor_execute", explain)
    scans = [line.split() for line in plan if line.startswith("SCAN")]
    partial = {
        each.name
        for table in db.metadata.tables.values()
        for each in table.indexes
        if each.dialect_options["sqlite"]["where"] is not None
    }
    assert {words[1] for words in scans if words[-1] not in partial} == {
        *(
            "CONSTANT",
            "alert_rules",
            "calendars",
            "closures",
            "deadlines",
            "desk",
            "machines",
            "processes",
            "teams",
        ),
        *("lost_and_around", "resource_allocations", "resource_changes", "run_notices", "signals"),
    }
