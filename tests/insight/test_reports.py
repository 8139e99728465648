import csv
import io
import tracemalloc
from datetime import datetime, timedelta

import openpyxl
import pytest
import sqlalchemy as sa

from portal.accounts import audit, teams
from portal.clock import utcnow
from portal.db import db, transaction
from portal.insight import background_loops, report_files, reports, timings
from portal.outbox.models import OutgoingMessage
from portal.scheduler.actions import manual_runs
from portal.scheduler.runs.models import RunState
from portal.tasks.runner import work_on_next
from tests.support import make
from tests.support.client import text_of

FORMULAS = ["=1+1", "{=SUM(1)}", "+1+1", "@A1"]


def built(api, **asked):
    report = api("POST", "/reports", asked)
    assert report["download"] is None
    assert work_on_next(background_loops.TASKS, utcnow())
    path = f"/api/v1/reports/{report['id']}/download"
    return api.client.get(path, headers=api.headers).data


@pytest.fixture
def formulas(admin):
    with transaction():
        for each in FORMULAS:
            audit.record(admin, "test", each, utcnow())


def test_a_formula_stays_text_in_xlsx(formulas, api):
    sheet = openpyxl.load_workbook(io.BytesIO(built(api, kind="audit", format="XLSX"))).active
    cells = [row[4] for row in sheet.iter_rows() if row[3].value == "test"]
    assert [(cell.value, cell.data_type) for cell in cells] == [(each, "s") for each in FORMULAS]


def test_a_formula_stays_text_in_csv(formulas, api):
    rows = csv.DictReader(io.StringIO(built(api, kind="audit").decode("utf-8-sig")))
    subjects = [row["subject"] for row in rows if row["action"] == "test"]
    assert subjects == ["'=1+1", "{=SUM(1)}", "'+1+1", "'@A1"]


@pytest.mark.parametrize("kind", ["runs", "desk", "timings"])
def test_every_kind_has_its_rows(kind, admin, api):
    start = utcnow() - timedelta(hours=1)
    make.job(admin, start, schedule={"at": start + timedelta(seconds=1)})
    make.tick(start + timedelta(seconds=1))
    make.query(start)
    timings.store([event(start)], 0)
    assert len(built(api, kind=kind).splitlines()) == 2


@pytest.mark.parametrize(("until", "rows"), [("2026-03-02T14:26", 1), ("2026-03-02", 2)])
def test_a_period_includes_all_of_the_minute_or_day_at_which_it_ends(admin, browse_as, until, rows):
    for posted in ("2026-03-02T14:26:10Z", "2026-03-02T14:27:00Z", "2026-03-03T00:00:00Z"):
        make.query(datetime.fromisoformat(posted))
    browse_as(admin).submit("/reports", {"kind": "desk", "until": until})
    assert work_on_next(background_loops.TASKS, utcnow())
    assert db.session.scalars(sa.select(reports.Report)).one().task.done == rows


def event(at):
    names = ("environment", "source", "component", "operation")
    return dict.fromkeys(names, "x" * 50) | {"at": at.timestamp()}


@pytest.mark.parametrize("backend", ["sqlite"])
def test_memory_does_not_grow_with_rows(admin, monkeypatch):
    monkeypatch.setattr(report_files, "BATCH", 100)
    monkeypatch.setattr(report_files, "PART", 2**14)
    peaks = []
    for count in (1000, 1000, 10_000):
        timings.store([event(utcnow())] * count, 0)
        reports.request_report(admin, reports.ReportRequest(kind="timings"), utcnow())
        tracemalloc.start()
        work_on_next(background_loops.TASKS, utcnow())
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 2 * peaks[1]


def test_off_peak_waits(admin):
    reports.request_report(
        admin, reports.ReportRequest(kind="runs", when="off_peak"), make.at(hours=12)
    )
    assert not work_on_next(background_loops.TASKS, make.at(hours=13))
    assert work_on_next(background_loops.TASKS, make.at(hours=36))


def test_scheduled_reports_cover_every_moment_once(admin):
    reports.request_report(
        admin, reports.ReportRequest(kind="runs", when="schedule", cron="0 6 * * *"), make.T0
    )
    for hours in (5, 6, 7, 31):
        reports.queue_due_reports(make.at(hours=hours))
    spans = db.session.query(reports.Report.since, reports.Report.until).order_by("since").all()
    assert spans == [(make.T0, make.at(hours=6)), (make.at(hours=6), make.at(hours=31))]


def test_a_developer_cannot_report_on_the_desk(developer, api_as):
    api_as(developer)("POST", "/reports", {"kind": "desk"}, 403)


