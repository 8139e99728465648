"""A placeholder's pings become its runs."""

from urllib.parse import urlsplit

import pytest

from portal.accounts import teams
from portal.scheduler.runs.attempts import recovery
from portal.scheduler.views import hook_calls
from tests.support import make
from tests.support.night import Night, clock

pytestmark = pytest.mark.usefixtures("with_smtp")

WEEKDAYS = {"cron": "0 3 * * MON-FRI"}


class Cron(Night):
    """A placeholder called `backup`, which is pinged on the night's clock."""

    def __init__(self, user, api, client, monkeypatch):
        super().__init__(user)
        self.api, self.client = api, client
        monkeypatch.setattr(hook_calls, "utcnow", lambda: self.now)

    def start(self, **body):
        self.path = f"/jobs/{self.job('backup', placeholder=True, **body).id}"
        self.url = self.new_url()
        return self

    def new_url(self):
        return urlsplit(self.api("POST", f"{self.path}/hooks", {"kind": "ping"}, 201)["url"]).path

    def ping(self, time, suffix="", body=None, status=200, method=None):
        self.go(time)
        method = method or ("GET" if body is None else "POST")
        response = self.client.open(self.url + suffix, method=method, data=body)
        assert response.status_code == status, response.text
        self.go()

    def runs(self):
        return make.runs_of(self.jobs["backup"])

    def story(self):
        return [(run.state, run.exit_code, run.duration) for run in self.runs()]

    def dates(self):
        return [(run.business_date.day, run.state) for run in self.runs()]

    def log(self, index=-1):
        return self.api("GET", f"/runs/{self.runs()[index].id}/log")


@pytest.fixture
def cron(admin, api, client, monkeypatch):
    return Cron(admin, api, client, monkeypatch)


def test_each_suffix_gives_its_result_and_a_body_becomes_output(cron):
    cron.start(retries=2)
    cron.ping("01:00")
    cron.ping("01:01", "/", method="HEAD")
    cron.ping("01:02", "/fail")
    cron.ping("01:03", "/0")
    cron.ping("01:04", "/start")
    assert cron.runs()[-1].state == "running"
    cron.ping("01:05", "/log", "one\n")
    cron.ping("01:06", "/137", "two=&%\n")
    cron.ping("01:07", "/256", status=422)
    cron.ping("01:07", "//start", status=404)
    cron.ping("01:07", "/log", "late")
    succeeded = ("succeeded", 0, None)
    assert cron.story() == [
        succeeded,
        succeeded,
        ("failed", None, None),
        succeeded,
        ("failed", 137, 120),
    ]
    assert cron.log() == "one\ntwo=&%\n"
    outcomes = [it["outcome"] for it in cron.api("GET", f"{cron.path}/deliveries")["items"]]
    assert outcomes[:2] == ["ignored", "refused"]


def test_a_weekday_job_goes_quiet_on_tuesday_and_not_on_sunday(cron):
    cron.start(deadline=WEEKDAYS)
    missed, recovered = (
        "main/backup missed its deadline",
        "Recovered: main/backup missed its deadline",
    )
    cron.ping("0 02:00")
    assert cron.watch("1 02:59") == []
    assert cron.watch("1 03:01") == [missed]
    for day in (2, 3, 4):
        cron.ping(f"{day} 02:00")
        cron.watch(f"{day} 03:01")
    for day in (5, 6):
        assert cron.watch(f"{day} 03:01") == [missed, recovered]
    assert cron.outcomes("backup", "7 03:01") == ["met", "missed", "met", "met", "met", "missed"]


def test_a_failure_alerts_with_its_output_and_the_next_success_recovers(cron):
    cron.start()
    cron.ping("0 02:00", "/3", "disk full")
    assert cron.watch() == ["main/backup failed"]
    assert "> disk full" in cron.messages()[0].body
    assert cron.api("GET", "/dead-letters")["items"] == []
    cron.ping("1 02:00")
    assert cron.watch()[-1] == "Recovered: main/backup failed"
    assert [str(run.business_date) for run in cron.runs()] == ["2035-01-01", "2035-01-02"]


def test_a_success_starts_its_dependants_for_its_date(cron):
    cron.start()
    cron.job("verify", condition="s(backup, date)", overlap="allow")
    cron.ping("1 02:00", "/start")
    assert cron.running == {}
    cron.ping("1 02:10")
    cron.ping("1 02:20", "?business_date=2034-12-01")
    assert [str(it.business_date) for it in cron.running["verify"]] == ["2035-01-02", "2034-12-01"]


def test_a_box_waits_for_the_ping_past_midnight_and_a_later_one_mends_it(cron):
    box = cron.job("night", box={}, schedule={"cron": "0 23 * * MON"})
    cron.start(in_box="night")
    cron.job("verify", in_box="night", condition="s(backup)")
    cron.go("0 23:00")
    cron.ping("1 00:30", "/start")
    cron.ping("1 00:40", "/1")
    assert make.runs_of(box)[0].state == "failed"
    cron.ping("1 01:00", "?business_date=2035-01-01")
    cron.end("verify", "1 01:10")
    assert [run.state for run in make.runs_of(box)] == ["succeeded"]


