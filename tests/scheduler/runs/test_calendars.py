from datetime import date

import pytest

from portal.calendars import editing as calendars
from portal.scheduler.actions import lifecycle, maintenance, manual_runs
from portal.scheduler.runs.job_status import next_runs, status_of
from tests.support import make
from tests.support.make import at, end, runs_of, tick


@pytest.fixture
def closed(admin):
    return calendars.create(admin, calendars.NewCalendar(name="closed", holidays="NYSE"), at(0))


# In 2035 the exchange is shut on Monday 1 and 15 January, 19 February and Friday 23 March.
@pytest.mark.parametrize(
    ("schedule", "days"),
    [
        ({"cron": "0 9 * * MON", "except_on": "closed"}, ["01-08", "01-22", "01-29"]),
        ({"cron": "0 9 * * *", "only_on": "closed"}, ["01-01", "01-15", "02-19"]),
        (
            {"cron": "0 9 15,17 * *", "except_on": "closed", "move": "before"},
            ["01-12", "01-17", "02-15"],
        ),
        (
            {"cron": "0 9 13-15 * *", "except_on": "closed", "move": "after"},
            ["01-16", "02-13", "02-14"],
        ),
        (
            {"cron": "0 9 * * *", "except_on": "closed", "business_day": 3},
            ["01-04", "02-05", "03-05"],
        ),
        ({"cron": "0 9 * * *", "business_day": -1}, ["01-31", "02-28", "03-30"]),
    ],
)
def test_next_runs(admin, closed, schedule, days):
    job = make.job(admin, schedule=schedule)
    assert [f"{slot:%m-%d}" for slot in next_runs(job, status_of(job), at(0), 3)] == days
    assert f"{status_of(job).next_slot_at:%m-%d}" == days[0]


def test_editing_a_calendar_replans_its_jobs(admin, closed):
    job = make.job(admin, schedule={"cron": "0 9 * * *", "only_on": "closed"}, now=at(days=1))
    calendars.change(admin, closed, calendars.Contents(dates=[date(2035, 1, 3)]), at(days=1))
    lifecycle.follow_calendars(at(days=1))
    assert status_of(job).next_slot_at == at(days=2, hours=9)


def test_work_outside_its_window_is_held_in_order(admin):
    job = make.job(admin, window={"start": "22:00", "end": "06:00", "days": ["tue"]})
    asked = [manual_runs.run_ad_hoc(admin, job, manual_runs.AdHoc(), at(n)).id for n in range(2)]
    assert tick(at(5)) == tick(at(-1, days=1, hours=22)) == []
    assert "Waits for its window, 22:00 to 06:00 on Tue" in runs_of(job)[0].reason
    [first] = tick(at(days=1, hours=22))
    end(first, at(days=2, hours=6))
    assert [first.run_id, *(work.run_id for work in tick(at(59, days=2, hours=6)))] == asked


def test_maintenance_holds_a_pool_until_it_is_ended(admin):
    job = make.job(admin, schedule={"every": 60})
    window = maintenance.declare(
        admin,
        maintenance.Maintenance(pool="default", ends_at=at(9000), reason="Disks"),
        at(0),
    )
    assert tick(at(60)) == [] and "Disks" in runs_of(job)[0].reason
    maintenance.end(admin, window, at(70))
    assert len(tick(at(70))) == 1
