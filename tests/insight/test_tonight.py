"""The first page: what needs attention, its fixes, and the timeline."""

import re
from datetime import timedelta
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest

from portal.insight.tonight import timeline
from portal.scheduler.actions import lifecycle
from portal.scheduler.runs.models import RunState
from tests.support import make
from tests.support.client import text_of
from tests.support.forms import form_to, press
from tests.support.night import BY_SIX, Night, clock, daily
from tests.support.output import prints


@pytest.fixture
def night(admin, monkeypatch):
    night = Night(admin)
    views = ("insight.views.tonight", "insight.predictions", "scheduler.views.run_forms")
    for module in (*views, "scheduler.views.operator_actions"):
        monkeypatch.setattr(f"portal.{module}.utcnow", lambda: night.now)
    monkeypatch.setattr("portal.ops.views.system.heartbeats.alive", lambda *_: ALIVE)
    return night


class Process:
    takes_runs, told_to_drain, capacity, pools, id = True, False, 10, ("default",), "worker"

    def __init__(self, kind):
        self.kind = kind


ALIVE = [Process("scheduler"), Process("worker")]


@pytest.fixture
def client(admin, browse_as):
    return browse_as(admin)


def tiles(client, query=""):
    found = re.findall(
        r'"figure-large">(\d+)</span> ([\w ]+)', client.get(f"/tonight?{query}").text
    )
    return {label: int(count) for count, label in found if count != "0"}


def attention(client):
    part = client.get("/tonight").text.partition('id="attention">')[2].partition("</section>")[0]
    return text_of(SimpleNamespace(text=part)).replace(" ,", ",").replace(" .", ".")


def test_a_quiet_night_is_all_right_and_is_where_an_operator_lands(night, browse_as):
    night.job("load", schedule=daily("02:00"))
    night.end("load", "02:05")
    for role in ("operator", "developer", "viewer", "admin"):
        client = browse_as(make.person(f"{role}2", role, teams=["main"]))
        assert "All is well" in client.get("/", follow_redirects=True).text


def test_it_is_not_all_right_when_nothing_can_start(admin, client):
    page = text_of(client.get("/tonight"))
    assert "Scheduled runs are not starting No scheduler is alive. No worker is alive." in page
    assert "All is well" not in page


def test_a_failure_shows_its_last_line_and_is_rerun_with_one_click(night, client):
    night.job("load", schedule=daily("02:00"))
    night.job("report", condition="s(load)")
    night.go("02:00")
    prints(night.running["load"][0], "x" * 65_530 + "\n\x1b[31mDisk <b> full\x1b[0m\n\n")
    night.fail("load", "02:05")
    night.watch()
    assert "Disk <b> full A success lets these go on: report." in attention(client)
    assert tiles(client) == {"Failing": 1, "Dead letters": 1}
    form = form_to(client, "/tonight", "/rerun")
    assert press(client, form).request.path == "/tonight"
    assert "Being rerun" in attention(client)
    assert "already being rerun" in press(client, form, submission="another tab").text
    night.end("load", "02:10")
    night.watch()
    assert tiles(client) == {"Running": 1}


def test_a_failed_box_is_one_thing_with_its_causes(night, client):
    night.job("close", box={}, schedule=daily("02:00"))
    night.job("inner", box={}, in_box="close")
    night.job("load", in_box="inner")
    night.job("other", in_box="close")
    night.fail("load", "02:05")
    assert re.match(r"Needs attention failed main/inner .* load failed", attention(client))
    night.end("other", "02:06")
    night.watch()
    assert tiles(client)["Failing"] == 1
    assert re.match(r"Needs attention failed main/close .* load failed", attention(client))
    press(client, form_to(client, "/tonight", "/rerun-failures"))
    night.go()
    assert [name for name, works in night.running.items() if works] == ["load"]
    assert "Rerun from its failures" not in attention(client)


def test_a_lost_run_warns_before_a_rerun(night, client):
    night.job("pay", schedule=daily("02:00"))
    night.end("pay", "02:05", RunState.LOST)
    assert "may have done its work" in attention(client)


def test_a_deleted_job_needs_no_attention(night, client):
    job = night.job("load", schedule=daily("02:00"))
    night.fail("load", "02:05")
    lifecycle.delete(night.user, job, night.now)
    assert "Failing" not in tiles(client)


def test_a_held_run_is_late_after_a_minute_and_can_be_released(night, client):
    night.job("load", schedule=daily("02:00"))
    night.mode("load", "hold")
    night.go("02:00")
    night.go("02:00:30")
    assert tiles(client) == {"Waiting": 1}
    night.go("02:02")
    assert tiles(client) == {"Late": 1, "Waiting": 1}
    press(client, form_to(client, "/tonight", "/mode"))
    night.go()
    assert tiles(client) == {"Running": 1}


def test_ordinary_waits_are_not_late(night, client):
    night.job("close", box={}, schedule=daily("02:00"))
    night.job("first", in_box="close", retries=1, retry_delay=3600)
    night.job("second", in_box="close", condition="s(first)")
    night.job("windowed", schedule=daily("02:00"), window={"start": "05:00", "end": "06:00"})
    night.fail("first", "02:01")
    night.go("02:30")
    assert tiles(client) == {"Running": 1, "Waiting": 3}


