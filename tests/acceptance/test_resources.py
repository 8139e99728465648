import pytest

from tests.support.waiting import until

UNITS = 3


@pytest.mark.parametrize("backend", ["postgresql"])
def test_real_workers_never_over_take_a_resource_while_redis_is_emptied(cluster):
    for part in ("web", "scheduler", "worker", "worker"):
        cluster.start(part)
    cluster.wait_for(schedulers=1, workers=2)
    api, evidence = cluster.person("admin", "admin"), cluster.folder / "evidence"
    api.call("PUT", "/resources/cpu", {"units": UNITS})
    jobs = [
        api.post(
            "/jobs",
            {
                "name": f"takes-{units}",
                "command": f"echo {units} >> {evidence}; sleep 0.05; echo -{units} >> {evidence}",
                "resources": {"cpu": units},
                "overlap": "allow",
            },
        )
        for units in (1, 2, 3)
    ]
    for job in jobs * 6:
        api.post(f"/jobs/{job['id']}/run")

    def runs():
        return [run for job in jobs for run in api.items(f"/jobs/{job['id']}/runs")]

    def have_all_ended():
        cluster.redis.client.flushall()
        return all(run["finished_at"] for run in runs())

    until(have_all_ended, 60, every=1)
    assert [run["state"] for run in runs()] == ["succeeded"] * 18
    changes = [int(line) for line in evidence.read_text().split()]
    assert len(changes) == 36
    assert max(sum(changes[:count]) for count in range(36)) == UNITS
