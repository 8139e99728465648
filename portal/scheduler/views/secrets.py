"""A team's secrets, as a page and in the API. No view reads a value back."""

from typing import Any

from flask import Blueprint, Response
from pydantic import BaseModel

from portal.accounts import access
from portal.clock import utcnow
from portal.fields import Input, Moment, Slug, parse
from portal.scheduler.jobs import secrets
from portal.web.access import actor, developers
from portal.web.api import Output, api_blueprint, list_of
from portal.web.forms import Form
from portal.web.pages import go

blueprint = Blueprint("secrets", __name__, url_prefix="/secrets")
api = api_blueprint("secrets")


class ForTeam(BaseModel):
    team: Slug | None = None


class SecretBody(Input, ForTeam):
    value: secrets.SecretValue


class SecretName(Output):
    name: str
    set_by: str
    set_at: Moment


class ValueSaved(Output):
    name: str
    team: str
    approval_id: int | None = None


@blueprint.route("", methods=["GET", "POST"])
@developers
def index() -> Response:
    form = Form()
    if form.posted:
        with form.attempt():
            team = access.chosen_team(actor(), form.text("team") or None)
            value = form.text("value").replace("\r\n", "\n").strip("\n")
            given = form.parse(secrets.NewSecret, name=form.text("name").strip(), value=value)
            waits = secrets.put(actor(), team, given, utcnow())
            return go(
                "secrets.index", f"{given.name} {'waits for approval' if waits else 'is set'}."
            )
    teams = access.teams_of(actor())
    return form.page("jobs/secrets.html", teams=teams, secrets=secrets.of_teams(teams))


@blueprint.post("/<team>/<name>/delete")
@developers
def delete(team: str, name: str) -> Response:
    secrets.delete(actor(), access.chosen_team(actor(), team), name, utcnow())
    return go("secrets.index", f"{name} is deleted.")


@api.get("/secrets")
@developers
@api.input(ForTeam, location="query", arg_name="asked")
@api.output(list_of(SecretName))
def list_secrets(asked: ForTeam) -> dict[str, Any]:
    return {"items": secrets.of_teams([access.chosen_team(actor(), asked.team)])}


@api.put("/secrets/<name>")
@developers
@api.input(ForTeam, location="query", arg_name="asked")
@api.input(SecretBody, arg_name="body")
@api.output(ValueSaved)
def set_secret(name: str, asked: ForTeam, body: SecretBody) -> ValueSaved:
    team = access.chosen_team(actor(), body.team or asked.team)
    given = parse(secrets.NewSecret, {"name": name, "value": body.value})
    waits = secrets.put(actor(), team, given, utcnow())
    return ValueSaved(name=name, team=team.name, approval_id=waits and waits.id)


@api.delete("/secrets/<name>")
@developers
@api.input(ForTeam, location="query", arg_name="asked")
@api.output(ValueSaved)
def delete_secret(name: str, asked: ForTeam) -> ValueSaved:
    team = access.chosen_team(actor(), asked.team)
    secrets.delete(actor(), team, name, utcnow())
    return ValueSaved(name=name, team=team.name)
