import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from enum import IntEnum, StrEnum
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column, relationship

from portal.db import Model
from portal.executor import grants

DEFAULT_POOL = "default"


class Role(StrEnum):
    ADMIN = "admin"
    DEVELOPER = "developer"
    MANAGER = "manager"
    ADVISOR = "advisor"
    OPERATOR = "operator"
    VIEWER = "viewer"
    REQUESTER = "requester"  # only runs the jobs that are shared with them
    AUDITOR = "auditor"  # a viewer of every team


class Right(IntEnum):
    """What someone may do with a team's things. Each right includes those before it."""

    NONE = 0
    READ = 1
    OPERATE = 2
    EDIT = 3


# The roles that count within each of a person's teams.
TEAM_ROLES = {
    Role.REQUESTER: Right.NONE,
    Role.VIEWER: Right.READ,
    Role.OPERATOR: Right.OPERATE,
    Role.DEVELOPER: Right.EDIT,
}
ROLE_WITH = {right: role for role, right in TEAM_ROLES.items()}


class Scope(StrEnum):
    READ = "read"
    RUN = "run"
    FULL = "full"

    @property
    def right(self) -> Right:
        return {Scope.READ: Right.READ, Scope.RUN: Right.OPERATE, Scope.FULL: Right.EDIT}[self]


memberships = sa.Table(
    "memberships",
    Model.metadata,
    sa.Column("user_id", sa.ForeignKey("users.id"), primary_key=True),
    sa.Column("team_id", sa.ForeignKey("teams.id"), primary_key=True),
)


class AskedWithToken:
    """The columns of a request that is carried out later, and must keep within its API token."""

    token_scope: Mapped[Scope] = mapped_column(server_default=Scope.FULL.value)
    token_team_id: Mapped[int | None]
    token_maker_id: Mapped[int | None]


def token_columns(holder: "User | AskedWithToken") -> dict[str, Any]:
    return {name: getattr(holder, name) for name in AskedWithToken.__annotations__}


class User(Model):
    """A person, or a team's service account."""

    __tablename__ = "users"
    __allow_unmapped__ = True

    id: Mapped[int] = mapped_column(primary_key=True)
    email: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str]
    password_hash: Mapped[str | None]
    # Every session cookie holds this key, so a new key signs the person out everywhere.
    session_key: Mapped[str] = mapped_column(default=lambda: secrets.token_urlsafe(16))
    sso_subject: Mapped[str | None] = mapped_column(unique=True)  # their linked company account
    vouched_at: Mapped[datetime | None]  # when they last signed in through the provider
    # Whether the provider's groups set their roles and teams. Otherwise an admin does.
    follows_groups: Mapped[bool] = mapped_column(default=False, server_default=sa.false())
    failure_audited_at: Mapped[datetime | None]  # when a failed sign-in was last audited
    active: Mapped[bool] = mapped_column(default=True)
    created_at: Mapped[datetime]
    # The highest role that they have in a team, by its id, whatever their other roles.
    narrowed_roles: Mapped[dict[str, str] | None] = mapped_column(sa.JSON(none_as_null=True))

    is_service: Mapped[bool] = mapped_column(default=False, server_default=sa.false())

    # The API token with which they act, as in `AskedWithToken`. These are not stored, so they last
    # only while this very object does. `web/access.py` holds it until the request ends.
    token_scope: Scope = Scope.FULL
    token_team_id: int | None = None
    token_maker_id: int | None = None

    role_rows: Mapped[list["UserRole"]] = relationship(cascade="all, delete-orphan")
    teams: Mapped[list["Team"]] = relationship(
        secondary=memberships, back_populates="members", order_by="Team.name"
    )

    @property
    def roles(self) -> set[Role]:
        """With a token for one team, they have only their role in that team."""
        if self.token_team_id is not None:
            return {ROLE_WITH[self._own_right_in(self.token_team_id)]}
        return {row.role for row in self.role_rows}

    @property
    def is_admin(self) -> bool:
        return Role.ADMIN in self.roles

    @property
    def reads_every_team(self) -> bool:
        return not self.roles.isdisjoint((Role.ADMIN, Role.AUDITOR))

    @property
    def address(self) -> str | None:
        """Where their mail goes. A service account has only a name in `email`."""
        return None if self.is_service else self.email

    @contextmanager
    def limited_as(self, request: AskedWithToken) -> Iterator[None]:
        """Within this block they have only the rights with which they made that request."""
        before = token_columns(self)
        vars(self).update(token_columns(request))
        try:
            yield
        finally:
            vars(self).update(before)

    def right_in(self, team_id: int) -> Right:
        if self.token_team_id not in (None, team_id):
            return Right.NONE
        return min(self._own_right_in(team_id), self.token_scope.right)

    def _own_right_in(self, team_id: int) -> Right:
        roles = {row.role for row in self.role_rows}
        if Role.ADMIN in roles:
            return Right.EDIT
        right = Right.NONE
        if any(team.id == team_id for team in self.teams):
            highest = max((TEAM_ROLES.get(role, Right.NONE) for role in roles), default=Right.NONE)
            right = min(highest, TEAM_ROLES[self.narrowed_in(team_id) or Role.DEVELOPER])
        return max(right, Right.READ) if Role.AUDITOR in roles else right

    def narrowed_in(self, team_id: int) -> Role | None:
        role = (self.narrowed_roles or {}).get(str(team_id))
        return Role(role) if role else None

    @property
    def memberships(self) -> "Memberships":
        return {team: self.narrowed_in(team.id) for team in self.teams}

    def set_memberships(self, wanted: "Memberships") -> None:
        self.teams = sorted(wanted, key=lambda team: team.name)
        self.narrowed_roles = {str(team.id): role for team, role in wanted.items() if role} or None

    def set_roles(self, roles: Iterable[Role]) -> None:
        existing = {row.role: row for row in self.role_rows}
        self.role_rows = [existing.get(role) or UserRole(role=role) for role in set(roles)]

    @classmethod
    def active_with_role(cls, role: Role) -> sa.ColumnElement[bool]:
        """A condition that selects the active people who have this role."""
        return cls.active & cls.role_rows.any(UserRole.role == role)


