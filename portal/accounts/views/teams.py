"""An admin's pages for teams and their grants."""

from typing import Any

import sqlalchemy as sa
from flask import Blueprint, Response, request
from sqlalchemy.orm import selectinload

from portal.accounts import access, teams
from portal.accounts.models import DEFAULT_POOL, Grant, Team
from portal.accounts.teams import GrantKind
from portal.clock import utcnow
from portal.db import db, get
from portal.web.access import actor, admins
from portal.web.api import Output, api_blueprint, list_of
from portal.web.edit_form import EditForm
from portal.web.forms import Form
from portal.web.pages import redirect_to

blueprint = Blueprint("teams", __name__, url_prefix="/teams")
api = api_blueprint("teams")


@blueprint.route("", methods=["GET", "POST"])
@admins
def index() -> Response:
    form = Form()
    if form.posted:
        with form.attempt():
            team = teams.create(actor(), form.parse(teams.TeamName), utcnow())
            return redirect_to("teams.show", f"The team {team.name} is made.", team_id=team.id)
    query = sa.select(Team).options(selectinload(Team.members), selectinload(Team.grants))
    return form.page(
        "accounts/teams.html", teams=db.session.scalars(query.order_by(Team.name)).all()
    )


@blueprint.route("/<int:team_id>", methods=["GET", "POST"])
@admins
def show(team_id: int) -> Response:
    team = get(Team, team_id, "team")
    granting = "pool" in request.form
    form = EditForm(
        {name: getattr(team, name) for name in teams.TeamSettings.model_fields}, posted=not granting
    )
    grant = Form(_grant_to_text(team.grant_for(request.args.get("pool", ""))), posted=granting)
    if form.posted:
        with form.attempt():
            form.require_current()
            changed = teams.change(actor(), team, form.parse(teams.TeamSettings), utcnow())
            return redirect_to(
                "teams.show", "Saved." if changed else "Nothing was changed.", team_id=team.id
            )
    if grant.posted:
        with grant.attempt():
            changed, warnings = teams.grant(actor(), team, _grant_from_text(grant), utcnow())
            notice = "The grant is saved." if changed else "The team already has this grant."
            notice = " ".join([notice, *warnings])
            return redirect_to("teams.show", notice, warning=bool(warnings), team_id=team.id)
    return (grant if granting else form).page(
        "accounts/team.html", team=team, form=form, grant=grant
    )


def _grant_to_text(grant: Grant | None) -> dict[str, str]:
    if grant is None:
        return {"pool": DEFAULT_POOL, "kind": GrantKind.SANDBOX}
    terms = grant.terms
    if not terms.is_sandbox:
        kind = GrantKind.ACCOUNT if terms.account else GrantKind.WORKER_ACCOUNT
        return {"pool": grant.pool, "kind": kind, "account": terms.account or ""}
    return {
        "pool": grant.pool,
        "kind": GrantKind.SANDBOX,
        "folders": "\n".join(each.path for each in terms.folders if not each.writable),
        "writable_folders": "\n".join(each.path for each in terms.folders if each.writable),
    }


def _grant_from_text(form: Form) -> teams.NewGrant:
    """The form hides the fields of the other kinds, so what is left in them is dropped."""
    kind = form.text("kind")
    folders = {
        name: [line for line in form.text(name).splitlines() if line.strip()]
        if kind == GrantKind.SANDBOX
        else None
        for name in ("folders", "writable_folders")
    }
    account = form.text("account") if kind == GrantKind.ACCOUNT else None
    return form.parse(teams.NewGrant, kind=kind, account=account, **folders)


@blueprint.post("/<int:team_id>/grants/<pool>/revoke")
@admins
def revoke(team_id: int, pool: str) -> Response:
    teams.revoke(actor(), get(Team, team_id, "team"), pool, utcnow())
    return redirect_to(
        "teams.show", f"The team's commands no longer run in the pool {pool}.", team_id=team_id
    )


class TeamInfo(Output):
    id: int
    name: str
    second_approval: bool
    max_running: int | None


@api.get("/teams")
@admins
@api.output(list_of(TeamInfo))
def list_teams() -> dict[str, Any]:
    return {"items": access.teams_of(actor())}


@api.put("/teams/<int:team_id>")
@admins
@api.input(teams.TeamSettings, arg_name="body")
@api.output(TeamInfo)
def change_team(team_id: int, body: teams.TeamSettings) -> Team:
    teams.change(actor(), team := get(Team, team_id, "team"), body, utcnow())
    return team
