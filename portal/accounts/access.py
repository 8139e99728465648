"""Who may act for a team. Which roles may reach a page is declared on its view."""

from collections.abc import Sequence

import sqlalchemy as sa

from portal.accounts.models import Role, Team, User
from portal.db import db
from portal.errors import Forbidden, Invalid


def acts_for(user: User, team_id: int) -> bool:
    member = Role.DEVELOPER in user.roles and any(team.id == team_id for team in user.teams)
    return member or user.is_admin


def require_team(user: User, team_id: int) -> None:
    if not acts_for(user, team_id):
        # The team is not named, because an outsider may not know whose run or rule this is.
        raise Forbidden(
            "This belongs to another team. If you need it, ask an admin to add you to that team."
        )


def teams_of(user: User) -> Sequence[Team]:
    """Every team that this person may act for."""
    if user.is_admin:
        return db.session.scalars(sa.select(Team).order_by(Team.name)).all()
    return user.teams if Role.DEVELOPER in user.roles else []


def chosen_team(user: User, name: str | None) -> Team:
    """The team named, or else the person's only one."""
    if name is None:
        if len(user.teams) == 1:
            name = user.teams[0].name
        elif options := ", ".join(team.name for team in teams_of(user)):
            raise Invalid(f"Say which team this is for: {options}.", "team")
        else:
            raise Invalid("You are in no team yet. Ask an admin to add you to one.", "team")
    team = db.session.scalar(sa.select(Team).filter_by(name=name))
    if team is None:
        raise Invalid(f"There is no team {name!r}.", "team")
    require_team(user, team.id)
    return team
