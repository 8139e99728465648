"""Passwords, one-time links and API tokens. Only their hashes are stored."""

import hashlib
import secrets
from datetime import datetime, timedelta
from functools import cache
from typing import Annotated

import sqlalchemy as sa
from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from pydantic import Field

from portal.accounts import audit
from portal.accounts.models import Link, Token, User
from portal.clock import utcnow
from portal.db import db, settings, transaction
from portal.errors import Conflict, Invalid, NotFound
from portal.fields import Input, Name, Text

LINK_LIFE = timedelta(days=7)
# Rota hears from the sign-on provider only at a sign-in. Tokens rest this long after the last.
VOUCHED_FOR = timedelta(days=30)

Password = Annotated[Text, Field(min_length=8, max_length=1000)]

# OWASP's figures for Argon2id. The library's default takes 64 MB for each sign-in under way.
_hasher = PasswordHasher(time_cost=2, memory_cost=19 * 1024, parallelism=1)


class NewPassword(Input):
    password: Password


class Welcome(NewPassword):
    name: Name


class NewToken(Input):
    label: Name


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


@cache
def _decoy() -> str:
    return _hasher.hash(secrets.token_hex())


def _matches(user: User | None, password: str) -> bool:
    # An unknown address costs as much as a known one, so timing does not tell them apart.
    try:
        return _hasher.verify((user and user.password_hash) or _decoy(), password)
    except VerificationError:
        return False


def sign_in(email: str, password: str) -> User:
    user = db.session.scalar(sa.select(User).filter_by(email=email, active=True))
    if not _matches(user, password) or user is None:
        raise Invalid("That email address and password do not match an account.", "password")
    return user


def set_password(user: User, password: str) -> None:
    user.password_hash = _hasher.hash(password)
    sign_out_everywhere(user)
    void_links(user)


def sign_out_everywhere(user: User) -> None:
    user.session_key = secrets.token_urlsafe(16)


@transaction()
def change_password(user: User, current: str, new: NewPassword, now: datetime) -> None:
    if not _matches(user, current):
        raise Invalid("That is not your current password.", "current")
    set_password(user, new.password)
    audit.record(user, "person.password_changed", user.email, now)


def void_links(user: User | None) -> None:
    db.session.execute(sa.delete(Link).filter_by(user_id=user and user.id))


@transaction()
def new_link(user: User | None, now: datetime, replace: bool = True) -> str:
    secret = secrets.token_urlsafe(32)
    if replace:
        void_links(user)
    db.session.add(Link(digest=digest(secret), user=user, expires_at=now + LINK_LIFE))
    return f"{settings().address()}/{'welcome' if user else 'setup'}/{secret}"


def find_link(secret: str, now: datetime, *, setup: bool = False) -> Link:
    """Inside a transaction this locks the link, so that only one use can win."""
    query = sa.select(Link).where(Link.digest == digest(secret), Link.expires_at > now)
    link = db.session.scalar(query.with_for_update())
    if link is None or setup != (link.user is None):
        raise NotFound("This link has been used, replaced or has expired. Ask for a new one.")
    return link


@transaction()
def accept_link(secret: str, given: Welcome, now: datetime) -> User:
    user = find_link(secret, now).user
    assert user is not None
    user.name = given.name
    set_password(user, given.password)
    audit.record(user, "person.password_set", user.email, now)
    return user


@transaction()
def create_token(actor: User | str, user: User, given: NewToken, now: datetime) -> str:
    if not user.active:
        raise Conflict(f"The account for {user.email} is deactivated.")
    secret = f"rota_{secrets.token_urlsafe(32)}"
    db.session.add(Token(user_id=user.id, label=given.label, digest=digest(secret), created_at=now))
    audit.record(actor, "token.created", user.email, now, given.label)
    return secret


@transaction()
def revoke_token(user: User, token_id: int, now: datetime) -> None:
    token = db.session.scalar(sa.select(Token).filter_by(id=token_id, user_id=user.id))
    if token is None:
        raise NotFound("You have no such token.")
    db.session.delete(token)
    audit.record(user, "token.revoked", user.email, now, token.label)


def token_holder(secret: str) -> User | None:
    query = sa.select(User).join(Token).where(Token.digest == digest(secret), User.active)
    vouched = User.sso_subject.is_(None) | (User.vouched_at > utcnow() - VOUCHED_FOR)
    return db.session.scalar(query.where(vouched))
