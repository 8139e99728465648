"""Writes a report's file a batch of rows at a time, so that any size takes the same memory."""

import io
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import IO, Any, NamedTuple

import sqlalchemy as sa
from defusedcsv import csv

from portal.accounts.audit import Entry
from portal.accounts.models import Team
from portal.clock import utcnow
from portal.db import db
from portal.desk.models import Query, Topic
from portal.desk.queries import export
from portal.insight.reports import Report, ReportPart
from portal.insight.timings import Timing
from portal.scheduler.jobs.models import Job
from portal.scheduler.runs.models import Run
from portal.tasks.runner import Progress
from portal.text import iso
from portal.timetable.words import plural

BATCH = 5000
SHEET_ROWS = 1_048_576
PART = 2**20
# The lease is long because packing a large workbook is one call, which cannot renew it.
LEASE = timedelta(minutes=10)


class _Source(NamedTuple):
    """Where the rows of one kind of report come from."""

    query: sa.Select[*tuple[Any, ...]]  # its first column is a unique integer
    dated_by: sa.SQLColumnExpression[datetime]
    team_id: sa.SQLColumnExpression[int | None] | None


def _source(report: Report) -> _Source:
    if report.kind == "runs":
        columns = (
            Run.version,
            Run.trigger,
            Run.state,
            Run.slots,
            Run.due_at,
            Run.started_at,
            Run.finished_at,
            Run.attempts,
            Run.exit_code,
            Run.pool,
            Run.reason,
            sa.case((Run.finished_at.is_not(None), Run.run_seconds)).label("duration_seconds"),
        )
        return _Source(
            sa.select(Run.id, Team.name.label("team"), Job.name.label("job"), *columns)
            .join(Job, Job.id == Run.job_id)
            .join(Team),
            Run.due_at,
            Run.team_id,
        )
    if report.kind == "audit":
        return _Source(
            sa.select(Entry.id, Entry.at, Entry.actor, Entry.action, Entry.subject, Entry.detail),
            Entry.at,
            Entry.team_id,
        )
    if report.kind == "timings":
        return _Source(
            sa.select(*(each for each in Timing.__table__.c if each.name != "team_id")),
            Timing.at,
            Timing.team_id,
        )
    # A desk report names no customer, because the file would outlive the customer's erasure.
    times = (Query.posted_at, Query.first_started_at, Query.promised_from, Query.promised_to)
    return _Source(
        sa.select(
            Query.number, Topic.name.label("topic"), Query.state, *times, Query.rating
        ).outerjoin(Topic),
        Query.posted_at,
        None,
    )


def _rows(report: Report, progress: Progress) -> Iterator[Sequence[object]]:
    """Yields the column names and then the rows, and records the progress after each batch."""
    query, dated, team = _source(report)
    query = query.where(dated >= report.since, dated < report.until)
    if team is not None and report.teams is not None:
        desk = Entry.action.startswith("desk.") if report.of_the_desk else sa.false()
        query = query.where(team.in_(report.teams) | desk)
    key = query.selected_columns[0]
    total, low, high = db.session.execute(
        query.with_only_columns(sa.func.count(), sa.func.min(key), sa.func.max(key))
    ).one()
    is_desk = report.kind == "desk"
    yield [column.name for column in query.selected_columns] + export.COLUMNS * is_desk
    done = 0
    # Each batch is a range of the key, so that none has to sort or search the rows after it.
    for start in range(low or 0, (high or -1) + 1, BATCH):
        rows = db.session.execute(
            query.where(key >= start, key < start + BATCH).order_by(key)
        ).all()
        if is_desk:
            service = export.rows([row.number for row in rows], utcnow())
            yield from ([*row, *service.get(row.number, ())] for row in rows)
        else:
            yield from rows
        done += len(rows)
        with progress.step(LEASE) as task:
            task.done, task.total = done, max(total, done)


def _write_csv(rows: Iterable[Sequence[object]], file: IO[bytes]) -> None:
    text = io.TextIOWrapper(file, "utf-8-sig", newline="")
    writer = csv.writer(text)
    for row in rows:
        writer.writerow([iso(cell) if isinstance(cell, datetime) else cell for cell in row])
    text.detach()


def _write_xlsx(rows: Iterator[Sequence[object]], file: IO[bytes]) -> None:
    import xlsxwriter

    text_stays_text = {"strings_to_formulas": False, "strings_to_urls": False}
    dates = {"remove_timezone": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
    with xlsxwriter.Workbook(
        file, {"constant_memory": True, "use_zip64": True, **text_stays_text, **dates}
    ) as book:
        header = [
            f"{name} (UTC)" if str(name).endswith(("at", "_from", "_to")) else name
            for name in next(rows)
        ]

        def new_sheet() -> Any:
            sheet = book.add_worksheet()
            sheet.set_column(0, len(header), 19)
            sheet.write_row(0, 0, header)
            return sheet

        sheet, line = new_sheet(), 1
        for row in rows:
            if line == SHEET_ROWS:
                sheet, line = new_sheet(), 1
            for column, cell in enumerate(row):
                # write() would treat "{=...}" as a formula, whatever the workbook's options say.
                (sheet.write_string if isinstance(cell, str) else sheet.write)(line, column, cell)
            line += 1


def build(progress: Progress) -> str:
    """The handler of a report's task."""
    report, progress.always_mail = db.session.get_one(Report, progress.task.id), True
    with tempfile.TemporaryFile() as file:
        (_write_xlsx if report.format == "xlsx" else _write_csv)(_rows(report, progress), file)
        file.seek(0)
        with progress.step():
            db.session.execute(sa.delete(ReportPart).filter_by(report_id=report.id))
        for number, data in enumerate(iter(lambda: file.read(PART), b"")):
            with progress.step():
                db.session.execute(
                    sa.insert(ReportPart).values(report_id=report.id, number=number, data=data)
                )
    return f"The report has {plural(progress.task.done, 'row')}, and is kept for 30 days."
