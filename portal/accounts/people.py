"""Adding people, and changing their roles and teams."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

import sqlalchemy as sa
from pydantic import Field, field_validator

from portal.accounts import access, audit, credentials, teams, tokens
from portal.accounts.models import DEFAULT_POOL, Grant, Memberships, Role, User
from portal.db import db, transaction
from portal.errors import Conflict, Invalid, NotFound
from portal.fields import Email, Input, Line, Slug
from portal.outbox import mail

FIRST_TEAM = "main"
_FIRST_ADMINS_ROLES = [Role.ADMIN, Role.DEVELOPER, Role.MANAGER, Role.ADVISOR]


class RolesAndTeams(Input):
    roles: list[Role]
    teams: list[Slug] = Field(default_factory=list)
    narrowed: dict[Slug, Literal["operator", "viewer", "requester"]] = Field(
        {}, description="The highest role that they have in each of these teams."
    )
    trust: bool = False

    @field_validator("roles")
    @classmethod
    def _some(cls, roles: list[Role]) -> list[Role]:
        if not roles:
            raise ValueError("Choose at least one role.")
        return roles


class NewPerson(RolesAndTeams):
    email: Email
    name: Annotated[Line, Field(max_length=100)] = ""


class FirstAdmin(credentials.NameAndPassword):
    email: Email
    team: Slug = FIRST_TEAM


@dataclass(frozen=True)
class Outcome:
    changed: bool
    tokens_revoked: int = 0


def by_email(email: str) -> User:
    user = db.session.scalar(sa.select(User).filter_by(email=email.strip().lower()))
    if user is None:
        raise NotFound(f"There is no account for {email!r}.")
    return user


def by_id(user_id: int) -> User:
    user = db.session.get(User, user_id)
    if user is None or user.is_service:
        raise NotFound("There is no such person.")
    return user


def admin_exists() -> bool:
    return bool(db.session.scalar(sa.select(sa.exists().where(User.active_with_role(Role.ADMIN)))))


def add(actor: User | str, person: NewPerson, now: datetime, password: str | None = None) -> User:
    """Adds a person, and makes any of their teams that are new.

    The first admin can do everything, the desk included, and gets a team that may run commands.
    """
    return _add(actor, person, now, credentials.hash_password(password) if password else None)


@transaction()
def invite(actor: User | str, person: NewPerson, now: datetime) -> tuple[User, str]:
    """Returns the new person and their invitation link."""
    user = add(actor, person, now)
    return user, reset_link(actor, user, now)


@transaction()
def _add(actor: User | str, person: NewPerson, now: datetime, password_hash: str | None) -> User:
    teams.lock_accounts()
    if db.session.scalar(sa.select(User.id).filter_by(email=person.email)):
        raise Conflict(f"There is already an account for {person.email}.", "email")
    first = Role.ADMIN in person.roles and not admin_exists()
    if first:
        person = person.model_copy(
            update={"roles": _FIRST_ADMINS_ROLES, "teams": person.teams or [FIRST_TEAM]}
        )
    user = User(email=person.email, name=person.name or person.email.split("@")[0], created_at=now)
    user.password_hash = password_hash
    db.session.add(user)
    db.session.flush()
    _set_roles_and_teams(actor, user, person, now)
    if first:
        first_team = teams.find_or_create(actor, person.teams[0], now)
        teams.require_trust(first_team, first_team.members, person.trust)
        first_team.grants = [Grant(pool=DEFAULT_POOL, account=None)]
        credentials.revoke_links(None)
    audit.record(
        actor, "person.added", user.email, now, describe_access(user.roles, user.memberships)
    )
    return user


def add_first_admin(secret: str, admin: FirstAdmin, now: datetime) -> User:
    person = NewPerson(email=admin.email, name=admin.name, roles=[Role.ADMIN], teams=[admin.team])
    password_hash = credentials.hash_password(admin.password)
    with transaction():
        teams.lock_accounts()
        credentials.find_link(secret, now, setup=True)
        return _add(admin.email, person, now, password_hash)


@transaction()
def change(actor: User, user: User, wanted: RolesAndTeams, now: datetime) -> bool:
    """Returns whether anything changed."""
    teams.lock_accounts()
    before = (user.roles, user.memberships)
    _set_roles_and_teams(actor, user, wanted, now)
    if (user.roles, user.memberships) == before:
        return False
    audit.record(
        actor, "person.changed", user.email, now, describe_access(user.roles, user.memberships)
    )
    return True


@transaction()
def set_active(actor: User, user: User, active: bool, now: datetime) -> Outcome:
    teams.lock_accounts()
    if user.active == active:
        return Outcome(changed=False)
    user.active = active
    credentials.sign_out_everywhere(user)
    credentials.revoke_links(user)
    _require_an_admin()
    audit.record(actor, f"person.{'reactivated' if active else 'deactivated'}", user.email, now)
    return Outcome(True, tokens.revoke_all(actor, user, "the account was deactivated", now))


@transaction()
def reset_link(actor: User | str, user: User, now: datetime) -> str:
    teams.lock_accounts()
    if not user.active:
        raise Conflict(f"The account for {user.email} is deactivated.")
    if user.is_service:
        raise Conflict(f"{user.email} is a service account, which has only API tokens.")
    if user.sso_subject:
        raise Conflict(
            f"{user.email} signs in through the company's provider, with no password here."
        )
    audit.record(actor, "person.link_made", user.email, now)
    link = credentials.new_link(user, now)
    _mail_link(user, link, now)
    return link


@transaction()
def unlink(actor: User | str, user: User, now: datetime) -> str:
    """Unlinks the person's company account, and returns a one-time link for them to sign in."""
    teams.lock_accounts()
    if not user.sso_subject:
        raise Conflict(f"{user.email} is not linked to a company account.")
    user.sso_subject, user.vouched_at, user.follows_groups = None, None, False
    credentials.sign_out_everywhere(user)
    audit.record(actor, "person.unlinked", user.email, now)
    # Otherwise tokens that had stopped working, as the last sign-in was long ago, would work again.
    tokens.revoke_all(actor, user, "the company account was unlinked", now)
    return reset_link(actor, user, now)


