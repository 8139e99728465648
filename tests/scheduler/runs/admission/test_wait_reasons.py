"""What a waiting run says, and what an admin's maintenance and drains do."""

import pytest

from portal.clock import utcnow
from portal.db import db, transaction
from portal.ops import system_health
from portal.ops.views.system import describe_end
from portal.runtime import heartbeats
from portal.runtime.heartbeats import Heartbeat, ProcessKind
from portal.scheduler.actions import maintenance, manual_runs
from portal.scheduler.runs.admission.wait_reasons import WaitReasons
from tests.support import make
from tests.support.make import at, end, tick


def worker(*pools):
    heartbeat = Heartbeat(ProcessKind.WORKER, pools or ["default"], 10)
    heartbeat.inherit_drain()
    heartbeat.beat()
    return heartbeat


def declare_maintenance(admin, start, finish, **more):
    given = maintenance.Maintenance(starts_at=at(start), ends_at=at(finish), reason="Disks", **more)
    return maintenance.declare(admin, given, at(0))


def why(run, second):
    db.session.expire_all()
    return WaitReasons(at(second))(run)


def test_a_waiting_run_names_the_run_that_is_in_its_way_now(admin):
    job, _ = make.job(admin), worker()
    first, second, third = (
        manual_runs.run_ad_hoc(admin, job, manual_runs.AdHoc(), at(0)) for _ in range(3)
    )
    [work] = tick(at(0))
    assert why(third, 0) == f"Waits for the previous run, {first.id}."
    end(work, at(1))
    assert why(third, 1) == "Waits for its turn behind this job's other runs."
    [work] = tick(at(1))
    assert why(third, 1) == f"Waits for the previous run, {second.id}."


def test_maintenance_and_a_drain_are_named_while_they_last(admin):
    job, heartbeat = make.job(admin), worker()
    runs = [manual_runs.run_ad_hoc(admin, job, manual_runs.AdHoc(), at(0)) for _ in range(3)]
    [work] = tick(at(0))
    declare_maintenance(admin, 1, 100)
    end(work, at(2))
    for _ in ("before a worker has looked", "after"):
        assert all(why(run, 3).startswith("Held for maintenance until") for run in runs[1:])
        tick(at(3))
    system_health.drain(admin, heartbeat.id, True, at(4))
    assert all("pool default is drained" in why(run, 101) for run in runs[1:])


@pytest.mark.parametrize("ended", ["stopped", "killed"])
def test_a_drain_outlasts_a_restart_of_that_worker_only(admin, ended):
    first = worker()
    system_health.drain(admin, first.id, True, utcnow())
    if ended == "stopped":
        first.retire()
    assert not worker("other").told_to_drain
    second = worker()
    assert second.told_to_drain
    system_health.drain(admin, second.id, False, utcnow())
    second.retire()
    assert not worker().told_to_drain
    assert heartbeats.lately_dead() == []


def test_a_second_worker_beside_a_drained_one_takes_work(admin):
    drained = worker()
    system_health.drain(admin, drained.id, True, utcnow())
    with transaction():
        db.session.get_one(heartbeats.Process, drained.id).pid = 1  # a process that lives
    assert not worker().told_to_drain


def test_a_retired_workers_drain_does_not_pass_to_its_neighbour(admin):
    stays = worker()
    with transaction():
        db.session.get_one(heartbeats.Process, stays.id).pid = 1  # a process that lives
    retired = worker()
    system_health.drain(admin, retired.id, True, utcnow())
    retired.retire()
    stays.retire()
    assert not worker().told_to_drain


def test_maintenance_and_limits_take_only_a_pool_that_exists(admin, api):
    window = {"ends_at": "2199-01-01T00:00:00Z", "reason": "Disks"}
    said = api("POST", "/system/maintenance", window | {"pool": "defualt"}, 422)["detail"]["pool"]
    assert said == "There is no pool 'defualt'. The pools are: default."
    api("PUT", "/system/pools", {"name": "defualt", "max_running": 1}, 422)
    worker("gpu")
    make.job(admin, http={"url": "http://127.0.0.1:1/"}, pool="dmz")
    for pool in ("default", "GPU", "dmz"):
        api("POST", "/system/maintenance", window | {"pool": pool}, 201)


def test_ending_maintenance_says_whether_runs_may_start(admin):
    everywhere, one_pool = (
        declare_maintenance(admin, 0, 100),
        declare_maintenance(admin, 0, 100, pool="default"),
    )

    def end_window(window, now):
        return describe_end(window, maintenance.end(admin, window, now))

    assert "had not begun" in end_window(declare_maintenance(admin, 50, 60), at(1))
    assert end_window(everywhere, at(1)).endswith("still held in default, for another reason.")
    assert end_window(one_pool, at(1)).endswith("Runs may start again.")
