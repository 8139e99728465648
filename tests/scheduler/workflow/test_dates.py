from datetime import date, timedelta

import pytest

from portal.alerts import triage
from portal.calendars import editing as calendars
from portal.errors import Invalid
from portal.scheduler.actions import backfills
from portal.scheduler.runs.job_status import status_of
from tests.support import make
from tests.support.make import at
from tests.support.world import DAY, TODAY, TUESDAY, WEDNESDAY, World

NIGHTLY = {"cron": "0 2 * * *"}
TWO = 2 * 3600


@pytest.fixture
def world(admin):
    return World(admin)


@pytest.mark.parametrize(
    ("schedule", "offset", "expected"),
    [
        (NIGHTLY, 0, date(2035, 1, 1)),
        (NIGHTLY, -1, date(2034, 12, 29)),
        (NIGHTLY, 5, date(2035, 1, 8)),
        (NIGHTLY | {"except_on": "closed"}, -1, date(2034, 12, 28)),
        ({"cron": "0 21 * * *", "timezone": "America/New_York"}, 0, date(2034, 12, 31)),
        ({"cron": "0 21 * * *", "timezone": "America/New_York"}, -1, date(2034, 12, 29)),
    ],
)
def test_a_slot_has_its_zones_date_moved_by_business_days(world, schedule, offset, expected):
    closed = calendars.NewCalendar(name="closed", dates=[date(2034, 12, 29)])
    calendars.create(world.user, closed, world.now)
    world.add("a", schedule=schedule, date_offset=offset)
    world.add("box", "s(a)", box={})
    world.add("member", in_box="box")
    assert world.at(TWO) == ["a"]
    assert world.date_of("a") == expected
    assert world.end("a") == ["member"]
    assert world.date_of("member") == expected


def test_a_job_with_no_schedule_takes_today_from_its_upstreams_zone(world):
    world.add("a", schedule={"cron": "0 21 * * SAT", "timezone": "America/New_York"})
    world.add("b", "s(a)")
    world.run("b")
    assert world.date_of("b") == date(2034, 12, 31)


def test_a_global_starts_a_job_for_today_and_only_when_it_changes(world):
    world.add("a", 'v(GO) = "yes"', date_offset=-1)
    assert world.set("GO", "yes") == ["a"]
    assert world.date_of("a") == date(2034, 12, 29)
    world.end("a")
    assert world.set("GO", "yes") == []
    assert world.set("GO", "no") == []
    assert world.set("GO", "yes") == ["a"]


@pytest.mark.parametrize("typed", ["2034-12-26", "26/12/2034", "26 Dec 2034", "20341226"])
def test_a_date_is_read_as_people_type_it(world, api, typed):
    job = world.add("a")
    run = api("POST", f"/jobs/{job.id}/run", {"business_date": typed})
    assert run["business_date"] == "2034-12-26"


@pytest.mark.parametrize(
    ("typed", "cause"), [("03/04/2035", "two ways"), ("soon", "not a date"), (5, "Give a date")]
)
def test_a_date_that_is_unclear_is_refused(world, api, typed, cause):
    job = world.add("a")
    for verb in ("run", "force-start"):
        refusal = api("POST", f"/jobs/{job.id}/{verb}", {"business_date": typed}, 422)
        assert cause in refusal["message"]


def test_a_date_dependant_runs_once_for_each_date_however_they_interleave(world):
    world.add("a")
    world.add("b")
    world.add("c", "s(a, date) & s(b, DATE)")
    assert world.ran("a", day=TUESDAY) == []
    assert world.ran("b", day=WEDNESDAY) == []
    assert world.ran("a", day=WEDNESDAY) == ["c"]
    assert world.date_of("c") == WEDNESDAY
    world.end("c")
    assert world.ran("b", day=TUESDAY) == ["c"]
    assert world.date_of("c") == TUESDAY
    assert world.end("c") == []


def test_a_date_dependant_runs_again_on_a_newer_result_and_never_on_the_same(world):
    world.add("a")
    world.add("b")
    world.add("c", "s(a, date) | s(b, date)")
    assert world.ran("a", "b") == ["c"]
    assert world.end("c") == []
    world.force("b")
    assert world.fail("b") == []
    assert world.ran("a") == ["c"]


def test_a_date_waits_for_a_term_that_has_none(world):
    world.add("a")
    world.add("busy")
    world.add("c", "s(a, date) & n(busy)", overlap="allow")
    world.force("busy")
    assert world.ran("a", day=TUESDAY) == world.ran("a", day=WEDNESDAY) == []
    assert world.end("busy") == ["c", "c"]
    assert [run.business_date for run in world.runs("c")] == [TUESDAY, WEDNESDAY]
    assert world.ran("busy") == []


@pytest.mark.parametrize("other", [TUESDAY, TODAY + timedelta(3)])
def test_another_days_result_is_not_current_and_uses_up_nothing(world, other):
    a = world.add("a")
    world.add("b")
    world.add("both", "s(a) & s(b)")
    world.add("aged", "s(a, 9999)")
    world.add("dated", "s(a, date)")
    world.force("a")
    world.fail("a")
    world.ran("b")
    assert world.ran("a", day=other) == ["dated"]
    assert status_of(a).result == "failed"
    world.end("dated")
    assert world.force("a") == ["a"]
    assert world.date_of("a") == TODAY
    assert world.end("a") == ["aged", "both", "dated"]


