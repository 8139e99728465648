import csv
import io
import tracemalloc
from datetime import timedelta

import openpyxl
import pytest

from portal.accounts import audit
from portal.clock import utcnow
from portal.db import db, transaction
from portal.insight import duties, report_files, reports, timings
from portal.tasks.working import work_on_next
from tests.support import make

FORMULAS = ["=1+1", "{=SUM(1)}", "+1+1", "@A1"]


def built(api, **asked):
    report = api("POST", "/reports", asked)
    assert report["download"] is None
    assert work_on_next(duties.TASKS, utcnow())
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
    make.tick(start + timedelta(seconds=1)), make.query(start)
    timings.store([event(start)], 0)
    assert len(built(api, kind=kind).splitlines()) == 2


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
        reports.ask(admin, reports.Request(kind="timings"), utcnow())
        tracemalloc.start()
        work_on_next(duties.TASKS, utcnow())
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 2 * peaks[1]


def test_off_peak_waits(admin):
    reports.ask(admin, reports.Request(kind="runs", when="off_peak"), make.at(hours=12))
    assert not work_on_next(duties.TASKS, make.at(hours=13))
    assert work_on_next(duties.TASKS, make.at(hours=36))


def test_scheduled_reports_cover_every_moment_once(admin):
    reports.ask(admin, reports.Request(kind="runs", when="schedule", cron="0 6 * * *"), make.T0)
    for hours in (5, 6, 7, 31):
        reports.ask_for_those_due(make.at(hours=hours))
    spans = db.session.query(reports.Report.since, reports.Report.until).order_by("since").all()
    assert spans == [(make.T0, make.at(hours=6)), (make.at(hours=6), make.at(hours=31))]


def test_a_developer_cannot_report_on_the_desk(developer, api_as):
    api_as(developer)("POST", "/reports", {"kind": "desk"}, 403)
