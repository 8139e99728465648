"""Who is notified about something that belongs to a team or to the desk."""

import sqlalchemy as sa

from portal.accounts import access
from portal.accounts.models import Role, Team, User
from portal.db import db


def with_role(role: Role) -> list[User]:
    return list(
        db.session.scalars(sa.select(User).where(User.active_with_role(role)).order_by(User.name))
    )


def responsible_for(team: Team | None, for_desk: bool = False) -> list[User]:
    """The team's active developers, or the desk's managers. If there are none, the admins."""
    if team:
        found = [user for user in team.people if user.active and access.acts_for(user, team.id)]
    else:
        found = with_role(Role.MANAGER) if for_desk else []
    return found or with_role(Role.ADMIN)