def test_a_run_for_another_day_does_not_keep_tonights_dependants_waiting(world):
    world.add("a")
    world.add("b")
    world.add("both", "s(a) & s(b)")
    world.ran("a")
    world.force("a", day=TUESDAY)
    assert world.ran("b") == ["both"]


def test_tuesdays_success_or_mending_closes_no_alert_of_tonights(world, api):
    a = world.add("a", schedule=NIGHTLY)
    world.at(TWO)
    world.fail("a")
    tonight = world.last("a")
    world.force("a", day=TUESDAY)
    world.fail("a")
    world.rerun(world.last("a"))
    world.end("a")
    triage.triage_pending(world.now)
    triage.triage_pending(world.now)
    assert status_of(a).failed_run_id == tonight.id
    assert [each["title"] for each in api("GET", "/alerts")["items"]] == ["main/a failed"]
    world.rerun(tonight)
    world.end("a")
    assert status_of(a).failed_run_id is None


def test_a_schedule_whose_date_goes_back_still_releases_its_dependants(world):
    world.add("a", schedule=NIGHTLY)
    world.add("b", "s(a)")
    world.add("c", "s(b)")
    for day, offset in enumerate((0, -3)):
        world.edit("a", date_offset=offset)
        world.at(day * DAY + TWO)
        assert [world.end("a"), world.end("b"), world.end("c")] == [["b"], ["c"], []]


def test_a_scheduled_date_dependant_waits_for_its_slot_and_catches_up_when_mended(world):
    world.add("a")
    world.add("b", "s(a, date)", schedule=NIGHTLY)
    assert world.ran("a") == []
    assert world.at(TWO) == ["b"]
    world.end("b")
    assert world.at(DAY + TWO) == world.at(2 * DAY + TWO) == []
    assert world.states("b") == ["succeeded", "missed", "waiting"]
    assert world.ran("a", day=TODAY + timedelta(1)) == ["b"]
    assert world.date_of("b") == TODAY + timedelta(1)


def test_force_and_mark_take_the_date_of_the_newest_waiting_or_unmended_run(world):
    world.add("a", schedule=NIGHTLY | {"ends_at": at(DAY)})
    world.at(TWO)
    world.fail("a")
    world.second = 3 * DAY
    world.mark("a")
    assert world.last("a").business_date == TODAY
    world.mark("a")
    assert world.last("a").business_date == TODAY + timedelta(3)


@pytest.fixture
def diamond(world):
    world.add("extract", schedule=NIGHTLY)
    world.add("check", "s(extract)")
    world.add("load", "s(check)")
    world.add("report", "s(extract) & s(load)", schedule={"cron": "0 5 * * *"})
    world.add("aged", "s(extract, 9999)")
    guest = make.person("guest", "developer", teams=["guests"])
    make.job(
        guest, name="theirs", http={"url": "https://example.com"}, condition="s(main/extract, date)"
    )
    world.at(TWO)
    world.end("extract")
    world.end("check", "aged", "theirs")
    world.end("load")
    return world


def test_dependants_are_taken_along_in_order_each_time_and_only_the_teams_own(diamond):
    for _ in range(2):
        assert diamond.run("extract", TUESDAY, with_dependants=True) == ["extract"]
        assert [diamond.end("extract"), diamond.end("check")] == [["check"], ["load"]]
        assert diamond.end("load") == ["report"]
        assert diamond.date_of("report") == TUESDAY
        assert diamond.end("report") == []
    assert diamond.at(5 * 3600) == ["report"]
    assert diamond.date_of("report") == TODAY


def test_a_failure_in_a_chain_that_is_taken_along_is_mended_by_its_rerun(diamond):
    diamond.run("extract", TUESDAY, with_dependants=True)
    diamond.end("extract")
    assert diamond.fail("check") == []
    diamond.rerun(diamond.last("check"))
    assert [diamond.end("check"), diamond.end("load")] == [["load"], ["report"]]


@pytest.mark.parametrize("with_dependants", [False, True])
def test_a_backfill_takes_dependants_along_only_when_asked(diamond, with_dependants):
    span = {"start": at(-2 * DAY), "end": at(0), "with_dependants": with_dependants}
    job = diamond.jobs["extract"]
    backfills.start(diamond.user, job, backfills.BackfillRange(**span), diamond.now)
    diamond.started()
    while diamond.running:
        diamond.end(next(iter(diamond.running)))
    dates = [run.business_date for run in diamond.runs("report")]
    assert dates == [TODAY - timedelta(2), TODAY - timedelta(1)] * with_dependants
    assert len(diamond.runs("aged")) == 1


def test_only_a_term_on_a_result_takes_a_date(world):
    world.add("a")
    with pytest.raises(Invalid, match="takes no date"):
        world.add("b", "n(a, date)")