def test_a_runs_duration_leaves_out_the_wait_between_retries(admin, api):
    start = utcnow() - timedelta(hours=1)
    job = make.job(admin, start, retries=1, retry_delay=600)
    manual_runs.run_ad_hoc(admin, job, manual_runs.AdHoc(), start)
    make.end(*make.tick(start), start + timedelta(seconds=2), RunState.FAILED)
    make.end(*make.tick(start + timedelta(seconds=602)), start + timedelta(seconds=605))
    [row] = csv.DictReader(io.StringIO(built(api, kind="runs").decode("utf-8-sig")))
    assert float(row["duration_seconds"]) == 5


DAILY = {"kind": "runs", "when": "schedule", "cron": "0 6 * * *"}


def test_a_scheduled_report_follows_its_team_through_a_rename(admin, developer, api_as):
    team = teams.by_name("main")
    reports.request_report(developer, reports.ReportRequest(**DAILY, team="main"), make.T0)
    teams.change(admin, team, teams.TeamSettings(name="finance"), make.T0)
    teams.create(admin, teams.TeamName(name="main"), make.T0)
    reports.queue_due_reports(make.at(hours=6))
    assert db.session.scalars(sa.select(reports.Report.teams)).all() == [[team.id]]
    [shown] = api_as(developer)("GET", "/reports/standing")["items"]
    assert (shown["asked"]["team"], shown["next_at"]) == ("finance", "2035-01-02T06:00:00.000Z")


def test_the_owner_is_told_why_a_scheduled_report_stopped(developer, browse_as, with_smtp):
    reports.request_report(developer, reports.ReportRequest(**DAILY, team="main"), make.T0)
    with transaction():
        developer.teams = []
    for hours in (6, 30):
        reports.queue_due_reports(make.at(hours=hours))
    stopped = sa.select(OutgoingMessage.recipient).where(
        OutgoingMessage.subject == "Scheduled runs report: stopped"
    )
    assert db.session.scalars(stopped).all() == [developer.email]
    client = browse_as(developer)
    assert "Scheduled runs report : failed" in text_of(client.get("/calendars"))
    assert "stopped. You no longer have access to its data." in text_of(client.get("/reports"))


def test_a_broken_scheduled_report_stops_no_other(admin):
    broken, sound = (
        reports.request_report(admin, reports.ReportRequest(**DAILY), make.T0) for _ in range(2)
    )
    with transaction():
        broken.asked = broken.asked | {"timezone": "Atlantis"}
    reports.queue_due_reports(make.at(hours=6))
    assert (broken.next_at, sound.next_at) == (None, make.at(hours=30))
    assert broken.stopped_because.startswith("An internal error")
    assert db.session.query(reports.Report).count() == 1


@pytest.mark.parametrize("seen_at", ["/reports", "/tasks/{}", "/reports/{}/download"])
def test_an_off_peak_report_is_announced_until_it_is_seen(admin, browse_as, seen_at):
    asked_at = utcnow() - timedelta(days=2)
    report = reports.request_report(
        admin, reports.ReportRequest(kind="runs", when="off_peak"), asked_at
    )
    assert work_on_next(background_loops.TASKS, utcnow())
    client = browse_as(admin)
    banner = f"{report.task.title} : done."
    client.get("/reports", headers={"HX-Request": "true", "HX-Target": "live_reports"})
    assert banner in text_of(client.get("/calendars"))
    client.get(seen_at.format(report.id))
    assert banner not in text_of(client.get("/calendars"))


@pytest.mark.parametrize(
    ("asked", "notice"),
    [
        ({"when": "now"}, "The report is being built."),
        ({"when": "off_peak"}, "The report will be built off-peak, on"),
        (DAILY, "The report is scheduled."),
    ],
)
def test_the_page_says_when_a_report_is_built(admin, browse_as, asked, notice):
    client = browse_as(admin)
    answer = client.get(client.submit("/reports", {"kind": "runs"} | asked).location)
    assert notice in text_of(answer)


def test_a_report_is_asked_for_once_for_each_key(api):
    first, second = (
        api("POST", "/reports", DAILY, 202, {"Idempotency-Key": "k"}) for _ in range(2)
    )
    assert api("GET", "/reports/standing")["items"] == [first] == [second]


@pytest.mark.parametrize("cron", ["2am", "0 0 2 * * * 2020"])
def test_the_scheduler_refuses_a_bad_off_peak_time(new_site, cron):
    done = new_site(ROTA_OFF_PEAK=cron).command("scheduler", check=False)
    assert (done.returncode, "ROTA_OFF_PEAK is wrong" in done.stderr) == (2, True)
