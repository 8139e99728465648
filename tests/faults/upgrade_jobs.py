"""Runs that wait for every reason, to be carried through an upgrade. Only the API is used.

Each command appends a line to a file, which is the evidence of what ran.
"""

import json
from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from tests.support.site import Client
from tests.support.waiting import until

SECRET = "the secret's value"
# Its date differs from UTC's, and will not change within the next hour.
ZONE = "Etc/GMT+12" if datetime.now(UTC).hour < 11 else "Etc/GMT-14"
SECOND = timedelta(seconds=1)
RETRY_DELAY = 75
OPEN = {"scheduled", "waiting", "running"}
S, F = "succeeded", "failed"
# These run all through the upgrade.
STEADY = ("cron", "delay", "steady-box", "steady-a", "steady-b", "after-steady")

# The states of each other job's runs, oldest first: as the upgrade begins, and at the end.
STORIES = {
    "queue": (["running", "waiting", "waiting"], [S, S, S]),
    "retry": (["waiting"], [S]),
    "held": (["waiting"], [S]),
    "windowed": (["waiting"], [S]),
    "maintained": (["waiting"], [S]),
    "early": ([S], [S]),
    "late": ([], [S]),
    "conditional": (["waiting"], [S]),
    "half-met": ([], [S]),
    "met": ([S], [S]),
    "paused": ([], []),
    "proposed": ([], [S]),
    "box": (["running"], [S]),
    "done": ([S], [S]),
    "going": (["running"], [S]),
    "next": (["waiting"], [S]),
    "inner": (["running"], [S]),
    "inner-done": ([S], [S]),
    "call": (["running"], [S]),
    "inner-next": (["waiting"], [S]),
    "last": (["waiting"], [S]),
    "after-box": ([], [S]),
    "failing-box": (["running"], [S]),
    "failing": ([F], [F, S]),
    "held-up": (["skipped"], ["skipped", S]),
    "held-member": (["waiting"], [S]),
    "dead": ([F], [F, S]),
    "backfilled": ([S] * 5 + ["running"] + ["waiting"] * 54, [S] * 60),
}


def moment(text):
    return datetime.fromisoformat(text)


def from_now(**span):
    return (datetime.now(UTC).replace(microsecond=0) + timedelta(**span)).isoformat()


def differences(before, after, path):
    """A later release may add fields, but those that were there must be the same."""
    if isinstance(before, dict) and isinstance(after, dict):
        return [
            difference
            for name, value in before.items()
            for difference in differences(value, after.get(name), f"{path}.{name}")
        ]
    return [f"{path} was {before!r}, and is {after!r}"] * (before != after)


