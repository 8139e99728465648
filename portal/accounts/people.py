"""Adding people, and changing their roles and teams."""

from datetime import datetime
from typing import Annotated

import sqlalchemy as sa
from pydantic import Field, field_validator

from portal.accounts import audit, credentials, teams
from portal.accounts.models import DEFAULT_POOL, Grant, Role, User, UserRole
from portal.db import db, transaction
from portal.errors import Conflict, Invalid, NotFound
from portal.fields import Email, Input, Line, Slug
from portal.outbox import mail

FIRST_TEAM = "main"


class Standing(Input):
    roles: list[Role]
    teams: list[Slug] = Field(default_factory=list)
    trust: bool = False

    @field_validator("roles")
    @classmethod
    def _some(cls, roles: list[Role]) -> list[Role]:
        if not roles:
            raise ValueError("Choose at least one role.")
        return roles


class NewPerson(Standing):
    email: Email
    name: Annotated[Line, Field(max_length=100)] = ""


class FirstAdmin(credentials.Welcome):
    email: Email
    team: Slug = FIRST_TEAM


def by_email(email: str) -> User:
    user = db.session.scalar(sa.select(User).filter_by(email=email.strip().lower()))
    if user is None:
        raise NotFound(f"There is no account for {email!r}.")
    return user


def admin_exists() -> bool:
    return bool(db.session.scalar(sa.select(sa.exists().where(User.serving_as(Role.ADMIN)))))


@transaction()
def add(actor: User | str, given: NewPerson, now: datetime, password: str | None = None) -> User:
    """Teams that are new are made. The first admin gets every role, and a team that can run."""
    teams.lock_accounts()
    if db.session.scalar(sa.select(User.id).filter_by(email=given.email)):
        raise Conflict(f"There is already an account for {given.email}.", "email")
    first = Role.ADMIN in given.roles and not admin_exists()
    if first:
        given = given.model_copy(update={"roles": list(Role), "teams": given.teams or [FIRST_TEAM]})
    user = User(email=given.email, name=given.name or given.email.split("@")[0], created_at=now)
    db.session.add(user)
    db.session.flush()
    _stand(actor, user, given, now)
    if first:
        home = teams.find_or_create(actor, given.teams[0], now)
        teams.require_trust(home, home.members, given.trust)
        home.grants = [Grant(pool=DEFAULT_POOL, account=None)]
        credentials.void_links(None)
    if password:
        credentials.set_password(user, password)
    audit.record(actor, "person.added", user.email, now, _summary(user))
    return user


@transaction()
def add_first_admin(secret: str, given: FirstAdmin, now: datetime) -> User:
    credentials.find_link(secret, now, setup=True)
    person = NewPerson(email=given.email, name=given.name, roles=[Role.ADMIN], teams=[given.team])
    return add(given.email, person, now, given.password)


@transaction()
def change(actor: User, user: User, given: Standing, now: datetime) -> None:
    teams.lock_accounts()
    _stand(actor, user, given, now)
    keep_an_admin()
    audit.record(actor, "person.changed", user.email, now, _summary(user))


@transaction()
def set_active(actor: User, user: User, active: bool, now: datetime) -> None:
    teams.lock_accounts()
    user.active = active
    credentials.sign_out_everywhere(user)
    credentials.void_links(user)
    keep_an_admin()
    audit.record(actor, f"person.{'reactivated' if active else 'deactivated'}", user.email, now)


@transaction()
def reset_link(actor: User | str, user: User, now: datetime) -> str:
    if not user.active:
        raise Conflict(f"The account for {user.email} is deactivated.")
    if user.sso_subject:
        if isinstance(actor, User):
            raise Conflict(
                f"{user.email} signs in through the company's provider, with no password here."
            )
        user.sso_subject = None  # from the command line: the way in when the provider is gone
    audit.record(actor, "person.link_made", user.email, now)
    link = credentials.new_link(user, now)
    _mail_link(user, link, now)
    return link


@transaction()
def ask_for_link(email: str, now: datetime) -> None:
    """For "I forgot my password". It gives no sign of whether the account exists."""
    user = db.session.scalar(sa.select(User).filter_by(email=email, active=True))
    # A password would outlive their place at the sign-on provider.
    if user and mail.works() and not user.sso_subject:
        # Earlier links stay good, or a stranger could keep spoiling them.
        link = credentials.new_link(user, now, replace=False)
        _mail_link(user, link, now, by_a_stranger=True)


def _mail_link(user: User, link: str, now: datetime, by_a_stranger: bool = False) -> None:
    subject = "Set a new password for Rota" if user.password_hash else "You are invited to Rota"
    body = (
        f"Hello {user.name},\n\nSet your password for Rota here:\n\n{link}\n\n"
        "The link works once, for 7 days. If you did not expect it, you can ignore it.\n"
    )
    mail.queue(user.email, subject, body, now, by_a_stranger=by_a_stranger, allowance="password")


def _stand(actor: User | str, user: User, given: Standing, now: datetime) -> None:
    # An admin who stops being one keeps an admin's power through any such team.
    confirmed = [] if user.is_admin else list(user.teams)
    user.teams = [teams.find_or_create(actor, name, now) for name in sorted(set(given.teams))]
    kept = {row.role: row for row in user.role_rows}
    user.role_rows = [kept.get(role) or UserRole(role=role) for role in set(given.roles)]
    for team in user.teams:
        if team.trusted and team not in confirmed:
            teams.require_trust(team, [user], given.trust)


def keep_an_admin() -> None:
    if not admin_exists():
        raise Invalid("Rota needs one active admin. Make someone else an admin first.", "roles")


def _summary(user: User) -> str:
    names = ", ".join(team.name for team in user.teams) or "none"
    return f"roles: {', '.join(sorted(user.roles))}; teams: {names}"