def test_a_run_that_never_reports_its_end_is_not_forgotten(cron):
    cron.start(timeout=3600, safe_to_repeat=True)
    cron.ping("01:00", "/start")
    cron.ping("01:00:11", "/start")
    cron.ping("01:30", "/start")
    assert cron.watch() == ["main/backup was lost"]
    recovery.end_unanswered(clock("02:31"))
    cron.ping("02:40")
    assert [state for state, *_ in cron.story()] == ["lost", "timed_out", "succeeded"]


def test_runs_that_overlap_are_told_apart_by_rid_or_by_url(cron):
    first = cron.start().url
    cron.ping("01:00", "/start?rid=a")
    cron.ping("01:01", "/start?rid=b")
    cron.ping("01:02", "/start")
    cron.url = cron.new_url()
    cron.ping("01:03", "/start")
    cron.ping("01:04", "/4")
    cron.url = first
    for time, suffix in [
        ("01:10", "/1?rid=a"),
        ("01:10:20", "/1?rid=a"),
        ("01:20", "/2?rid=b"),
        ("01:30", "/3"),
    ]:
        cron.ping(time, suffix)
    assert [(code, took / 60) for _, code, took in cron.story()] == [
        (1, 10),
        (2, 19),
        (3, 28),
        (4, 1),
    ]


def test_an_open_run_takes_none_of_its_teams_room_and_can_be_cancelled(admin, cron):
    teams.change(admin, admin.teams[0], teams.TeamSettings(name="main", max_running=1), make.T0)
    cron.start().job("other")
    cron.ping("01:00", "/start")
    cron.run("other", "01:01")
    assert "other" in cron.running
    cron.api("POST", f"/runs/{cron.runs()[0].id}/cancel")
    recovery.end_unanswered(cron.now)
    assert cron.runs()[0].state == "cancelled"


@pytest.mark.parametrize("backend", ["sqlite"])
def test_of_a_long_body_both_ends_are_kept_and_its_own_url_is_masked(cron):
    cron.start().ping("01:00", body=f"+ curl {cron.url}\n{'x' * 3_000_000}\nthe end")
    log = cron.log()
    assert log.startswith("+ curl /api/v1/pings/***\nxxx")
    assert log.endswith("x\nthe end")
    assert "bytes left out" in log
    assert 1_000_000 < len(log) < 1_200_000


def test_only_a_placeholder_that_still_is_one_takes_pings(admin, api, cron):
    cron.start()
    api("POST", f"{cron.path}/hooks", {"kind": "trigger"}, 422)
    api("POST", f"{cron.path}/hooks", {"kind": "ping", "secret": "word"}, 422)
    api("POST", f"{cron.path}/pause")
    cron.ping("01:00")
    cron.ping("01:00:30", "/start")
    cron.edit("backup", command="true")
    cron.ping("01:01")
    cron.ping("01:02", status=409)
    api("POST", f"{cron.path}/hooks", {"kind": "ping"}, 422)
    assert [run.state for run in cron.runs()] == ["succeeded"] * 2


def test_the_pages_and_figures_take_runs_with_no_duration(admin, api, browse_as, cron, monkeypatch):
    cron.start(deadline=WEEKDAYS)
    monkeypatch.undo()
    for suffix in ("", "", "", "/fail", "/start"):
        assert cron.client.get(cron.url + suffix).text == "OK"
    client = browse_as(admin)
    for path in (
        cron.path,
        "/runs",
        "/insight/jobs",
        "/insight/forecast",
        *(f"/runs/{it.id}" for it in cron.runs()),
    ):
        assert client.get(path).status_code == 200
    assert api("GET", f"{cron.path}/expected")["seconds"] is None


def test_a_run_that_began_before_its_box_opened_takes_its_place_there(cron):
    box = cron.job("night", box={}, schedule={"cron": "0 0 * * TUE"})
    cron.start(in_box="night", deadline={"cron": "0 3 * * TUE"})
    cron.job("verify", in_box="night", condition="s(backup)")
    cron.ping("0 23:50", "/start")
    cron.go("1 00:00")
    cron.ping("1 00:30")
    cron.end("verify", "1 00:40")
    assert cron.dates() == [(2, "succeeded")]
    assert make.runs_of(box)[0].state == "succeeded"
    assert cron.watch("1 03:01") == []


