import pytest
import sqlalchemy as sa

from portal.db import db, transaction
from portal.runtime import heartbeats
from portal.runtime.heartbeats import Heartbeat, Process, ProcessKind, WorkerRole


def after_a_beat(heartbeat):
    heartbeat.beat()
    return db.session.get_one(Process, heartbeat.id, populate_existing=True)


def test_a_beat_renews_only_its_own_row(app):
    abilities = {"accounts": ("one",)}
    own = Heartbeat(ProcessKind.WORKER, ["b", "a"], 5, WorkerRole.RUNS, abilities)
    other = Heartbeat(ProcessKind.SCHEDULER)
    before = [after_a_beat(each).seen_at for each in (own, other)]
    abilities["accounts"] = ("one", "two")
    row = after_a_beat(own)
    assert row.seen_at > max(before)
    assert (row.pools, row.capacity, row.only) == (["a", "b"], 5, WorkerRole.RUNS)
    assert row.abilities == {"accounts": ["one", "two"]}
    assert [each.seen_at for each in heartbeats.alive(ProcessKind.SCHEDULER)] == before[1:]


@pytest.mark.parametrize("told", [False, True])
@pytest.mark.parametrize("stopping", [False, True])
def test_a_process_drains_when_it_is_told_to_or_is_stopping(app, told, stopping):
    (heartbeat := Heartbeat(ProcessKind.WORKER)).beat()
    with transaction():
        db.session.execute(sa.update(Process).values(told_to_drain=told, draining=True))
    heartbeat.stopping = stopping
    assert after_a_beat(heartbeat).draining == (told or stopping)
    assert heartbeat.told_to_drain == told


def test_a_beat_brings_back_a_row_that_was_deleted(app):
    (heartbeat := Heartbeat(ProcessKind.WORKER)).beat()
    with transaction():
        db.session.execute(sa.delete(Process))
    heartbeat.stopping = True
    assert after_a_beat(heartbeat).draining
