"""An admin's pages for teams and their grants."""

import sqlalchemy as sa
from flask import Blueprint, Response, request
from sqlalchemy.orm import selectinload

from portal.accounts import teams
from portal.accounts.models import DEFAULT_POOL, Team
from portal.db import db, get, utcnow
from portal.web.access import actor, admins
from portal.web.forms import Form
from portal.web.pages import go

blueprint = Blueprint("teams", __name__, url_prefix="/teams")


@blueprint.route("", methods=["GET", "POST"])
@admins
def index() -> Response:
    form = Form()
    if form.posted:
        with form.attempt():
            team = teams.create(actor(), form.parse(teams.TeamName), utcnow())
            return go("teams.show", f"The team {team.name} is made.", team_id=team.id)
    query = sa.select(Team).options(selectinload(Team.members), selectinload(Team.grants))
    return form.page(
        "accounts/teams.html", teams=db.session.scalars(query.order_by(Team.name)).all()
    )


@blueprint.route("/<int:team_id>", methods=["GET", "POST"])
@admins
def show(team_id: int) -> Response:
    team = get(Team, team_id, "team")
    granting = "pool" in request.form
    form = Form({"name": team.name, "second_approval": team.second_approval}, posted=not granting)
    grant = Form({"pool": DEFAULT_POOL}, posted=granting)
    if form.posted:
        with form.attempt():
            teams.change(actor(), team, form.parse(teams.TeamSettings), utcnow())
            return go("teams.show", "Saved.", team_id=team.id)
    if grant.posted:
        with grant.attempt():
            teams.grant(actor(), team, grant.parse(teams.NewGrant), utcnow())
            return go("teams.show", "Granted.", team_id=team.id)
    return (grant if granting else form).page(
        "accounts/team.html", team=team, form=form, grant=grant
    )


@blueprint.post("/<int:team_id>/grants/<pool>/revoke")
@admins
def revoke(team_id: int, pool: str) -> Response:
    teams.revoke(actor(), get(Team, team_id, "team"), pool, utcnow())
    return go("teams.show", f"The team's commands no longer run in {pool}.", team_id=team_id)
