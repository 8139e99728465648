"""Asking for reports and downloading them, as pages and in the API."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from flask import Blueprint, Response, jsonify, make_response, stream_with_context
from pydantic import AliasPath, Field, RootModel
from sqlalchemy.orm import contains_eager, joinedload

from portal.accounts import access
from portal.accounts.models import Right, Role, Scope
from portal.clock import utcnow
from portal.db import db, get, settings, transaction
from portal.errors import Conflict, Forbidden
from portal.fields import Moment
from portal.insight import reports
from portal.insight.reports import Report, ScheduledReport
from portal.tasks.models import Task, TaskState, mark_seen
from portal.web.access import VIEWERS, actor, allow
from portal.web.api import Output, api_blueprint, list_of
from portal.web.forms import Form
from portal.web.idempotency import once_per_key, takes_a_key
from portal.web.pages import htmx, reader_zone, redirect_to
from portal.web.paging import Paging, paged
from portal.web.security import throttle

blueprint = Blueprint("reports", __name__, url_prefix="/reports")
api = api_blueprint("reports")

reporters = allow(*VIEWERS, Role.MANAGER, scope=Scope.RUN)
_TYPES = {
    "csv": "text/csv",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


class ReportInfo(Output):
    id: int
    kind: str
    format: str
    since: Moment
    until: Moment
    state: TaskState = Field(validation_alias=AliasPath("task", "state"))
    rows: int = Field(validation_alias=AliasPath("task", "done"))
    outcome: str | None = Field(validation_alias=AliasPath("task", "outcome"))
    download: str | None = None


class ScheduledReportInfo(Output):
    standing_id: int = Field(validation_alias="id")
    asked: dict[str, Any] = Field(validation_alias="request")
    next_at: Moment | None
    stopped_because: str | None


class RequestedReport(RootModel[ReportInfo | ScheduledReportInfo]):
    pass


def _report_info(report: Report) -> ReportInfo:
    info = ReportInfo.model_validate(report)
    info.download = (
        f"{settings().address()}/api/v1/reports/{report.id}/download"
        if info.state is TaskState.DONE
        else None
    )
    return info


def _visible_report(report_id: int) -> Report:
    report = get(Report, report_id, "report")
    if not report.is_visible_to(actor()):
        raise Forbidden("You do not have access to all of the data in this report.")
    return report


def _own_reports() -> sa.Select[Report]:
    return (
        sa.select(Report)
        .join(Task)
        .where(Task.is_own(actor()))
        .options(contains_eager(Report.task))
    )


def _own_scheduled_reports() -> Sequence[ScheduledReport]:
    own = sa.select(ScheduledReport).filter_by(owner_id=actor().id).order_by(ScheduledReport.id)
    if team_id := actor().token_team_id:
        own = own.filter_by(team_id=team_id)
    return db.session.scalars(own.options(joinedload(ScheduledReport.team))).all()


def _throttle() -> None:
    throttle("60 per hour", "reports", str(actor().id))


def _notice(report: Report | ScheduledReport) -> str:
    if isinstance(report, ScheduledReport):
        return "The report is scheduled."
    if report.task.next_try_at and report.task.next_try_at > report.task.created_at:
        start = report.task.next_try_at.astimezone(reader_zone())
        return f"The report will be built off-peak, on {start:%-d %b at %H:%M}. Rota will tell you when it is ready."
    return "The report is being built. You can go on working."


@blueprint.route("", methods=["GET", "POST"])
@reporters
def index() -> Response:
    form = Form({"when": "now", "format": "csv"})
    if form.posted:
        with form.attempt():
            span = {"since": form.moment("since"), "until": form.last_moment("until")}
            request = form.parse(reports.ReportRequest, timezone=reader_zone().key, **span)
            _throttle()
            return redirect_to(
                "reports.index", _notice(reports.request_report(actor(), request, utcnow()))
            )
    teams = [team.name for team in access.teams_of(actor(), Right.READ)]
    is_manager = Role.MANAGER in actor().roles
    kinds = [
        *(["runs", "timings"] if teams else []),
        *(["desk"] if is_manager else []),
        *(["audit"] if teams or is_manager else []),
    ]
    found = paged(_own_reports(), Form.from_query().parse(Paging, limit=20), Report.id)
    response = form.page(
        "insight/reports.html",
        found=found,
        scheduled=_own_scheduled_reports(),
        teams=teams,
        kinds=kinds,
    )
    if not htmx:  # a poll may come from a tab that nobody is looking at
        mark_seen(actor(), (report.task for report in found.rows))
    return response


@blueprint.get("/<int:report_id>/download")
@api.get("/reports/<int:report_id>/download")
@reporters
@api.file(*_TYPES.values())
def download(report_id: int) -> Response:
    report = _visible_report(report_id)
    if report.task.state is not TaskState.DONE:
        raise Conflict(f"This report is {report.task.state}, so it has no file.")
    mark_seen(actor(), [report.task])
    headers = {
        "Content-Disposition": f"attachment; filename={report.kind}-{report.id}.{report.format}"
    }
    return Response(
        stream_with_context(reports.contents(report.id)),
        mimetype=_TYPES[report.format],
        headers=headers,
    )


def _stop(standing_id: int) -> None:
    with transaction():
        scheduled = get(ScheduledReport, standing_id, "scheduled report")
        if scheduled.owner_id != actor().id:
            raise Forbidden("Only the person who scheduled this report can stop it.")
        if actor().token_team_id not in (None, scheduled.team_id):
            raise Forbidden("This token is for one team, and this report is not.")
        db.session.delete(scheduled)


@blueprint.post("/standing/<int:standing_id>/delete")
@reporters
def stop(standing_id: int) -> Response:
    _stop(standing_id)
    return redirect_to("reports.index", "The report will not be built again.")


@api.post("/reports")
@reporters
@takes_a_key
@api.input(reports.ReportRequest, arg_name="body")
@api.output(RequestedReport, 202)
def ask_for_report(body: reports.ReportRequest) -> Response:
    _throttle()
    now = utcnow()
    start = reports.first_build_time(body, now)

    def save() -> Response:
        report = reports.save(actor(), body, start, now)
        info = (
            _report_info(report)
            if isinstance(report, Report)
            else ScheduledReportInfo.model_validate(report)
        )
        return make_response(jsonify(info.model_dump(mode="json")), 202)

    return once_per_key(save)


@api.get("/reports")
@reporters
@api.input(Paging, location="query", arg_name="paging")
@api.output(list_of(ReportInfo))
def list_reports(paging: Paging) -> dict[str, Any]:
    return paged(_own_reports(), paging, Report.id).json(_report_info)


@api.get("/reports/<int:report_id>")
@reporters
@api.output(ReportInfo)
def read_report(report_id: int) -> ReportInfo:
    return _report_info(_visible_report(report_id))


@api.get("/reports/standing")
@reporters
@api.output(list_of(ScheduledReportInfo))
def list_standing_reports() -> dict[str, Any]:
    return {"items": _own_scheduled_reports()}


@api.delete("/reports/standing/<int:standing_id>")
@reporters
@api.output({}, 204)
def stop_standing_report(standing_id: int) -> str:
    _stop(standing_id)
    return ""
