import pytest

TIMED = "command: x\ndate_conditions: 1\n"
BOX = "insert_job: b\njob_type: b\ndate_conditions: 1\ndays_of_week: mo-fr\nstart_times: 22:00\n"
BOX += "timezone: Tokyo"
MON_TO_FRI, TUE_TO_SAT = "MON,TUE,WED,THU,FRI", "TUE,WED,THU,FRI,SAT"


@pytest.mark.parametrize(
    ("days", "expected"),
    [
        ("mo-fr", MON_TO_FRI),
        ("Monday - Friday", MON_TO_FRI),
        ("fr-mo", "MON,FRI,SAT,SUN"),
        ("su, tu-we, tu", "TUE,WED,SUN"),
        ("mo-su", "*"),
        ("all", "*"),
    ],
)
def test_days_may_be_ranges(job, days, expected):
    found = job(f"{TIMED}start_times: 06:00\ndays_of_week: {days}")
    assert found.body["schedule"]["cron"] == f"0 6 * * {expected}"


@pytest.mark.parametrize("days", ["mo/fr", "mo..fr", "motuwe", "month", "mo-", "mo to fr", ","])
def test_days_that_cannot_be_read_are_refused(job, days):
    assert "days_of_week" in job(f"{TIMED}start_times: 06:00\ndays_of_week: {days}").refusals


def test_start_mins_fire_only_inside_the_window(job):
    found = job(f'{TIMED}start_mins: 0,30 run_window: "23:00-01:00"')
    assert found.body["schedule"]["cron"] == ["0 0,1,23 * * *", "30 0,23 * * *"]


def test_many_uneven_start_times_fit_in_a_schedule(job):
    times = [(hour, minute) for minute in range(60) for hour in {minute % 24, minute // 24}]
    written = ", ".join(f"{hour}:{minute:02}" for hour, minute in times)
    assert len(job(f"{TIMED}start_times: {written}").body["schedule"]["cron"]) == 24


@pytest.mark.parametrize(
    ("name", "zone"),
    [("london", "Europe/London"), ("NewYork", "America/New_York"), ("US CENTRAL", "US/Central")],
)
def test_a_zone_may_be_named_by_its_city(job, name, zone):
    assert job(f"{TIMED}start_times: 06:00\ntimezone: {name}").body["schedule"]["timezone"] == zone


@pytest.mark.parametrize(
    ("starts", "must", "cron"),
    [
        ("start_times: 02:00", "06:00", f"0 6 * * {MON_TO_FRI}"),
        ("start_times: 22:00", "02:00", f"0 2 * * {TUE_TO_SAT}"),
        ("start_times: 22:00", "26:00", f"0 2 * * {TUE_TO_SAT}"),
        ("start_times: 23:30", "+45", f"15 0 * * {TUE_TO_SAT}"),
        ("start_mins: 0,30", "+10", f"10,40 * * * {MON_TO_FRI}"),
        ("start_times: 06:00, 12:00", "14:00", f"0 14 * * {MON_TO_FRI}"),
        (
            "start_times: 23:00, 06:00",
            "1:00, 8:00",
            [f"0 8 * * {MON_TO_FRI}", f"0 1 * * {TUE_TO_SAT}"],
        ),
    ],
)
def test_must_complete_times_are_a_deadline_on_the_jobs_days(job, starts, must, cron):
    found = job(f'{TIMED}days_of_week: mo-fr\n{starts}\nmust_complete_times: "{must}"')
    assert found.body["deadline"] == {"cron": cron, "timezone": "UTC"}
    assert found.draft.alerts[0]["events"] == ["at_risk", "deadline_missed", "recovered"]


def test_a_deadline_has_the_jobs_calendars_only_on_the_day_of_its_start(job):
    keys = f"{TIMED}run_calendar: ENDS\nexclude_calendar: HOL\nstart_times: 22:00\n"
    same_day = job(f"{keys}must_complete_times: 23:00")
    next_day = job(f"{keys}must_complete_times: 02:00")
    assert same_day.body["deadline"].items() >= {"only_on": "ends", "except_on": "hol"}.items()
    assert next_day.body["deadline"] == {"cron": "0 2 * * *", "timezone": "UTC"}
    assert "no calendars" in next_day.notes


@pytest.mark.parametrize(
    ("keys", "cron"),
    [
        ("must_complete_times: 23:00", f"0 23 * * {MON_TO_FRI}"),
        ("must_complete_times: 03:00", f"0 3 * * {TUE_TO_SAT}"),
        ("must_complete_times: +30", f"30 22 * * {MON_TO_FRI}"),
        ("date_conditions: 1\ndays_of_week: fr\nmust_complete_times: 03:00", "0 3 * * SAT"),
        (
            "date_conditions: 1\nstart_times: 01:00\nmust_complete_times: 03:00",
            f"0 3 * * {TUE_TO_SAT}",
        ),
    ],
)
def test_a_members_deadline_follows_the_nearest_box_that_has_times(job, keys, cron):
    inner = "insert_job: inner\njob_type: b\nbox_name: b"
    found = job(f"command: x\nbox_name: inner\ntimezone: Tokyo\n{keys}", f"{inner}\n{BOX}")
    assert found.body["deadline"] == {"cron": cron, "timezone": "Asia/Tokyo"}


@pytest.mark.parametrize("box", ["elsewhere", "j"])
def test_a_member_whose_box_has_no_known_times_has_a_daily_deadline(job, box):
    found = job(f"command: x\nbox_name: {box}\nmust_complete_times: 03:00")
    assert found.body["deadline"]["cron"] == "0 3 * * *"
    assert "check its days" in found.notes


@pytest.mark.parametrize("keys", ["command: x", f"{TIMED}start_mins: 0,10"])
def test_a_time_that_can_be_no_deadline_is_an_alert_for_a_long_run(job, keys):
    found = job(f"{keys}\nmust_complete_times: +15")
    assert "deadline" not in found.body
    assert found.draft.alerts[0]["limits"] == {"too_long": 900}


def test_must_start_times_are_an_alert_for_a_late_run(job):
    found = job(f"{TIMED}start_times: 23:50\nmust_start_times: 00:10")
    assert found.draft.alerts[0]["limits"] == {"late": 1200}
