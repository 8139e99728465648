"""A team's globals, as a page and in the API."""

from typing import Any

from flask import Blueprint, Response

from portal.accounts import access
from portal.clock import utcnow
from portal.fields import Input, Moment, parse
from portal.scheduler.jobs import variables
from portal.scheduler.views.secrets import ForTeam, ValueSaved
from portal.web.access import actor, developers
from portal.web.api import Output, api_blueprint, list_of
from portal.web.forms import Form
from portal.web.pages import go

blueprint = Blueprint("variables", __name__, url_prefix="/globals")
api = api_blueprint("globals")


class GlobalBody(Input, ForTeam):
    value: variables.Value


class GlobalInfo(Output):
    name: str
    value: str
    set_by: str
    set_at: Moment


@blueprint.route("", methods=["GET", "POST"])
@developers
def index() -> Response:
    form = Form()
    if form.posted:
        with form.attempt():
            team = access.chosen_team(actor(), form.text("team") or None)
            given = form.parse(variables.NewValue, name=form.text("name").strip())
            waits = variables.put(actor(), team, given, utcnow())
            return go(
                "variables.index", f"{given.name} {'waits for approval' if waits else 'is set'}."
            )
    teams = access.teams_of(actor())
    return form.page("jobs/variables.html", teams=teams, variables=variables.of_teams(teams))


@api.get("/globals")
@developers
@api.input(ForTeam, location="query", arg_name="asked")
@api.output(list_of(GlobalInfo))
def list_globals(asked: ForTeam) -> dict[str, Any]:
    return {"items": variables.of_teams([access.chosen_team(actor(), asked.team)])}


@api.put("/globals/<name>")
@developers
@api.input(GlobalBody, arg_name="body")
@api.output(ValueSaved)
def set_global(name: str, body: GlobalBody) -> ValueSaved:
    team = access.chosen_team(actor(), body.team)
    given = parse(variables.NewValue, {"name": name, "value": body.value})
    waits = variables.put(actor(), team, given, utcnow())
    return ValueSaved(name=name, team=team.name, approval_id=waits and waits.id)
