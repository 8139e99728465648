"""A team's resources, as a page and in the API."""

import uuid
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from flask import Blueprint, Response, request
from pydantic import Field

from portal.accounts import access
from portal.accounts.models import Right, Team
from portal.clock import utcnow
from portal.db import db, get
from portal.fields import Input, Moment, parse
from portal.scheduler.actions import set_resources
from portal.scheduler.actions.set_resources import NewResource
from portal.scheduler.jobs.models import DependencyKind
from portal.scheduler.jobs.resources import Resource, jobs_needing_more
from portal.scheduler.jobs.spec import Units
from portal.scheduler.jobs.usage import by_name, shortened
from portal.scheduler.runs.models import Run, RunState
from portal.scheduler.runs.resources import usage
from portal.scheduler.runs.resources.models import allocations, requests
from portal.scheduler.runs.resources.rules import TEAM
from portal.scheduler.runs.resources.usage import Use
from portal.scheduler.views.team_values import ForTeam
from portal.timetable.words import listed, plural
from portal.web.access import actor, developers, operators, viewers
from portal.web.api import Output, api_blueprint, list_of
from portal.web.forms import Form
from portal.web.pages import redirect_to

pages = Blueprint("resources", __name__, url_prefix="/resources")
api = api_blueprint("resources")

WAITERS_SHOWN = 50


class ResourceBody(Input, ForTeam):
    units: Units


class ResourceUse(Output):
    run_id: int
    job: str
    state: RunState
    units: int
    box_run_id: int | None = Field(description="The run of the box whose units it draws on.")


class ResourceUser(Output):
    id: uuid.UUID
    name: str


class ResourceName(Output):
    name: str
    team: str


class ResourceInfo(ResourceName):
    units: int
    in_use: int
    holders: list[ResourceUse]
    waiting: int
    waiters: list[ResourceUse] = Field(description=f"The first {WAITERS_SHOWN}, in order.")
    jobs: list[ResourceUser]
    set_by: str
    set_at: Moment


class UnitsReleased(Output):
    released: bool = Field(description="False if the run held no units.")


def _shown_use(use: Use) -> ResourceUse:
    return ResourceUse(
        run_id=use.run_id,
        job=use.job_name,
        state=use.state,
        units=use.units,
        box_run_id=None if use.lender_id == TEAM else use.lender_id,
    )


def _shown(teams: Sequence[Team], *where: sa.ColumnElement[bool]) -> list[ResourceInfo]:
    names = {team.id: team.name for team in teams}
    holders = usage.by_resource(usage.holders(allocations.c.team_id.in_(names)))
    waiters = usage.by_resource(usage.waiters(requests.c.team_id.in_(names)))
    users = by_name([DependencyKind.RESOURCE], names)
    found = sa.select(Resource).where(Resource.team_id.in_(names), *where)
    return [
        ResourceInfo(
            name=each.name,
            team=names[each.team_id],
            units=each.units,
            in_use=sum(use.units for use in holders[key] if use.lender_id == TEAM),
            holders=[_shown_use(use) for use in holders[key]],
            waiting=len(waiters[key]),
            waiters=[_shown_use(use) for use in waiters[key][:WAITERS_SHOWN]],
            jobs=[ResourceUser.model_validate(job) for job in users[key]],
            set_by=each.set_by,
            set_at=each.set_at,
        )
        for each in db.session.scalars(found.order_by(Resource.name, Resource.team_id))
        for key in [(each.team_id, each.name)]
    ]


@pages.app_template_global()
def resources_held_by(run: Run) -> list[Use]:
    return usage.holders(allocations.c.run_id == run.id) if run.uses_resources else []


@pages.route("", methods=["GET", "POST"])
@viewers
def index() -> Response:
    own_team = next((team.name for team in access.usual_teams(actor())), None)
    form = Form({"units": 1, "team": own_team} | request.args.to_dict())
    if form.posted:
        with form.attempt():
            team = access.chosen_team(actor(), form.text("team") or None)
            given = form.parse(NewResource)
            has = "now has" if set_resources.put(actor(), team, given, utcnow()) else "already has"
            notice = f"{given.name} {has} {plural(given.units, 'unit')}."
            if short := [job.name for job in jobs_needing_more(team.id, given.name, given.units)]:
                notice += f" That is too few for {listed(shortened(short))}, whose runs will wait."
            return redirect_to(".index", notice, warning=bool(short), team=team.name)
    found = _shown(access.teams_of(actor(), Right.READ))
    operated = [team.name for team in access.teams_of(actor(), Right.OPERATE)]
    teams = [team.name for team in access.teams_of(actor())]
    return form.page("jobs/resources.html", teams=teams, operated=operated, resources=found)


@pages.post("/<team>/<name>/delete")
@developers
def delete(team: str, name: str) -> Response:
    set_resources.delete(actor(), access.chosen_team(actor(), team), name, utcnow())
    return redirect_to(".index", f"{name} is deleted.")


@pages.post("/runs/<int:run_id>/release")
@operators
def release(run_id: int) -> Response:
    if set_resources.release_lost(actor(), get(Run, run_id, "run"), utcnow()):
        return redirect_to(".index", f"The units of run {run_id} are released.")
    return redirect_to(".index", f"Nothing was changed: run {run_id} is not a lost run with units.")


@api.get("/resources")
@viewers
@api.input(ForTeam, location="query", arg_name="asked")
@api.output(list_of(ResourceInfo))
def list_resources(asked: ForTeam) -> dict[str, Any]:
    teams = (
        [access.chosen_team(actor(), asked.team, Right.READ)]
        if asked.team
        else access.teams_of(actor(), Right.READ)
    )
    return {"items": _shown(teams)}


@api.put("/resources/<name>")
@developers
@api.input(ForTeam, location="query", arg_name="asked")
@api.input(ResourceBody, arg_name="body")
@api.output(ResourceInfo)
def set_resource(name: str, asked: ForTeam, body: ResourceBody) -> ResourceInfo:
    team = access.chosen_team(actor(), body.team or asked.team)
    given = parse(NewResource, {"name": name, "units": body.units})
    set_resources.put(actor(), team, given, utcnow())
    return _shown([team], Resource.name == given.name)[0]


@api.delete("/resources/<name>")
@developers
@api.input(ForTeam, location="query", arg_name="asked")
@api.output(ResourceName)
def delete_resource(name: str, asked: ForTeam) -> ResourceName:
    team = access.chosen_team(actor(), asked.team)
    set_resources.delete(actor(), team, name, utcnow())
    return ResourceName(name=name, team=team.name)


@api.post("/runs/<int:run_id>/release-resources")
@operators
@api.output(UnitsReleased)
def release_resources(run_id: int) -> UnitsReleased:
    run = get(Run, run_id, "run")
    return UnitsReleased(released=set_resources.release_lost(actor(), run, utcnow()))
