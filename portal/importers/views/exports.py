"""A team's definitions as YAML, as a download and in the API, and the JSON Schema of that YAML."""

from typing import Any

from flask import Blueprint, Response
from pydantic import BaseModel

from portal.accounts import access
from portal.accounts.models import Right
from portal.fields import Slug
from portal.importers.yaml_files.exporting import export
from portal.importers.yaml_files.schema import schema
from portal.web.access import actor, public, viewers
from portal.web.api import api_blueprint
from portal.web.downloads import download
from portal.web.forms import Form
from portal.web.pages import page

blueprint = Blueprint("exports", __name__, url_prefix="/export")
api = api_blueprint("exports")

_A_SCHEMA: Any = {
    200: {
        "description": "The schema",
        "content": {"application/json": {"schema": {"type": "object"}}},
    }
}


class ExportRequest(BaseModel):
    team: Slug | None = None


@blueprint.app_template_global()
def own_team_names() -> list[str]:
    return [team.name for team in access.teams_of(actor(), Right.READ)]


@blueprint.get("")
@viewers
def show() -> Response:
    """Downloads the file, or first asks which team it is for."""
    name = Form.from_query().parse(ExportRequest).team
    teams = access.teams_of(actor(), Right.READ)
    if name is None and len(teams) != 1:
        return page("importers/export.html", teams=teams)
    team = access.chosen_team(actor(), name or teams[0].name, Right.READ)
    return download(f"{team.name}.yaml", export(team).encode())


@api.get("/export")
@viewers
@api.input(ExportRequest, location="query", arg_name="asked")
@api.file("text/plain")
def export_definitions(asked: ExportRequest) -> Response:
    """A team's jobs, calendars, globals, resources and alert rules, as YAML."""
    return Response(
        export(access.chosen_team(actor(), asked.team, Right.READ)), mimetype="text/plain"
    )


@api.get("/definitions.schema.json")
@public
@api.doc(responses=_A_SCHEMA)
def definitions_schema() -> dict[str, Any]:
    """The JSON Schema of a YAML file of definitions."""
    return schema()
