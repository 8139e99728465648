"""A team's service accounts, whose tokens go on working whoever leaves the team.

A service account is a developer of its own team only, and each token's scope narrows that. Its
`email` is not an address, so it can never sign in, be linked to a company account or be sent a
password.
"""

from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.orm import selectinload

from portal.accounts import access, audit, teams, tokens
from portal.accounts.models import Role, Team, Token, User
from portal.db import db, get, transaction
from portal.errors import Conflict, NotFound
from portal.fields import Input, Slug


class NewServiceAccount(Input):
    name: Slug


def of_teams(team_ids: Sequence[int]) -> Sequence[User]:
    query = sa.select(User).where(User.is_service, User.active)
    query = query.where(User.teams.any(Team.id.in_(team_ids))).options(selectinload(User.teams))
    return db.session.scalars(query.order_by(User.email)).all()


def own(actor: User, account_id: int) -> User:
    account = get(User, account_id, "service account")
    if not (account.is_service and account.active):
        raise NotFound("There is no such service account.")
    access.require_team(actor, account.teams[0].id)
    return account


@transaction()
def create(actor: User, team: Team, given: NewServiceAccount, now: datetime) -> User:
    """Using the name of a removed account restores that account, with its history."""
    access.require_team(actor, team.id)
    teams.lock_accounts()
    account = next((it for it in team.members if it.is_service and it.name == given.name), None)
    if account is None:
        full_name = f"service:{team.name}/{given.name}"
        if db.session.scalar(sa.select(User.id).filter_by(email=full_name)):
            raise Conflict("A team that has been renamed took that name. Choose another.", "name")
        account = User(email=full_name, name=given.name, is_service=True, created_at=now)
        db.session.add(account)
        account.set_roles([Role.DEVELOPER])
        account.teams = [team]
    elif account.active:
        raise Conflict(f"The team already has a service account {given.name}.", "name")
    account.active = True
    audit.record(actor, "service_account.added", account.email, now, team_id=team.id)
    db.session.flush()
    return account


@transaction()
def create_token(actor: User, account: User, given: tokens.NewToken, now: datetime) -> str:
    teams.lock_accounts()
    access.require_team(actor, account.teams[0].id)
    db.session.refresh(account)
    return tokens.create(actor, account, given, now)


def revoke_token(actor: User, account: User, token_id: int, now: datetime) -> Token:
    access.require_team(actor, account.teams[0].id)
    return tokens.revoke(actor, account, token_id, now)


@transaction()
def remove(actor: User, account: User, now: datetime) -> None:
    team = account.teams[0]
    access.require_team(actor, team.id)
    teams.lock_accounts()
    account.active = False
    tokens.revoke_all(actor, account, "the service account was removed", now)
    audit.record(actor, "service_account.removed", account.email, now, team_id=team.id)
