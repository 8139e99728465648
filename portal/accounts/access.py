"""Who may do what in a team. Which roles may reach a page is declared on its view.

Each check is for the right to edit unless it names another, so one that is forgotten fails closed.
"""

from collections.abc import Sequence

import sqlalchemy as sa

from portal.accounts.models import ROLE_WITH, Right, Team, User
from portal.db import db
from portal.errors import Forbidden, Invalid

_WHO_MAY = {Right.OPERATE: "an operator or a developer", Right.EDIT: "a developer"}


def acts_for(user: User, team_id: int, right: Right = Right.EDIT) -> bool:
    return user.right_in(team_id) >= right


def require_team(user: User, team_id: int, right: Right = Right.EDIT) -> None:
    if (has := user.right_in(team_id)) >= right:
        return
    require_within_token(user, team_id, right)
    if has:
        raise Forbidden(
            f"This needs {_WHO_MAY[right]} of the team, and your role there is {ROLE_WITH[has]}."
        )
    # The team is not named, because an outsider may not know whose run or rule this is.
    raise Forbidden(
        "This belongs to another team. If you need it, ask an admin to add you to that team."
    )


def require_within_token(user: User, team_id: int | None, right: Right) -> None:
    if user.token_scope.right < right:
        needed = "run or full" if right is Right.OPERATE else "full"
        raise Forbidden(f"This token has the scope {user.token_scope}, and this needs {needed}.")
    if team_id is not None and user.token_team_id not in (None, team_id):
        raise Forbidden("This token is for one team, and this belongs to another.")


def teams_of(user: User, right: Right = Right.EDIT) -> Sequence[Team]:
    """Every team in which this person has that right."""
    teams: Sequence[Team] = user.teams
    if user.reads_every_team or user.token_team_id:
        teams = db.session.scalars(sa.select(Team).order_by(Team.name)).all()
    return [team for team in teams if acts_for(user, team.id, right)]


def readable_team_ids(user: User) -> list[int]:
    return [team.id for team in teams_of(user, Right.READ)]


def usual_teams(user: User, right: Right = Right.EDIT) -> Sequence[Team]:
    """The teams from which a request that names none would take its own."""
    if user.token_team_id:
        return [db.session.get_one(Team, user.token_team_id)]
    return [team for team in user.teams if acts_for(user, team.id, right)] or user.teams


def chosen_team(user: User, name: str | None, right: Right = Right.EDIT) -> Team:
    """The team named, or else the only one of theirs in which they have that right."""
    if name is None:
        if len(usual := usual_teams(user, right)) == 1:
            name = usual[0].name
        elif options := ", ".join(team.name for team in teams_of(user, right) or usual):
            raise Invalid(f"Say which team this is for: {options}.", "team")
        else:
            raise Invalid("You are in no team yet. Ask an admin to add you to one.", "team")
    team = db.session.scalar(sa.select(Team).filter_by(name=name))
    if team is None:
        raise Invalid(f"There is no team {name!r}.", "team")
    require_team(user, team.id, right)
    return team
