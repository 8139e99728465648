"""The sweeps are only a safety net: rq-scheduler and RQ bring the work by themselves."""

import json
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.support.waiting import until

PROGRAM = [sys.executable, "-m", "tests.acceptance.without_sweeps"]
ROOT = str(Path(__file__).parents[2])


def lines_of(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def test_a_cron_slot_a_retry_and_an_offer_arrive_through_rq_scheduler_and_rq(cluster):
    for part in ("scheduler", "worker"):
        cluster.start(part, program=PROGRAM, PYTHONPATH=ROOT)
    cluster.start("web")
    cluster.wait_for(schedulers=1, workers=1)
    api, advisor = cluster.person("admin", "admin"), cluster.person("advisor", "advisor")
    later = (datetime.now(UTC) + timedelta(seconds=10)).isoformat()

    advisor.call("PUT", "/me/presence", {"presence": "on"})
    customer = {"name": "C", "email": "c@example.com", "subject": "Help", "body": "Please"}
    query = api.post("/queries", customer | {"not_before": later})
    schedule = {"cron": "*/2 * * * * *", "starts_at": later}
    cron = api.post(
        "/jobs", {"name": "a", "command": "true", "schedule": schedule, "confirm": True}
    )
    flaky = {"name": "b", "command": '[ "$ROTA_ATTEMPT" = 2 ]', "retries": 1, "retry_delay": 10}
    run = api.post(f"/jobs/{api.post('/jobs', flaky)['id']}/run", {})

    assert api.run_reaches(run["id"], "succeeded")["attempts"] == 2
    until(lambda: api.get(f"/queries/{query['key']}")["state"] == "offered")
    timers = cluster.folder / "timers-fired"

    def runs_that_timers_brought():
        messages = [args for queue, args in lines_of(timers) if queue == "runs.default"]
        return {item[0] for args in messages for item in args}

    def slots_that_succeeded():
        return {each["id"] for each in api.items(f"/jobs/{cron['id']}/runs?state=succeeded")}

    until(lambda: slots_that_succeeded() & runs_that_timers_brought())
    assert run["id"] in runs_that_timers_brought()
    assert ["desk", []] in lines_of(timers)
    assert {"run sweep", "desk sweep"} <= set(lines_of(cluster.folder / "sweeps-left-out"))
