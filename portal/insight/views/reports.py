"""Asking for reports and downloading them, as pages and in the API."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from flask import Blueprint, Response, stream_with_context
from pydantic import AliasPath, Field, RootModel
from sqlalchemy.orm import contains_eager

from portal.accounts import access
from portal.accounts.models import Role
from portal.clock import utcnow
from portal.db import db, get, settings, transaction
from portal.errors import Conflict, Forbidden
from portal.fields import Moment
from portal.insight import reports
from portal.insight.reports import Report, Standing
from portal.tasks.models import Task, TaskState
from portal.web.access import actor, allow
from portal.web.api import Output, api_blueprint, list_of
from portal.web.forms import Form
from portal.web.idempotency import idempotent, once_per_form
from portal.web.pages import go, reader_zone
from portal.web.paging import Paging, paged
from portal.web.security import throttle

blueprint = Blueprint("reports", __name__, url_prefix="/reports")
api = api_blueprint("reports")

reporters = allow(Role.ADMIN, Role.DEVELOPER, Role.MANAGER)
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


class StandingInfo(Output):
    standing_id: int = Field(validation_alias="id")
    asked: dict[str, Any]
    next_at: Moment | None


class Asked(RootModel[ReportInfo | StandingInfo]):
    pass


def _shown(report: Report) -> ReportInfo:
    info = ReportInfo.model_validate(report)
    info.download = (
        f"{settings().address()}/api/v1/reports/{report.id}/download"
        if info.state is TaskState.DONE
        else None
    )
    return info


def _open(report_id: int) -> Report:
    report = get(Report, report_id, "report")
    if not report.open_to(actor()):
        raise Forbidden("This report holds data that is not yours to see.")
    return report


def _mine() -> sa.Select[Report]:
    return (
        sa.select(Report)
        .join(Task)
        .where(Task.owner_id == actor().id)
        .options(contains_eager(Report.task))
    )


def _standing() -> Sequence[Standing]:
    return db.session.scalars(
        sa.select(Standing).filter_by(owner_id=actor().id).order_by(Standing.id)
    ).all()


def _ask(given: reports.Request) -> Report | Standing:
    throttle("60 per hour", "reports", str(actor().id))
    return reports.ask(actor(), given, utcnow())


@blueprint.route("", methods=["GET", "POST"])
@reporters
def index() -> Response:
    form = Form({"when": "now", "format": "csv"})

    def ask() -> Response:
        span = {name: form.moment(name) for name in ("since", "until")}
        _ask(form.parse(reports.Request, timezone=reader_zone().key, **span))
        return go("reports.index", "It is being processed. You can go on working.")

    if form.posted:
        with form.attempt():
            return once_per_form(ask)
    teams = [team.name for team in access.teams_of(actor())]
    kinds = [
        *(["runs", "timings"] if teams else []),
        *(["desk"] if Role.MANAGER in actor().roles else []),
        "audit",
    ]
    found = paged(_mine(), Form.from_query().parse(Paging, limit=20), Report.id)
    return form.page(
        "insight/reports.html", found=found, standing=_standing(), teams=teams, kinds=kinds
    )


@blueprint.get("/<int:report_id>/download")
@api.get("/reports/<int:report_id>/download")
@reporters
@api.file(*_TYPES.values())
def download(report_id: int) -> Response:
    report = _open(report_id)
    if report.task.state is not TaskState.DONE:
        raise Conflict(f"This report is {report.task.state}, so has no file.")
    if report.task.owner_id == actor().id and not report.task.seen:
        with transaction():
            report.task.seen = True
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
        standing = get(Standing, standing_id, "standing report")
        if standing.owner_id != actor().id:
            raise Forbidden("This is someone else's.")
        db.session.delete(standing)


@blueprint.post("/standing/<int:standing_id>/delete")
@reporters
def stop(standing_id: int) -> Response:
    _stop(standing_id)
    return go("reports.index", "It will not be built again.")


@api.post("/reports")
@reporters
@idempotent
@api.input(reports.Request, arg_name="body")
@api.output(Asked, 202)
def ask_for_report(body: reports.Request) -> Asked:
    made = _ask(body)
    return Asked.model_construct(
        _shown(made) if isinstance(made, Report) else StandingInfo.model_validate(made)
    )


@api.get("/reports")
@reporters
@api.input(Paging, location="query", arg_name="paging")
@api.output(list_of(ReportInfo))
def list_reports(paging: Paging) -> dict[str, Any]:
    return paged(_mine(), paging, Report.id).json(_shown)


@api.get("/reports/<int:report_id>")
@reporters
@api.output(ReportInfo)
def read_report(report_id: int) -> ReportInfo:
    return _shown(_open(report_id))


@api.get("/reports/standing")
@reporters
@api.output(list_of(StandingInfo))
def list_standing_reports() -> dict[str, Any]:
    return {"items": _standing()}


@api.delete("/reports/standing/<int:standing_id>")
@reporters
@api.output({}, 204)
def stop_standing_report(standing_id: int) -> str:
    _stop(standing_id)
    return ""