class Jobs:
    def __init__(self, site, api, server):
        self.site, self.api, self.server = site, api, server
        self.ids, self.stories, self.reports = {}, dict(STORIES), []
        self.evidence, self.may_end, self.is_mended = (
            site.folder / name for name in ("evidence", "may-end", "is-mended")
        )
        self.evidence.touch()
        self.block = f"until [ -e {self.may_end} ]; do sleep 0.5; done"
        site.command("team", "grant", "main", "--pool", "night")
        api.call("PUT", "/secrets/KEY", {"value": SECRET})
        api.call("PUT", "/globals/MODE", {"value": "wait"})
        api.post("/calendars", {"name": "closed", "team": "main", "dates": ["2020-01-01"]})
        self._add_alerts()
        self._add_steady_jobs()
        self._add_waiting_runs()
        self._add_conditions()
        self._add_boxes()
        self._add_approval()
        self._add_tasks()

    def _add(self, name, then="true", **body):
        if not body.keys() & {"box", "http"}:
            record = f'echo "{name} $ROTA_RUN_ID $ROTA_ATTEMPT" >> {self.evidence}'
            # In release 0.1.0 a script went on after a failing line, and a stored one still must.
            body["command"] = f"false\n{record}\n{then}"
        self.ids[name] = self.api.post("/jobs", {"name": name, "confirm": True} | body)["id"]

    def _alone(self, name, command):
        """Fails if another run of the job is going."""
        busy = self.site.folder / f"{name}-is-busy"
        return f"mkdir {busy} || exit\n{command}\nrmdir {busy}"

    def _path(self, name, rest=""):
        return f"/jobs/{self.ids[name]}{rest}"

    def _edit(self, name, **fields):
        self.api.call("PATCH", self._path(name), fields)

    def _set_mode(self, name, mode):
        self.api.call("PUT", self._path(name, "/mode"), {"mode": mode})

    def _run(self, name):
        return self.api.post(self._path(name, "/run"), {"release_dependants": True})

    def _runs(self, name):
        runs = self.api.items(self._path(name, "/runs"))
        return sorted(runs, key=lambda run: (moment(run["due_at"]), run["id"]))

    def _reaches(self, name, states, seconds=60):
        def story():
            return [run["state"] for run in self._runs(name)]

        try:
            until(lambda: story() == states, seconds, 0.3)
        except AssertionError:
            raise AssertionError(f"{name} should be {states}: {self._runs(name)}") from None

    def _add_alerts(self):
        self._add("dead", f"test -e {self.is_mended}")
        for path in ("/alerts", "/down"):
            rule = {"job_id": self.ids["dead"], "channel": "webhook"}
            self.api.post("/alerts/rules", rule | {"target": self.server.url + path})
        self.server.answers["/down"] = (500, {}, b"")
        threshold = {"figure": "teams", "column": "Failures", "row": "main", "value": 0}
        threshold |= {"channel": "webhook", "target": f"{self.server.url}/threshold"}
        self.api.post("/insight/jobs/thresholds", threshold | {"team": "main"})
        self._run("dead")

    def _add_steady_jobs(self):
        schedule = {"cron": "* * * * * *", "timezone": ZONE, "except_on": "closed"}
        given = {"secrets": ["KEY"], "globals": ["MODE"]}
        check = f'test "$KEY" = "{SECRET}" && test -n "$MODE"'
        self._add("cron", check, schedule=schedule, overlap="allow", missed="all", **given)
        self._add("delay", schedule={"delay": 2})
        self._add("steady-box", box={})
        self._add("steady-a", in_box="steady-box")
        self._add("steady-b", in_box="steady-box", condition="s(steady-a)")
        self._add("after-steady", condition="s(steady-box)")
        self._edit("steady-box", schedule={"every": 3}, confirm=True)

    def _add_waiting_runs(self):
        slots = {"every": 1, "starts_at": from_now(seconds=5), "ends_at": from_now(seconds=7)}
        self._add("queue", self._alone("queue", self.block), schedule=slots, overlap="queue")
        self._add("retry", 'test "$ROTA_ATTEMPT" = 2', retries=1, retry_delay=RETRY_DELAY)
        self._add("held")
        self._set_mode("held", "hold")
        self._edit("held", schedule={"after": 1})
        hours = {"start": from_now(hours=3)[11:16], "end": from_now(hours=4)[11:16]}
        self._add("windowed", schedule={"after": 1}, window=hours)
        window = {"pool": "night", "ends_at": from_now(hours=1), "reason": "New disks"}
        self.maintenance = self.api.post("/system/maintenance", window)
        self._add("maintained", schedule={"after": 1}, pool="night")
        self._add("paused", schedule={"every": 3600})
        self.api.post(self._path("paused", "/pause"), {})

    def _add_conditions(self):
        self._add("early")
        self._add("late")
        self._add("met", condition="s(early)")
        self._add("half-met", condition="s(early) & s(late)")
        self._add("conditional", schedule={"after": 1}, condition='s(early) & v(MODE) = "go"')
        self._run("early")

    def _add_boxes(self):
        self._add("box", box={})
        self._add("done", in_box="box")
        self._add("going", self.block, in_box="box", condition="s(done)")
        self._add("next", in_box="box", condition="s(done) & s(going)")
        self._add("inner", box={}, in_box="box")
        self._add("inner-done", in_box="inner")
        call = {"method": "POST", "url": f"{self.server.url}/call", "asynchronous": True}
        self._add("call", http=call, in_box="inner", condition="s(inner-done)")
        self._add("inner-next", in_box="inner", condition="s(call)")
        self._add("last", in_box="box", condition="s(inner) & s(next)")
        self._add("after-box", condition="s(box)")
        self._edit("box", schedule={"after": 1, "timezone": ZONE})

        self._add("failing-box", box={})
        self._add("failing", f"test -e {self.is_mended}", in_box="failing-box")
        self._add("held-up", in_box="failing-box", condition="s(failing)")
        self._add("held-member", in_box="failing-box")
        self._set_mode("held-member", "hold")
        self._run("failing-box")

    def _add_approval(self):
        self._add("proposed", "false")
        developer = self.site.person("developer", "developer", teams=["main"])
        command = self.api.get(self._path("proposed"))["command"] + "\ntrue"
        edit = {"command": command, "timeout": None, "confirm": True}
        developer.call("PATCH", self._path("proposed"), edit)

    def _add_tasks(self):
        at_the_sixth = f"case $ROTA_DUE_AT in 2020-06-01T05*) {self.block};; esac"
        self._add("backfilled", self._alone("backfilled", at_the_sixth), schedule={"every": 3600})
        self._backfill("2020-06-01T00:00Z", "2020-06-03T11:59:59.999Z")
        self.report = self.api.post("/reports", {"kind": "runs", "team": "main"})
        weekly = {"kind": "runs", "team": "main", "when": "schedule", "cron": "0 6 * * MON"}
        self.api.post("/reports", weekly)
        self._import("0 3 1 1 * echo imported")

    def _import(self, line):
        options = {"source": line, "timezone": "UTC", "pool": "default", "confirm": True}
        return self.api.post("/import", {"text": f"{line}\n"} | options)

    def _backfill(self, start, end):
        self.api.post(self._path("backfilled", "/backfill"), {"start": start, "end": end})

    def _received(self, path):
        return [seen for seen in self.server.requests if seen.path == path]

    def _alerts(self, path):
        """A message that is tried again has the same key."""
        bodies = {seen.headers["Idempotency-Key"]: seen.body for seen in self._received(path)}
        return [json.loads(body)["event"] for body in bodies.values()]

    def _records(self):
        """Returns the records that should stay as they are while Rota is upgraded."""
        moving = {*STEADY, "queue", "retry", "going", "next"}
        jobs = [job for job in self.api.items("/jobs") if job["name"] not in moving]
        runs = [run for name in STORIES.keys() - moving for run in self._runs(name)[:5]]
        return {
            "jobs": {job["name"]: job | {"last_run": None, "next_run_at": None} for job in jobs},
            "runs": {run["id"]: run | {"reason": None} for run in runs},
            "approvals": {each["id"]: each for each in self.api.items("/approvals")},
            "rules": {each["id"]: each for each in self.api.items("/alerts/rules")},
            "dead letters": {each["id"]: each for each in self.api.items("/dead-letters")},
            "calendars": {each["name"]: each for each in self.api.get("/calendars")["items"]},
            "reports": dict(enumerate(self.api.get("/reports/standing")["items"])),
            "report": self.api.request("GET", f"/reports/{self.report['id']}/download").content,
        }

    def get_ready(self):
        """Waits until every run is where the upgrade should find it. A retry cannot wait long."""
        until(lambda: all(map(self._received, ("/alerts", "/down", "/threshold", "/call"))), 90)
        retry = self._run("retry")
        until(lambda: self.api.get(f"/runs/{retry['id']}")["attempts"])
        for name, (before, _) in STORIES.items():
            self._reaches(name, before)
        self.before = self._records()

    def go_on(self):
        """Waits until the steady jobs have each run for a time that is still to come."""
        now = datetime.now(UTC)

        def has_run(name):
            newest = self.api.get(self._path(name, "/runs?state=succeeded&limit=1"))["items"]
            return newest and moment(newest[0]["due_at"]) > now

        until(lambda: all(map(has_run, STEADY)), 90, 0.5)

    def let_commands_end(self):
        self.may_end.touch()

    def use_the_old_web_process(self):
        """It writes in the old way, for the new scheduler and worker to read."""
        self._backfill("2020-06-03T12:00Z", "2020-06-05T23:59:59.999Z")
        self.stories["backfilled"] = (None, [S] * 120)
        self._add("between")
        self._add("after-between", condition="s(between)")
        self._run("between")
        self.stories |= {"between": (None, [S]), "after-between": (None, [S])}
        self.reports.append(self.api.post("/reports", {"kind": "audit"})["id"])
        # The changelog says that this one must be imported again.
        task = self._import("0 4 1 1 * echo too late")["task"]
        until(lambda: self.api.get(f"/tasks/{task['id']}")["state"] == "failed")

    def bring_the_webhook_back(self):
        """The alert that the old release could not deliver is still to be tried again."""
        del self.server.answers["/down"]
        self.refused = len(self._received("/down"))

    def changes_found(self):
        return differences(self.before, self._records(), "before the upgrade")

    def finish(self):
        """Gives each run what it waits for, and waits for the end of them all."""
        self.go_on()
        self.is_mended.touch()
        self._set_mode("held", None)
        self._set_mode("held-member", None)
        self._edit("windowed", window=None)
        self.api.post(f"/system/closures/{self.maintenance['id']}/end")
        self.api.call("PUT", "/globals/MODE", {"value": "go"})
        self._run("late")
        # The old worker recorded this result, which a term that it never knew must still find.
        soon = {"after": 1, "timezone": ZONE}
        self._add("by-date", condition="s(going, date)", schedule=soon, stop_on_error=False)
        self.stories["by-date"] = (None, [S])
        callback = self._received("/call")[0].headers["Rota-Callback-Url"]
        assert Client("").session.post(callback, json={"state": S}, timeout=60).ok
        [approval] = self.api.items("/approvals")
        self.api.post(f"/approvals/{approval['id']}/approve")
        self.api.post(self._path("proposed", "/run"), {"timeout": 60})
        [dead] = self._runs("dead")
        [letter] = [
            each for each in self.api.items("/dead-letters") if each["run_id"] == dead["id"]
        ]
        self.api.post(f"/dead-letters/{letter['id']}/replay")
        self._reaches("failing-box", [F])
        self.api.post(f"/runs/{self._runs('failing-box')[0]['id']}/rerun-failures", {})

        for name, (_, after) in self.stories.items():
            self._reaches(name, after, 60 + RETRY_DELAY)
        for report in self.reports:
            until(lambda report=report: self.api.get(f"/reports/{report}")["state"] == "done")
        until(lambda: "recovered" in self._alerts("/alerts"), 60)
        until(
            lambda: any(b'"failed"' in s.body for s in self._received("/down")[self.refused :]), 200
        )
        self.ended = datetime.now(UTC)
        self.go_on()
        for name in ("cron", "delay", "steady-box"):
            self._edit(name, schedule=None)
        until(lambda: not any(run["state"] in OPEN for n in STEADY for run in self._runs(n)), 60, 1)

    def faults_found(self):
        self.runs = {name: self._runs(name) for name in self.ids}
        found = self._evidence_faults() + self._steady_faults()
        for name, (_, after) in self.stories.items():
            if (states := [run["state"] for run in self.runs[name]]) != after:
                found.append(f"{name} ended as {states}")
        lines = [line.split() for line in self.evidence.read_text().splitlines()]
        for name in ("queue", "backfilled"):
            started = [int(run_id) for job, run_id, _ in lines if job == name]
            if started != [run["id"] for run in self.runs[name]]:
                found.append(f"{name} did not run its slots in order")
        for run in (run for runs in self.runs.values() for run in runs):
            if not run["business_date"]:
                found.append(f"run {run['id']} has no business date")
        if len({self.runs[name][0]["business_date"] for name in ("box", "inner-next", "last")}) > 1:
            found.append("a box's members do not have its business date")
        tries = self.api.get(f"/runs/{self.runs['retry'][0]['id']}/attempts")["items"]
        checks = {
            "the retry came early": self._gap(*tries[::-1]) < RETRY_DELAY * SECOND,
            "the asynchronous call was sent again": len(self._received("/call")) != 1,
            "the failure was not one alert and one recovery": self._alerts("/alerts")
            != ["failed", "recovered"],
            "the threshold was not one alert": self._alerts("/threshold") != ["threshold"],
        }
        return found + [fault for fault, failed in checks.items() if failed]

    def _gap(self, earlier, later):
        return moment(later["started_at"]) - moment(earlier["finished_at"])

    def _evidence_faults(self):
        ran = Counter(self.evidence.read_text().splitlines())
        commands = {job["name"] for job in self.api.items("/jobs") if job["command"]}
        recorded = Counter(
            f"{name} {run['id']} {attempt + 1}"
            for name in commands & self.runs.keys()
            for run in self.runs[name]
            for attempt in range(run["attempts"])
        )
        found = [f"{line} ran twice, or with no record" for line in ran - recorded]
        return found + [f"{line} is on the record, but never ran" for line in recorded - ran]

    def _steady_faults(self):
        def slots(name, step):
            runs = self.runs[name]
            every = [moment(run["due_at"]) + n * step for run in runs for n in range(run["slots"])]
            return [slot for slot in every if slot <= self.ended]

        def succeeded(name):
            return [run for run in self.runs[name] if run["state"] == S]

        found = [
            f"{name} went from the slot {earlier} to {later}"
            for name, step in (("cron", SECOND), ("steady-box", 3 * SECOND))
            for earlier, later in pairwise(slots(name, step))
            if later - earlier != step
        ]
        for name in STEADY:
            # A box is skipped if a stall makes it overlap, and a schedule's end cancels a run.
            allowed = {S, "skipped"} if name == "steady-box" else {S}
            found += [
                f"{name}'s run {run['id']} is {run['state']}: {run['reason']}"
                for run in self.runs[name]
                if run["state"] not in allowed and moment(run["due_at"]) <= self.ended
            ]
        if any(self._gap(*pair) < 2 * SECOND for pair in pairwise(succeeded("delay"))):
            found.append("the fixed delay was cut short")
        boxes = [run["id"] for run in succeeded("steady-box")]
        for name in ("steady-a", "steady-b"):
            if sorted(run["box_run_id"] for run in self.runs[name]) != sorted(boxes):
                found.append(f"{name} did not run once in each run of its box")
        if len(self.runs["after-steady"]) > len(boxes):
            found.append("after-steady ran twice for one result")
        return found

    def summary(self):
        runs = sum(map(len, self.runs.values()))
        return f"{runs} runs of {len(self.runs)} jobs, {len(self.runs['cron'])} of them cron slots"