class UserRole(Model):
    __tablename__ = "user_roles"

    user_id: Mapped[int] = mapped_column(sa.ForeignKey("users.id"), primary_key=True)
    role: Mapped[Role] = mapped_column(primary_key=True)


class Team(Model):
    __tablename__ = "teams"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    second_approval: Mapped[bool] = mapped_column(default=False)
    max_running: Mapped[int | None]
    # The name of its sandboxes' home folder on each machine. Its first sandbox grant sets it.
    home: Mapped[str | None]

    members: Mapped[list[User]] = relationship(
        secondary=memberships, back_populates="teams", order_by=User.name
    )
    grants: Mapped[list["Grant"]] = relationship(
        cascade="all, delete-orphan", order_by="Grant.pool"
    )

    @property
    def trusted(self) -> bool:
        """Whether its commands run as the worker's own account, which can read Rota's data."""
        return any(grant.account is None for grant in self.grants)

    @property
    def people(self) -> list[User]:
        return [member for member in self.members if not member.is_service]

    def grant_for(self, pool: str) -> "Grant | None":
        return next((grant for grant in self.grants if grant.pool == pool), None)


# Each of a person's teams, with the role to which they are narrowed there, if any.
Memberships = dict[Team, Role | None]


class Grant(Model):
    """Lets a team run commands in a pool. `executor/grants.py` says what its columns mean."""

    __tablename__ = "grants"

    team_id: Mapped[int] = mapped_column(sa.ForeignKey("teams.id"), primary_key=True)
    pool: Mapped[str] = mapped_column(primary_key=True)
    account: Mapped[str | None]
    folders: Mapped[list[dict[str, Any]] | None] = mapped_column(sa.JSON(none_as_null=True))

    @property
    def terms(self) -> grants.Grant:
        return terms_of(self.account, self.folders)


def terms_of(account: str | None, folders: list[dict[str, Any]] | None) -> grants.Grant:
    """A process of an older release may have changed the account, and left the folders."""
    if account != grants.SANDBOX:
        return grants.Grant(account)
    return grants.Grant(account, tuple(grants.Folder(**each) for each in folders or ()))


class Link(Model):
    """A one-time link that sets a person's password or, with no person, makes the first admin."""

    __tablename__ = "links"

    digest: Mapped[str] = mapped_column(primary_key=True)
    user_id: Mapped[int | None] = mapped_column(sa.ForeignKey("users.id"))
    expires_at: Mapped[datetime]

    user: Mapped[User | None] = relationship()


class BrowserSession(Model):
    __tablename__ = "browser_sessions"

    digest: Mapped[str] = mapped_column(primary_key=True)
    user_id: Mapped[int] = mapped_column(sa.ForeignKey("users.id"), index=True)
    expires_at: Mapped[datetime]


class Token(Model):
    __tablename__ = "tokens"

    id: Mapped[int] = mapped_column(primary_key=True)
    user_id: Mapped[int] = mapped_column(sa.ForeignKey("users.id"), index=True)
    label: Mapped[str]
    digest: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[datetime]
    scope: Mapped[Scope] = mapped_column(server_default=Scope.FULL.value)
    # These have no foreign key, as alembic cannot add one on SQLite. Their rows are never deleted.
    team_id: Mapped[int | None]  # None means all that its owner may reach
    maker_id: Mapped[int | None]  # the person who made it for a service account
    expires_at: Mapped[datetime | None]
    last_used_at: Mapped[datetime | None]

    user: Mapped[User] = relationship()
    team: Mapped[Team | None] = relationship(primaryjoin="foreign(Token.team_id) == Team.id")

    def has_expired(self, now: datetime) -> bool:
        return self.expires_at is not None and self.expires_at <= now


class GroupRule(Model):
    """The role and team that members of a group at the sign-on provider get."""

    __tablename__ = "group_rules"

    id: Mapped[int] = mapped_column(primary_key=True)
    group: Mapped[str]
    role: Mapped[Role]
    team_id: Mapped[int | None] = mapped_column(sa.ForeignKey("teams.id"))

    team: Mapped[Team | None] = relationship()
