"""Who is signed in, in which browser, and the audit trail of their sign-ins.

A session's cookie holds the person's id, their session key and a secret of its own. Deleting the
secret's row ends that one session. A new session key ends all of the person's sessions.
"""

import secrets
from datetime import datetime, timedelta

import sqlalchemy as sa

from portal.accounts import audit
from portal.accounts.credentials import password_matches
from portal.accounts.models import BrowserSession, User
from portal.db import db, transaction
from portal.errors import Invalid
from portal.runtime.encryption import digest

LIFE = timedelta(days=14)


def authenticate(email: str, password: str, origin: str, now: datetime) -> User:
    user = db.session.scalar(sa.select(User).filter_by(email=email))
    if password_matches(user, password) and user and user.active:
        return user
    # An unknown address is not audited, since it may be a password typed into the wrong field.
    if user:
        reason = "wrong password" if user.active else "the account is deactivated"
        record_failure(user, reason, origin, now)
    raise Invalid("That email address and password do not match an account.", "password")


def start(user: User, now: datetime, sign_in: str | None = None) -> str:
    """Returns the value for the cookie. `sign_in` describes the sign-in for the audit trail."""
    # The key is the one that was read with their credentials. If a password reset has replaced
    # it since, this session never works.
    cookie = f"{user.id}:{user.session_key}:{secrets.token_urlsafe(32)}"
    with transaction():
        expired = sa.delete(BrowserSession).filter_by(user_id=user.id)
        db.session.execute(expired.where(BrowserSession.expires_at <= now))
        db.session.add(
            BrowserSession(digest=digest(cookie), user_id=user.id, expires_at=now + LIFE)
        )
        if sign_in:
            audit.record(user, "person.signed_in", user.email, now, sign_in)
    return cookie


def user_for_cookie(cookie: str, now: datetime) -> User | None:
    query = sa.select(User).join(BrowserSession).where(User.active)
    user = db.session.scalar(
        query.where(BrowserSession.digest == digest(cookie), BrowserSession.expires_at > now)
    )
    return user if user and cookie.startswith(f"{user.id}:{user.session_key}:") else None


@transaction()
def end(cookie: str) -> None:
    db.session.execute(sa.delete(BrowserSession).filter_by(digest=digest(cookie)))


@transaction()
def sign_out(user: User, cookie: str, now: datetime) -> None:
    end(cookie)
    audit.record(user, "person.signed_out", user.email, now)


def record_failure(user: User, reason: str, origin: str, now: datetime) -> None:
    """Anyone can cause a failure, so an account gets at most one such entry in an hour."""
    hour_ago = now - timedelta(hours=1)
    if user.failure_audited_at and user.failure_audited_at > hour_ago:
        return
    due = User.failure_audited_at.is_(None) | (User.failure_audited_at <= hour_ago)
    update = sa.update(User).where(User.id == user.id, due).values(failure_audited_at=now)
    with transaction():
        if db.session.connection().execute(update).rowcount:
            detail = f"{reason}, from {origin}; more failures within an hour are not listed"
            audit.record("not signed in", "person.sign_in_failed", user.email, now, detail)
