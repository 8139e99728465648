"""API tokens: their scopes, their expiry and their last use. Only their hashes are stored."""

import secrets
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Annotated

import sqlalchemy as sa
from pydantic import Field

from portal.accounts import audit, teams
from portal.accounts.models import Right, Scope, Token, User
from portal.db import db, transaction
from portal.errors import Conflict, Invalid, NotFound, Unauthorized
from portal.fields import AnyCase, Input, Name, Slug
from portal.runtime.encryption import digest
from portal.text import iso

# Rota hears from the sign-on provider only at a sign-in. So the API tokens of someone who uses
# single sign-on stop working this long after their last sign-in, until their next.
LIFE_AFTER_SSO = timedelta(days=30)
# A use is recorded at most this often, or every call that only reads would also write.
USE_PRECISION = timedelta(minutes=1)


class NewToken(Input):
    label: Name
    scope: Annotated[Scope, AnyCase] = Scope.FULL
    team: Slug | None = None
    days: int | None = Field(None, ge=1, le=3660, description="Without it, it never expires.")


def of(user: User) -> Sequence[Token]:
    query = sa.select(Token).filter_by(user_id=user.id).order_by(Token.id.desc())
    return db.session.scalars(query).all()


@transaction()
def create(actor: User | str, user: User, given: NewToken, now: datetime) -> str:
    teams.lock_accounts()  # or a token made during a deactivation would outlive it
    if not user.active:
        raise Conflict(f"The account for {user.email} is deactivated.")
    team = teams.by_name(given.team) if given.team else None
    if given.team and not (team and (team in user.teams or user.right_in(team.id) > Right.NONE)):
        raise Invalid(f"{user.email} is not in a team {given.team}.", "team")
    secret = f"rota_{secrets.token_urlsafe(32)}"
    token = Token(user_id=user.id, label=given.label, digest=digest(secret), created_at=now)
    token.scope, token.team = given.scope, team
    token.maker_id = actor.id if user.is_service and isinstance(actor, User) else None
    token.expires_at = now + timedelta(given.days) if given.days else None
    db.session.add(token)
    limits = [
        f"scope {token.scope}",
        *([f"team {team.name}"] if team else []),
        f"expires {iso(token.expires_at)}" if token.expires_at else "never expires",
    ]
    _record_audit(actor, "created", user, now, f"{token.label} ({', '.join(limits)})")
    return secret


@transaction()
def revoke(actor: User, user: User, token_id: int, now: datetime) -> Token:
    teams.lock_accounts()
    token = db.session.scalar(sa.select(Token).filter_by(id=token_id, user_id=user.id))
    if token is None:
        raise NotFound("There is no such token. It may have been revoked already.")
    db.session.delete(token)
    _record_audit(actor, "revoked", user, now, token.label)
    return token


def revoke_all(actor: User | str, user: User, reason: str, now: datetime) -> int:
    """Returns how many tokens were revoked."""
    tokens = of(user)
    for token in tokens:
        db.session.delete(token)
        _record_audit(actor, "revoked", user, now, f"{token.label} ({reason})")
    return len(tokens)


def _record_audit(actor: User | str, verb: str, user: User, now: datetime, detail: str) -> None:
    team_id = user.teams[0].id if user.is_service else None
    audit.record(actor, f"token.{verb}", user.email, now, detail, team_id=team_id)


def authenticate(secret: str, now: datetime) -> tuple[User, Token]:
    """The user has only the rights that the token allows, for as long as the caller holds them."""
    recently_verified = User.sso_subject.is_(None) | (User.vouched_at > now - LIFE_AFTER_SSO)
    query = sa.select(Token, User).join(Token.user).where(User.active, recently_verified)
    found = db.session.execute(query.where(Token.digest == digest(secret))).first()
    if found is None:
        raise Unauthorized("This API token is not valid.")
    token, user = found
    if token.has_expired(now):
        raise Unauthorized(f"This API token expired on {token.expires_at:%-d %B %Y}.")
    user.token_scope, user.token_team_id = token.scope, token.team_id
    user.token_maker_id = token.maker_id
    return user, token


def has_recent_use(token: Token, now: datetime) -> bool:
    return token.last_used_at is not None and token.last_used_at > now - USE_PRECISION


@transaction()
def record_use(token_id: int, now: datetime) -> None:
    db.session.execute(sa.update(Token).filter_by(id=token_id).values(last_used_at=now))
