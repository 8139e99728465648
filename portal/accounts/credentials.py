"""Passwords and one-time links. Only their hashes are stored."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import cache
from typing import Annotated

import sqlalchemy as sa
from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from pydantic import Field

from portal.accounts import audit, teams, tokens
from portal.accounts.models import Link, Token, User
from portal.db import db, settings, transaction
from portal.errors import Conflict, Invalid, NotFound
from portal.fields import Input, Name, Text
from portal.runtime.encryption import digest

LINK_LIFE = timedelta(days=7)

Password = Annotated[Text, Field(min_length=8, max_length=1000)]

# OWASP's figures for Argon2id. The library's default takes 64 MB for each sign-in under way.
_hasher = PasswordHasher(time_cost=2, memory_cost=19 * 1024, parallelism=1)


class NewPassword(Input):
    password: Password


class NameAndPassword(NewPassword):
    name: Name


def hash_password(password: str) -> str:
    """This is slow on purpose, as is checking a password. Do both before a transaction."""
    return _hasher.hash(password)


@cache
def _dummy_hash() -> str:
    return hash_password(secrets.token_hex())


def password_matches(user: User | None, password: str) -> bool:
    # An unknown address costs as much as a known one, so timing does not tell them apart.
    try:
        return _hasher.verify((user and user.password_hash) or _dummy_hash(), password)
    except VerificationError:
        return False


def set_password_hash(user: User, password_hash: str | None) -> None:
    """Also ends the person's sessions, and revokes their one-time links."""
    user.password_hash = password_hash
    sign_out_everywhere(user)
    revoke_links(user)


def sign_out_everywhere(user: User) -> None:
    user.session_key = secrets.token_urlsafe(16)


@contextmanager
def confirmed_by_password(user: User, current: str) -> Iterator[None]:
    """A transaction for a change that the signed-in person must give their password for."""
    session_key = user.session_key
    if not password_matches(user, current):
        raise Invalid("That is not your current password.", "current")
    with transaction():
        teams.lock_accounts()
        if user.session_key != session_key:
            raise Conflict("Your account has just changed. Sign in again.")
        yield


def change_password(user: User, current: str, new: NewPassword, now: datetime) -> None:
    password_hash = hash_password(new.password)
    with confirmed_by_password(user, current):
        if new.password == current:
            raise Invalid("That is the same as your current password.", "password")
        set_password_hash(user, password_hash)
        audit.record(user, "person.password_changed", user.email, now)


def revoke_links(user: User | None) -> None:
    db.session.execute(sa.delete(Link).filter_by(user_id=user and user.id))


@transaction()
def new_link(user: User | None, now: datetime, replace: bool = True) -> str:
    secret = secrets.token_urlsafe(32)
    if replace:
        revoke_links(user)
    db.session.add(Link(digest=digest(secret), user=user, expires_at=now + LINK_LIFE))
    return f"{settings().address()}/{'welcome' if user else 'setup'}/{secret}"


def find_link(secret: str, now: datetime, *, setup: bool = False) -> Link:
    """Inside a transaction this locks the link, so that only one use can win."""
    query = sa.select(Link).where(Link.digest == digest(secret), Link.expires_at > now)
    link = db.session.scalar(query.with_for_update())
    if link is None or setup != (link.user is None):
        raise NotFound("This link has been used or replaced, or has expired. Ask for a new one.")
    return link


def tokens_revoked_by_link(user: User) -> Sequence[Token]:
    """The API tokens that are revoked when this person uses a one-time link.

    A password reset revokes them all, since whoever had the old password may have made some. An
    invitation revokes none, since a token may be made for someone before they accept it.
    """
    return tokens.of(user) if user.password_hash else []


def use_link(secret: str, now: datetime) -> User:
    """Returns the link's person. Call this in the transaction that sets how they will sign in."""
    teams.lock_accounts()
    user = find_link(secret, now).user
    assert user is not None
    if tokens_revoked_by_link(user):
        tokens.revoke_all(user, user, "the password was reset", now)
    return user


def accept_link(secret: str, details: NameAndPassword, now: datetime) -> User:
    password_hash = hash_password(details.password)
    with transaction():
        user = use_link(secret, now)
        user.name = details.name
        set_password_hash(user, password_hash)
        audit.record(user, "person.password_set", user.email, now)
    return user