@pytest.mark.parametrize(("overlap", "verified"), [("skip", [3]), ("queue", [2, 3])])
def test_after_one_missing_ping_a_box_with_no_time_limit_catches_up(cron, overlap, verified):
    cron.job("night", box={}, schedule={"cron": "0 1 * * *"}, timeout=None, overlap=overlap)
    cron.start(in_box="night", deadline={"cron": "0 3 * * *"})
    verify = cron.job("verify", in_box="night", condition="s(backup)")
    cron.job("outside", condition="s(backup)", overlap="allow")
    cron.go("0 01:00")
    cron.watch("0 03:01")
    for day in (1, 2):
        cron.go(f"{day} 01:00")
        cron.ping(f"{day} 02:00")
        if cron.running.get("verify"):
            cron.end("verify", f"{day} 02:10")
        cron.watch(f"{day} 03:01")
    assert cron.dates()[:2] == [(1, "failed"), (2, "succeeded")]
    assert [it.business_date.day for it in make.runs_of(verify) if it.started_at] == verified
    assert [it.business_date.day for it in cron.running["outside"]] == [2, 3]
    assert cron.outcomes("backup") == ["missed", "met", "met"]
    assert cron.api("GET", "/dead-letters")["items"] == []


@pytest.mark.parametrize("failed_at", ["0 02:00", "0 03:30"])
@pytest.mark.parametrize("start", [None, "/start", "/start?business_date=2035-01-01"])
def test_making_up_for_monday_does_not_hide_a_quiet_tuesday(cron, failed_at, start):
    cron.start(deadline=WEEKDAYS).ping(failed_at, "/1")
    cron.watch("0 03:31")
    if start:
        cron.ping("0 15:50", start)
    cron.ping("0 16:00", "?business_date=2035-01-01")
    assert "Recovered: main/backup missed its deadline" in cron.watch()
    assert "Recovered: main/backup failed" in cron.watch()
    assert cron.outcomes("backup", "1 03:01") == ["late", "missed"]


def test_an_end_with_the_date_of_a_failed_box_mends_it(cron):
    box = cron.job("night", box={}, schedule={"cron": "0 23 * * MON"})
    cron.start(in_box="night").job("verify", in_box="night", condition="s(backup)")
    cron.go("0 23:00")
    cron.ping("0 23:30", "/1")
    cron.ping("1 01:00", "/start")
    cron.ping("1 01:10", "?business_date=2035-01-01")
    cron.end("verify", "1 01:20")
    assert [run.state for run in make.runs_of(box)] == ["succeeded"]


def test_an_end_after_the_timeout_joins_a_box_that_has_opened_meanwhile(cron):
    cron.job("night", box={}, schedule={"cron": "0 0 * * TUE"})
    cron.start(in_box="night", timeout=1800).job("verify", in_box="night", condition="s(backup)")
    cron.ping("0 23:50", "/start")
    cron.go("1 00:00")
    recovery.end_unanswered(clock("1 00:21"))
    cron.ping("1 00:30")
    assert "verify" in cron.running


def test_an_early_failure_puts_its_dependants_deadline_at_risk(cron):
    cron.start().job("report", condition="s(backup)", deadline={"cron": "0 18 * * *"})
    cron.ping("0 02:00")
    cron.end("report", "0 02:10")
    cron.watch("0 18:01")
    cron.ping("1 02:00", "/1")
    assert "main/report may miss its deadline" in cron.watch("1 02:01")


def test_fridays_late_failure_does_not_put_monday_at_risk(cron):
    cron.start(deadline=WEEKDAYS)
    for day in range(4):
        cron.ping(f"{day} 02:00")
        cron.watch(f"{day} 03:01")
    cron.watch("4 03:01")
    cron.ping("4 03:30", "/1")
    assert cron.watch("6 12:00") == ["main/backup missed its deadline", "main/backup failed"]
    cron.ping("7 02:00", "/1")
    assert "may miss" in cron.watch("7 02:01")[-1]


def test_a_paused_placeholder_is_not_at_risk_as_its_pings_still_count(cron):
    cron.start(deadline=WEEKDAYS).api("POST", f"{cron.path}/pause")
    cron.watch("0 01:00")
    cron.ping("0 02:00")
    assert cron.watch("0 03:01") == []


def test_the_start_or_the_end_may_give_the_date(cron):
    cron.start()
    cron.ping("3 01:00", "/start")
    cron.ping("3 01:10", "/0?business_date=2035-01-01")
    cron.ping("3 02:00", "/start?business_date=2035-01-02")
    cron.ping("3 02:00:05", "/start?business_date=2035-01-03")
    cron.ping("3 02:10", "/1?business_date=2035-01-02")
    assert cron.dates() == [(1, "succeeded"), (2, "failed"), (3, "running")]


def test_an_end_that_comes_after_the_timeout_is_for_the_date_of_its_start(cron):
    cron.start(timeout=600)
    cron.ping("0 23:30", "/start")
    recovery.end_unanswered(clock("0 23:41"))
    cron.ping("1 00:05")
    cron.ping("1 02:00")
    assert cron.dates() == [(1, "timed_out"), (1, "succeeded"), (2, "succeeded")]


def test_a_failure_after_a_success_with_the_same_rid_is_no_repeat(cron):
    cron.start()
    for suffix in ("?rid=1", "/0?rid=1", "/fail?rid=1", "/fail?rid=1"):
        cron.ping("01:00", suffix)
    assert cron.dates() == [(1, "succeeded"), (1, "failed")]