def test_a_wait_for_a_job_that_cannot_run_is_late(night, client):
    upstream = night.job("up")
    night.job("down", schedule=daily("02:00"), condition="s(up)")
    night.job("close", box={}, schedule=daily("02:00"))
    night.job("first", in_box="close", condition="s(up)")
    night.job("second", in_box="close", condition="s(first)")
    night.go("02:00")
    night.go("02:59")
    assert "Late" not in tiles(client)
    lifecycle.pause(night.user, upstream, lifecycle.Pause(), night.now)
    assert tiles(client)["Late"] == 2
    lifecycle.resume(night.user, upstream, night.now)
    night.go("03:01")
    assert re.findall(r"late main/(\w+)", attention(client)) == ["down", "first"]
    night.mode("up", "hold")
    assert tiles(client)["Late"] == 2
    night.run("up", "03:02")
    assert "Late" not in tiles(client)


def test_an_earlier_failure_that_was_never_mended_is_not_all_well(night, client):
    night.job("load", schedule=daily("02:00"))
    night.fail("load", "02:05")
    night.watch()
    night.end("load", "1 02:05")
    night.watch()
    assert "Earlier work is still undone" in client.get("/tonight").text


def test_a_fix_lists_what_it_repeats_and_all_that_follows(night, client):
    night.job("close", box={}, schedule=daily("02:00"))
    night.job("first", in_box="close")
    night.job("second", in_box="close", condition="s(first)")
    night.job("outside", condition="s(second)")
    night.job("archive", condition="s(close)")
    night.fail("first", "02:05")
    assert "repeats first. A success lets these go on: archive, second, outside." in attention(
        client
    )


def test_a_run_that_no_worker_takes_is_late(night, client):
    night.job("load", schedule=daily("02:00"))
    make.planner.Planner().plan_due(clock("02:00"))
    night.now = clock("02:05")
    assert tiles(client)["Late"] == 1


def test_an_overrun_and_a_deadline_at_risk_are_listed(night, client):
    night.job("load", takes=10, schedule=daily("02:00"))
    night.job("report", takes=60, condition="s(load)", deadline=BY_SIX)
    night.go("02:00")
    night.watch("05:30")
    assert tiles(client) == {"Late": 1, "At risk": 1, "Running": 1}
    assert "main/report may miss its deadline" in attention(client)
    assert "It usually takes 10 min" in attention(client)


def test_each_person_sees_only_their_own_teams(night, client, browse_as):
    other = make.person("other", "developer", teams=["others"])
    night.job("theirs", user=other, http={"url": "https://example.com"}, schedule=daily("02:00"))
    night.fail("theirs", "02:05")
    night.watch()
    assert tiles(client, "team=others")["Failing"] == tiles(client)["Failing"] == 1
    assert tiles(client, "team=main") == {}
    viewer = browse_as(make.person("viewer", "viewer", teams=["main"]))
    assert "theirs" not in viewer.get("/tonight?hours=48").text
    page = viewer.get("/tonight?team=others").text
    assert ("None of your teams is called others" in page, "theirs" in page) == (True, False)


def test_a_viewer_is_offered_no_fix(night, browse_as):
    night.job("load", schedule=daily("02:00"))
    night.fail("load", "02:05")
    night.watch()
    shown = attention(browse_as(make.person("viewer", "viewer", teams=["main"])))
    assert "main/load" in shown
    assert not re.search("Rerun|Mark|Acknowledge", shown)


def rows(night, hours=12):
    built = timeline.build([night.user.teams[0].id], night.now, timedelta(hours=hours))
    return built, {row.job.name: row for row in built.rows}


def test_the_timeline_places_runs_slots_and_deadlines(night):
    night.job("load", takes=90, schedule={"cron": "0 1,7 * * *"}, deadline=daily("09:00"))
    night.job("tomorrow", schedule=daily("23:00"))
    paused = night.job("paused", schedule=daily("05:00"))
    lifecycle.pause(night.user, paused, lifecycle.Pause(), night.now)
    night.go("01:00")
    night.fail("load", "01:45")
    night.go("03:00")
    built, found = rows(night)
    assert list(found) == ["load"]
    assert found["load"].bars == [(46.7, 10.0, "coming"), (6.7, 5.0, "failed")]
    assert built.place(found["load"].deadline_at) == 60
    assert [label for _, label in built.ticks(ZoneInfo("Asia/Kolkata"))][:2] == ["09:00", "12:00"]


def test_frequent_jobs_do_not_crowd_out_the_nightly_close(night, monkeypatch):
    monkeypatch.setattr(timeline, "ROWS", 3)
    for n in range(4):
        night.job(f"poll{n}", schedule={"every": 60})
    night.job("close", box={}, schedule=daily("02:00"))
    built, found = rows(night)
    assert (built.total, list(found)[-1]) == (5, "close")
    assert [bar.state for bar in built.rows[0].bars] == ["frequent"]
