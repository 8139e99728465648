"""The Machines page, and its API."""

from collections import defaultdict
from typing import Any

import sqlalchemy as sa
from flask import Blueprint, Response
from pydantic import Field

from portal.agent.connection import checked_url
from portal.clock import utcnow
from portal.db import db, get, settings
from portal.errors import Invalid
from portal.executor.attempt import AttemptState
from portal.fields import Moment
from portal.machines import enrolment, status
from portal.machines.enrolment import IssuedToken, NewToken
from portal.machines.models import Machine
from portal.machines.status import MachineState, MachineStatus
from portal.scheduler.actions import machines, pools
from portal.scheduler.jobs.models import Job
from portal.scheduler.runs.models import Attempt, Run, open_attempts_in
from portal.web.access import actor, admins
from portal.web.api import Output, api_blueprint, list_of
from portal.web.forms import Form
from portal.web.pages import page, redirect_to

blueprint = Blueprint("machines", __name__, url_prefix="/machines")
api = api_blueprint("machines")


class HeldRun(Output):
    id: int
    job: str


class MachineInfo(Output):
    id: int
    name: str
    pool: str
    state: MachineState
    refusal: str | None = Field(description="Why the portal cannot serve its agent's version.")
    version: str | None = None
    capacity: int | None = None
    load_average: float | None = Field(None, description="Over a minute, while its agent is alive.")
    skew: float | None = Field(None, description="Seconds by which its clock is ahead.")
    seen_at: Moment | None = None
    is_alive: bool
    drained: bool
    runs: list[HeldRun]


class TokenInfo(Output):
    token: str
    pool: str
    expires_at: Moment
    command: str = Field(description="To be run on the machine.")


def _described(found: list[MachineStatus]) -> list[MachineInfo]:
    running = sa.select(Attempt.worker, Run.id, Job.name).join_from(Attempt, Run).join(Job)
    running = running.where(open_attempts_in(AttemptState.RUNNING)).order_by(Run.id)
    held: dict[str | None, list[HeldRun]] = defaultdict(list)
    for worker, run_id, job in db.session.execute(running):
        held[worker].append(HeldRun(id=run_id, job=job))
    return [_info(each, held[each.machine.process_id]) for each in found]


def _info(its: MachineStatus, runs: list[HeldRun]) -> MachineInfo:
    machine, process = its.machine, its.process
    fields = {name: getattr(machine, name) for name in ("id", "name", "pool", "refusal", "drained")}
    if process:
        fields |= {name: getattr(process, name) for name in ("version", "capacity", "seen_at")}
    if process and its.is_alive:
        fields |= {"load_average": process.load_average, "skew": process.skew}
    return MachineInfo(**fields, state=its.state, is_alive=its.is_alive, runs=runs)


def _agents_accept_the_address() -> bool:
    try:
        return bool(checked_url(settings().address()))
    except Invalid:
        return False


def _page(form: Form, issued: IssuedToken | None = None) -> Response:
    return form.page(
        "machines/index.html",
        machines=_described(status.listed(utcnow())),
        tokens=enrolment.unused_tokens(utcnow()),
        pools=pools.known_pools(),
        issued=issued,
        address=settings().address(),
        address_is_usable=_agents_accept_the_address(),
    )


@blueprint.get("")
@admins
def index() -> Response:
    return _page(Form())


@blueprint.post("")
@admins
def add() -> Response:
    form = Form()
    with form.attempt():
        return _page(form, enrolment.create_token(actor(), form.parse(NewToken), utcnow()))
    return _page(form)


@blueprint.post("/tokens/<int:token_id>/cancel")
@admins
def cancel_token(token_id: int) -> Response:
    enrolment.cancel_token(actor(), token_id, utcnow())
    return redirect_to("machines.index", "The token is cancelled.")


@blueprint.post("/<int:machine_id>/<any(drain, undrain):verb>")
@admins
def drain(machine_id: int, verb: str) -> Response:
    machine, changed = machines.drain(actor(), machine_id, verb == "drain", utcnow())
    done = "finishes its runs, and takes no more" if machine.drained else "may take runs again"
    return redirect_to(
        "machines.index", f"{machine.name} {done}." if changed else "Nothing was changed."
    )


@blueprint.get("/<int:machine_id>/revoke")
@admins
def confirm_revoke(machine_id: int) -> Response:
    [machine] = _described([status.of(get(Machine, machine_id, "machine"))])
    return page("machines/revoke.html", machine=machine)


@blueprint.post("/<int:machine_id>/revoke")
@admins
def revoke(machine_id: int) -> Response:
    machine, changed = machines.revoke(actor(), machine_id, utcnow())
    return redirect_to(
        "machines.index", f"{machine.name} {'is' if changed else 'was already'} revoked."
    )


@api.get("/machines")
@admins
@api.output(list_of(MachineInfo))
def list_machines() -> dict[str, Any]:
    return {"items": _described(status.listed(utcnow()))}


@api.post("/machines/tokens")
@admins
@api.input(NewToken, arg_name="body")
@api.output(TokenInfo, 201)
def create_token(body: NewToken) -> IssuedToken:
    return enrolment.create_token(actor(), body, utcnow())


@api.post("/machines/<int:machine_id>/drain", defaults={"wanted": True})
@api.post("/machines/<int:machine_id>/undrain", defaults={"wanted": False})
@admins
@api.output(MachineInfo)
def drain_machine(machine_id: int, wanted: bool) -> MachineInfo:
    machine, _ = machines.drain(actor(), machine_id, wanted, utcnow())
    return _described([status.of(machine)])[0]


@api.post("/machines/<int:machine_id>/revoke")
@admins
@api.output(MachineInfo)
def revoke_machine(machine_id: int) -> MachineInfo:
    machine, _ = machines.revoke(actor(), machine_id, utcnow())
    return _described([status.of(machine)])[0]