@transaction()
def request_password_reset(email: str, now: datetime) -> None:
    """Mails a link to someone who forgot their password. Does not reveal if the account exists."""
    teams.lock_accounts()
    user = db.session.scalar(sa.select(User).filter_by(email=email, active=True))
    # A linked person gets no password, as it would still work after the provider had removed them.
    if user and mail.is_configured() and not user.sso_subject:
        # Earlier links stay valid, or a stranger could keep revoking them by asking for more.
        link = credentials.new_link(user, now, replace=False)
        _mail_link(user, link, now, by_a_stranger=True)


def _mail_link(user: User, link: str, now: datetime, by_a_stranger: bool = False) -> None:
    subject = "Set a new password for Rota" if user.password_hash else "You are invited to Rota"
    body = (
        f"Hello {user.name},\n\nSet your password for Rota here:\n\n{link}\n\n"
        "The link works once, for 7 days. If you did not expect it, you can ignore it.\n"
    )
    mail.queue(user.email, subject, body, now, by_a_stranger=by_a_stranger, allowance="password")


def _set_roles_and_teams(
    actor: User | str, user: User, wanted: RolesAndTeams, now: datetime
) -> None:
    # A trusted team gives its developers an admin's power. So an admin who loses the role must be
    # confirmed again for each trusted team that they stay in.
    confirmed = [] if user.is_admin else access.teams_of(user)
    joined = [teams.find_or_create(actor, name, now) for name in sorted(set(wanted.teams))]
    narrowed = {name: Role(role) for name, role in wanted.narrowed.items()}
    if Role.ADMIN in wanted.roles and narrowed.keys() & set(wanted.teams):
        raise Invalid(
            "An admin acts in every team, so cannot have a narrower role in one.", "roles"
        )
    user.set_memberships({team: narrowed.get(team.name) for team in joined})
    was_admin = user.is_admin
    user.set_roles(wanted.roles)
    if was_admin:
        _require_an_admin()  # first, as no confirmation below would let the last admin go
    for team in joined:
        if team.trusted and team not in confirmed:
            teams.require_trust(team, [user], wanted.trust)


def _require_an_admin() -> None:
    if not admin_exists():
        raise Invalid("Rota needs one active admin. Make someone else an admin first.", "roles")


def describe_access(roles: Iterable[Role], joined: Memberships) -> str:
    return f"roles: {', '.join(sorted(roles)) or 'none'}; teams: {describe_teams(joined) or 'none'}"


def describe_teams(joined: Memberships) -> str:
    names = (team.name + (f" ({role} at most)" if role else "") for team, role in joined.items())
    return ", ".join(sorted(names))
