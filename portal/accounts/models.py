import secrets
from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum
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


memberships = sa.Table(
    "memberships",
    Model.metadata,
    sa.Column("user_id", sa.ForeignKey("users.id"), primary_key=True),
    sa.Column("team_id", sa.ForeignKey("teams.id"), primary_key=True),
)


class User(Model):
    __tablename__ = "users"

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

    role_rows: Mapped[list["UserRole"]] = relationship(cascade="all, delete-orphan")
    teams: Mapped[list["Team"]] = relationship(
        secondary=memberships, back_populates="members", order_by="Team.name"
    )

    @property
    def roles(self) -> set[Role]:
        return {row.role for row in self.role_rows}

    @property
    def is_admin(self) -> bool:
        return Role.ADMIN in self.roles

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

    def grant_for(self, pool: str) -> "Grant | None":
        return next((grant for grant in self.grants if grant.pool == pool), None)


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


class GroupRule(Model):
    """The role and team that members of a group at the sign-on provider get."""

    __tablename__ = "group_rules"

    id: Mapped[int] = mapped_column(primary_key=True)
    group: Mapped[str]
    role: Mapped[Role]
    team_id: Mapped[int | None] = mapped_column(sa.ForeignKey("teams.id"))

    team: Mapped[Team | None] = relationship()
