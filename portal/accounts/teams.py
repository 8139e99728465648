"""Teams, and the grants that let them run commands."""

import re
import secrets
from collections.abc import Callable, Iterable
from dataclasses import asdict
from datetime import datetime
from enum import StrEnum
from typing import Annotated, NamedTuple, Self

import sqlalchemy as sa
from pydantic import AfterValidator, Field, field_validator, model_validator

from portal.accounts import access, audit, grant_checks
from portal.accounts.models import DEFAULT_POOL, Grant, Team, User
from portal.db import db, lock, transaction
from portal.errors import Conflict, Invalid, NotFound
from portal.executor import grants
from portal.executor.abilities import Abilities
from portal.executor.sandbox import folder_rules
from portal.fields import Input, Line, Slug

_NAME_AN_ACCOUNT = "Give the name of an account on the pool's machines."


class TeamName(Input):
    name: Slug


class TeamSettings(TeamName):
    second_approval: bool = False
    max_running: int | None = Field(None, ge=1, le=1_000_000)


class GrantKind(StrEnum):
    SANDBOX = "sandbox"
    ACCOUNT = "account"
    WORKER_ACCOUNT = "worker_account"


def _without_spare_slashes(path: str) -> str:
    return re.sub("/+", "/", path).removesuffix("/") or path[:1]


FolderPath = Annotated[Line, Field(max_length=250), AfterValidator(_without_spare_slashes)]


class NewGrant(Input):
    pool: Slug = DEFAULT_POOL
    kind: GrantKind = GrantKind.SANDBOX
    account: Line | None = None
    folders: list[FolderPath] = Field([], max_length=20)  # read-only
    writable_folders: list[FolderPath] = Field([], max_length=20)
    trust: bool = False

    @field_validator("account")
    @classmethod
    def _os_name(cls, account: str | None) -> str | None:
        if account == "root":
            raise ValueError("Root can read Rota's data. Grant the worker's own account instead.")
        if account is not None and not re.fullmatch(r"[A-Za-z_][\w.@-]{0,63}", account, re.ASCII):
            raise ValueError(_NAME_AN_ACCOUNT)
        return account

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.kind is GrantKind.ACCOUNT and not self.account:
            raise Invalid(_NAME_AN_ACCOUNT, "account")
        if self.kind is not GrantKind.ACCOUNT and self.account:
            raise Invalid("Only a grant of an OS account names one.", "account")
        folders = self._folders()
        for folder in folders:
            field = "writable_folders" if folder.writable else "folders"
            if self.kind is not GrantKind.SANDBOX:
                raise Invalid("Only a sandbox takes folders. An account has its own rights.", field)
            if why := folder_rules.why_refused(folder, folders):
                raise Invalid(why, field)
        return self

    def _folders(self) -> tuple[grants.Folder, ...]:
        read_only = (grants.Folder(path) for path in sorted(self.folders))
        return *read_only, *(grants.Folder(path, True) for path in sorted(self.writable_folders))

    @property
    def terms(self) -> grants.Grant:
        if self.kind is GrantKind.SANDBOX:
            return grants.Grant(grants.SANDBOX, self._folders())
        return grants.Grant(self.account)


def lock_accounts() -> None:
    """Rules that span rows, such as "one admin remains", are checked one change at a time."""
    lock("accounts")


def to_be_trusted(team: Team, people: Iterable[User]) -> list[User]:
    """Returns the people who would gain an admin's power, since they can edit the team's jobs."""
    return [user for user in people if access.acts_for(user, team.id) and not user.is_admin]


def trust_warning(team: Team, people: Iterable[User]) -> str:
    who = ", ".join(user.email for user in to_be_trusted(team, people)) or "its developers"
    return (
        f"Commands of the team {team.name} run as the worker's own account, which can read all "
        f"of Rota's data. That gives {who} an admin's power."
    )


def require_trust(team: Team, people: Iterable[User], confirmed: bool) -> None:
    others = to_be_trusted(team, people)
    if others and not confirmed:
        raise Invalid(
            f"{trust_warning(team, others)} Confirm that you trust them with that power.", "trust"
        )


def by_name(name: str) -> Team | None:
    return db.session.scalar(sa.select(Team).filter_by(name=name))


def find_or_create(actor: User | str, name: str, now: datetime) -> Team:
    return by_name(name) or create(actor, TeamName(name=name), now)


@transaction()
def create(actor: User | str, details: TeamName, now: datetime) -> Team:
    _require_unused_name(details.name)
    team = Team(name=details.name)
    db.session.add(team)
    db.session.flush()
    audit.record(actor, "team.created", team.name, now, team_id=team.id)
    return team


@transaction()
def change(actor: User, team: Team, details: TeamSettings, now: datetime) -> bool:
    """Returns whether anything changed."""
    if all(getattr(team, name) == value for name, value in details):
        return False
    if details.name != team.name:
        _require_unused_name(details.name)
    detail = f"name: {details.name}; second approval: {'on' if details.second_approval else 'off'}"
    detail += f"; runs at once: {details.max_running or 'any'}"
    audit.record(actor, "team.changed", team.name, now, detail, team_id=team.id)
    team.name, team.second_approval = details.name, details.second_approval
    team.max_running = details.max_running
    return True


def _require_unused_name(name: str) -> None:
    lock_accounts()
    if by_name(name):
        raise Conflict(f"There is already a team {name}.", "name")


class Granted(NamedTuple):
    changed: bool  # False if the team already had exactly this grant
    warnings: list[str]


def grant(
    actor: User | str,
    team: Team,
    wanted: NewGrant,
    now: datetime,
    this_machine: Callable[[], Abilities] | None = None,
) -> Granted:
    """It replaces the team's grant in that pool. `this_machine` is as for `grant_checks.check`."""
    warnings = grant_checks.check(wanted.pool, wanted.terms, this_machine)
    return Granted(_save_grant(actor, team, wanted, now), warnings)


@transaction()
def _save_grant(actor: User | str, team: Team, wanted: NewGrant, now: datetime) -> bool:
    lock_accounts()
    existing, terms = db.session.get(Grant, (team.id, wanted.pool)), wanted.terms
    if existing and existing.terms == terms:
        return False
    if terms.account is None and not wanted.trust:
        raise Invalid(
            f"{trust_warning(team, team.members)} Confirm that you trust them with that power, or grant a sandbox.",
            "trust",
        )
    if terms.is_sandbox:
        _name_home(team)
    folders = [asdict(folder) for folder in terms.folders] or None
    db.session.merge(
        Grant(team_id=team.id, pool=wanted.pool, account=terms.account, folders=folders)
    )
    detail = f"pool {wanted.pool}, {terms}"
    audit.record(actor, "team.granted", team.name, now, detail, team_id=team.id)
    return True


def _name_home(team: Team) -> None:
    """The name is partly random, because the folders on the machines outlast a database.

    A team's id or name can be used again after a restore, and the new team would get the old one's files.
    """
    db.session.refresh(team, ["home"])
    team.home = team.home or f"{team.name}-{secrets.token_hex(4)}"


@transaction()
def revoke(actor: User, team: Team, pool: str, now: datetime) -> None:
    existing = team.grant_for(pool)
    if existing is None:
        raise NotFound("The team has no such grant.")
    team.grants.remove(existing)
    audit.record(actor, "team.grant_revoked", team.name, now, f"pool {pool}", team_id=team.id)
