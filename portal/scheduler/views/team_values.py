"""A team's secrets and globals, as pages and in the API. No view reads a secret back."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from flask import Blueprint, Response, request
from pydantic import BaseModel

from portal.accounts import access
from portal.accounts.models import Right, Team
from portal.clock import utcnow
from portal.db import db
from portal.fields import Input, Moment, Slug, parse
from portal.scheduler.actions import set_values
from portal.scheduler.actions.set_values import NewGlobal, NewSecret
from portal.scheduler.jobs import team_values, usage
from portal.scheduler.jobs.models import Dependency, DependencyKind, Job, JobState
from portal.scheduler.jobs.team_values import Global, Secret, TeamValue
from portal.scheduler.views.typed_lists import unix_lines
from portal.web.access import actor, developers, viewers
from portal.web.api import Output, api_blueprint, list_of
from portal.web.forms import Form
from portal.web.pages import redirect_to

secret_pages = Blueprint("secrets", __name__, url_prefix="/secrets")
global_pages = Blueprint("variables", __name__, url_prefix="/globals")
secret_api = api_blueprint("secrets")
global_api = api_blueprint("globals")


class ForTeam(BaseModel):
    team: Slug | None = None


class SecretBody(Input, ForTeam):
    value: set_values.SecretText


class GlobalBody(Input, ForTeam):
    value: set_values.GlobalText


class SecretName(Output):
    name: str
    set_by: str
    set_at: Moment


class GlobalInfo(SecretName):
    value: str


class ValueSaved(Output):
    name: str
    team: str
    approval_id: int | None = None


def _page(new: type[NewSecret | NewGlobal], template: str) -> Response:
    own_team = next((team.name for team in access.usual_teams(actor())), None)
    form = Form({"team": request.args.get("team", own_team)})
    if form.posted:
        with form.attempt():
            team = access.chosen_team(actor(), form.text("team") or None)
            text = unix_lines(form.text("value")).strip("\n")
            given = parse(new, {"name": form.text("name").strip(), "value": text})
            had = team_values.named(Global, team.id, [given.name]) if new is NewGlobal else []
            is_same = any(each.value == given.value for each in had)
            outcome = "had that value already, so it starts nothing" if is_same else "is set"
            if set_values.put(actor(), team, given, utcnow()):
                outcome = "waits for approval"
            return redirect_to(".index", f"{given.name} {outcome}.", team=team.name)
    teams, readable = access.teams_of(actor()), access.teams_of(actor(), Right.READ)
    return form.page(
        template,
        teams=teams,
        values=team_values.of_teams(new.kind, readable),
        users=usage.by_name(new.kind.all_uses, [team.id for team in readable]),
        tested_by=_testers(teams) if new is NewGlobal else {},
    )


def _testers(teams: Sequence[Team]) -> dict[tuple[int, str], list[Job]]:
    """Returns the jobs whose conditions test each global, whether it has been set yet or not."""
    query = sa.select(Job, Dependency.name).join(Dependency, Dependency.job_id == Job.id)
    query = query.where(
        Dependency.use == DependencyKind.VARIABLE,
        Job.team_id.in_([team.id for team in teams]),
        Job.state != JobState.DELETED,
    )
    found = defaultdict(list)
    for job, name in db.session.execute(query.order_by(Dependency.name, Job.name_key)):
        found[job.team_id, name].append(job)
    return dict(found)


def _put(
    new: type[NewSecret | NewGlobal], team_name: str | None, name: str, text: str
) -> ValueSaved:
    team = access.chosen_team(actor(), team_name)
    approval = set_values.put(actor(), team, parse(new, {"name": name, "value": text}), utcnow())
    return ValueSaved(name=name, team=team.name, approval_id=approval and approval.id)


def _delete_from_page(kind: type[TeamValue], team_name: str, name: str) -> Response:
    _delete(kind, team_name, name)
    return redirect_to(".index", f"{name} is deleted.")


def _delete(kind: type[TeamValue], team_name: str | None, name: str) -> ValueSaved:
    team = access.chosen_team(actor(), team_name)
    set_values.delete(actor(), team, kind, name, utcnow())
    return ValueSaved(name=name, team=team.name)


@secret_pages.route("", methods=["GET", "POST"], endpoint="index")
@viewers
def show_secrets() -> Response:
    return _page(NewSecret, "jobs/secrets.html")


@global_pages.route("", methods=["GET", "POST"], endpoint="index")
@viewers
def show_globals() -> Response:
    return _page(NewGlobal, "jobs/globals.html")


@secret_pages.post("/<team>/<name>/delete", endpoint="delete")
@developers
def submit_secret_delete(team: str, name: str) -> Response:
    return _delete_from_page(Secret, team, name)


@global_pages.post("/<team>/<name>/delete", endpoint="delete")
@developers
def submit_global_delete(team: str, name: str) -> Response:
    return _delete_from_page(Global, team, name)


@secret_api.get("/secrets")
@viewers
@secret_api.input(ForTeam, location="query", arg_name="asked")
@secret_api.output(list_of(SecretName))
def list_secrets(asked: ForTeam) -> dict[str, Any]:
    return {
        "items": team_values.of_teams(Secret, [access.chosen_team(actor(), asked.team, Right.READ)])
    }


@secret_api.put("/secrets/<name>")
@developers
@secret_api.input(ForTeam, location="query", arg_name="asked")
@secret_api.input(SecretBody, arg_name="body")
@secret_api.output(ValueSaved)
def set_secret(name: str, asked: ForTeam, body: SecretBody) -> ValueSaved:
    return _put(NewSecret, body.team or asked.team, name, body.value)


@secret_api.delete("/secrets/<name>")
@developers
@secret_api.input(ForTeam, location="query", arg_name="asked")
@secret_api.output(ValueSaved)
def delete_secret(name: str, asked: ForTeam) -> ValueSaved:
    """Is refused with 409 while a job uses the secret."""
    return _delete(Secret, asked.team, name)


@global_api.get("/globals")
@viewers
@global_api.input(ForTeam, location="query", arg_name="asked")
@global_api.output(list_of(GlobalInfo))
def list_globals(asked: ForTeam) -> dict[str, Any]:
    return {
        "items": team_values.of_teams(Global, [access.chosen_team(actor(), asked.team, Right.READ)])
    }


@global_api.put("/globals/<name>")
@developers
@global_api.input(ForTeam, location="query", arg_name="asked")
@global_api.input(GlobalBody, arg_name="body")
@global_api.output(ValueSaved)
def set_global(name: str, asked: ForTeam, body: GlobalBody) -> ValueSaved:
    return _put(NewGlobal, body.team or asked.team, name, body.value)


@global_api.delete("/globals/<name>")
@developers
@global_api.input(ForTeam, location="query", arg_name="asked")
@global_api.output(ValueSaved)
def delete_global(name: str, asked: ForTeam) -> ValueSaved:
    """Is refused with 409 while a job is given the global, or its condition tests it."""
    return _delete(Global, asked.team, name)
