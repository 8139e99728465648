"""The system page, and its API."""

from datetime import datetime

import sqlalchemy as sa
from flask import Blueprint, Response
from pydantic import Field

from portal import derived_data
from portal.accounts.models import Team
from portal.clock import utcnow
from portal.db import db, get
from portal.fields import Moment, parse
from portal.ops import retention, system_health
from portal.runtime import heartbeats
from portal.runtime.heartbeats import Process, ProcessKind, WorkerRole
from portal.scheduler.actions import maintenance, pools
from portal.scheduler.runs.admission import maintenance_windows
from portal.scheduler.runs.admission.models import MaintenanceWindow
from portal.web.access import actor, admins
from portal.web.api import Output, api_blueprint
from portal.web.edit_form import EditForm
from portal.web.forms import Form
from portal.web.idempotency import idempotent
from portal.web.pages import redirect_to

blueprint = Blueprint("system", __name__, url_prefix="/system")
api = api_blueprint("system")


class ProcessInfo(Output):
    id: str
    kind: ProcessKind
    version: str
    only: WorkerRole | None = Field(
        description="Set for a worker that does only runs or only chores."
    )
    pools: list[str]
    capacity: int
    draining: bool
    told_to_drain: bool
    skew: float
    seen_at: Moment


class MaintenanceWindowInfo(Output):
    id: int
    pool: str | None
    starts_at: Moment
    # Not a `Moment`, whose years end before a hold does.
    ends_at: datetime = Field(description="In the year 2200 for the hold after a restore.")
    reason: str
    after_restore: bool


class BreakerInfo(Output):
    target: str
    team_id: int = Field(description="0 for Rota's own calls, such as to the mail server.")
    pool: str
    since: Moment


class SystemInfo(Output):
    warnings: list[str]
    processes: list[ProcessInfo]
    pools: list[system_health.PoolLoad]
    queues: dict[str, int] | None
    breakers: list[BreakerInfo]
    closures: list[MaintenanceWindowInfo] = Field(validation_alias="maintenance_windows")
    being_built: dict[str, float] = Field(
        description="The share that is done of each kind of derived data that is not complete."
    )


@blueprint.app_template_global()
def why_nothing_starts() -> list[str]:
    """Notices for the first page and the job list, when no run can start anywhere."""
    now = utcnow()
    held = [each for each in maintenance_windows.in_force(now) if not each.pool]
    notices = [
        maintenance_windows.HELD_AFTER_RESTORE
        if each.after_restore
        else f"Maintenance: {each.reason}"
        for each in held
    ]
    alive = {process.kind for process in heartbeats.alive()}
    notices += [] if ProcessKind.SCHEDULER in alive else ["No scheduler is alive."]
    has_executor = alive & {ProcessKind.WORKER, ProcessKind.AGENT}
    return notices + ([] if has_executor else ["No worker is alive."])


def _retention_form(posted: bool) -> EditForm:
    return EditForm(retention.current().model_dump(), posted)


def _page(form: Form, section: str = "") -> Response:
    kept = form if section == "keeping" else _retention_form(posted=False)
    return form.page(
        "ops/system.html",
        health=system_health.health(utcnow()),
        being_built=derived_data.being_built(),
        now=utcnow(),
        section=section,
        kept=kept,
        pools=pools.known_pools(),
        teams=dict(db.session.execute(sa.select(Team.id, Team.name)).all()),
    )


@blueprint.get("")
@admins
def show() -> Response:
    return _page(Form())


@blueprint.post("/keeping")
@admins
def change_retention() -> Response:
    form = _retention_form(posted=True)
    with form.attempt():
        form.require_current()
        days = {name: form.text(name).strip() or None for name in retention.Retention.model_fields}
        changed = retention.change(actor(), parse(retention.Retention, days), utcnow())
        return redirect_to("system.show", "Saved." if changed else "Nothing was changed.")
    return _page(form, "keeping")


@blueprint.post("/<any(maintenance, pools):section>")
@admins
def change(section: str) -> Response:
    form, now = Form(), utcnow()
    with form.attempt():
        if section == "maintenance":
            span = {name: form.moment(name) for name in ("starts_at", "ends_at")}
            maintenance.declare(actor(), form.parse(maintenance.Maintenance, **span), now)
            changed = True
        else:
            changed = pools.limit_pool(actor(), form.parse(pools.PoolLimit), now)
        return redirect_to("system.show", "Saved." if changed else "Nothing was changed.")
    return _page(form, section)


@blueprint.post("/closures/<int:closure_id>/end")
@admins
def end_window(closure_id: int) -> Response:
    window = get(MaintenanceWindow, closure_id, "window")
    return redirect_to(
        "system.show", describe_end(window, maintenance.end(actor(), window, utcnow()))
    )


def describe_end(window: MaintenanceWindow, ended: maintenance.Ended) -> str:
    if not ended.had_begun:
        return "The maintenance window is called off. It had not begun."
    over = "The hold is released." if window.after_restore else "The maintenance window is over."
    if not ended.still_held:
        return f"{over} Runs may start again."
    names = ", ".join(sorted(filter(None, ended.still_held)))
    where = "" if None in ended.still_held else f" in {names}"
    return f"{over} Runs are still held{where}, for another reason."


@blueprint.post("/workers/<worker_id>/<any(drain, undrain):verb>")
@admins
def drain(worker_id: str, verb: str) -> Response:
    system_health.drain(actor(), worker_id, verb == "drain", utcnow())
    return redirect_to("system.show")


@api.get("/system")
@admins
@api.output(SystemInfo)
def read_system() -> dict[str, object]:
    return vars(system_health.health(utcnow())) | {"being_built": derived_data.being_built()}


@api.post("/system/workers/<worker_id>/drain", defaults={"wanted": True})
@api.post("/system/workers/<worker_id>/undrain", defaults={"wanted": False})
@admins
@api.output(ProcessInfo)
def drain_worker(worker_id: str, wanted: bool) -> Process:
    return system_health.drain(actor(), worker_id, wanted, utcnow())


@api.post("/system/maintenance")
@admins
@api.input(maintenance.Maintenance, arg_name="body")
@idempotent
@api.output(MaintenanceWindowInfo, 201)
def declare_maintenance(body: maintenance.Maintenance) -> MaintenanceWindow:
    return maintenance.declare(actor(), body, utcnow())


@api.post("/system/closures/<int:closure_id>/end")
@admins
@api.output(MaintenanceWindowInfo)
def end_maintenance_or_hold(closure_id: int) -> MaintenanceWindow:
    maintenance.end(actor(), window := get(MaintenanceWindow, closure_id, "window"), utcnow())
    return window


@api.put("/system/pools")
@admins
@api.input(pools.PoolLimit, arg_name="body")
@api.output(pools.PoolLimit)
def limit_pool(body: pools.PoolLimit) -> pools.PoolLimit:
    pools.limit_pool(actor(), body, utcnow())
    return body


@api.patch("/system/keeping")
@admins
@api.input(retention.Retention, arg_name="body")
@api.output(retention.Retention)
def set_days_kept(body: retention.Retention) -> retention.Retention:
    retention.change(actor(), body, utcnow())
    return retention.current()
