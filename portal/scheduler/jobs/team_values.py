"""A team's secrets and globals: the named values that its jobs are given.

A secret is encrypted at rest and never shown. A global is plain text, and conditions can test it.
"""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import ClassVar, TypeVar

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, declared_attr, mapped_column, relationship

from portal.accounts.models import Team
from portal.db import Model, db
from portal.errors import Invalid
from portal.runtime.encryption import decrypt, encrypt
from portal.scheduler.jobs.models import DependencyKind


class TeamValue(Model):
    __abstract__ = True

    noun: ClassVar[str]  # in messages and in the audit trail
    used_as: ClassVar[DependencyKind]  # the dependency of a job whose payload is given the value
    all_uses: ClassVar[tuple[DependencyKind, ...]]

    team_id: Mapped[int] = mapped_column(sa.ForeignKey("teams.id"), primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    set_by: Mapped[str]
    set_at: Mapped[datetime]

    @declared_attr
    def team(cls) -> Mapped[Team]:
        return relationship(Team)

    def read(self) -> str:
        raise NotImplementedError

    def write(self, text: str) -> None:
        raise NotImplementedError


class Secret(TeamValue):
    __tablename__ = "secrets"
    noun, used_as = "secret", DependencyKind.SECRET
    all_uses = (DependencyKind.SECRET,)

    sealed: Mapped[bytes]

    def read(self) -> str:
        return decrypt(self.sealed)

    def write(self, text: str) -> None:
        self.sealed = encrypt(text)


class Global(TeamValue):
    __tablename__ = "variables"
    noun, used_as = "global", DependencyKind.ENVIRONMENT
    all_uses = (DependencyKind.ENVIRONMENT, DependencyKind.VARIABLE)

    value: Mapped[str]
    times_changed: Mapped[int] = mapped_column("values", default=0)

    def read(self) -> str:
        return self.value

    def write(self, text: str) -> None:
        if text != self.value:
            self.value, self.times_changed = text, (self.times_changed or 0) + 1


Value = TypeVar("Value", bound=TeamValue)


def of_teams(kind: type[Value], teams: Sequence[Team]) -> Sequence[Value]:
    query = sa.select(kind).where(kind.team_id.in_([team.id for team in teams]))
    return db.session.scalars(query.order_by(kind.team_id, kind.name)).all()


def named(
    kind: type[Value], team_id: int, names: Collection[str], lock: bool = False
) -> Sequence[Value]:
    """With `lock`, none of them can be deleted until this transaction ends."""
    if not names:
        return []
    query = sa.select(kind).where(kind.team_id == team_id, kind.name.in_(names))
    return db.session.scalars(
        query.with_for_update(read=True, key_share=True) if lock else query
    ).all()


def missing(
    kind: type[TeamValue], team_id: int, names: Collection[str], lock: bool = False
) -> list[str]:
    return sorted(set(names) - {each.name for each in named(kind, team_id, names, lock)})


def not_found(kind: type[TeamValue], name: str, field: str | None = None) -> Invalid:
    page = f"{kind.noun.capitalize()}s"
    return Invalid(f"The team has no {kind.noun} {name}. Add it under {page}.", field)


def require_all(kind: type[Value], team_id: int, names: Collection[str]) -> Sequence[Value]:
    found = named(kind, team_id, names)
    if absent := set(names) - {each.name for each in found}:
        raise not_found(kind, min(absent))
    return found


def read_all(kind: type[TeamValue], team_id: int, names: Collection[str]) -> dict[str, str]:
    return {each.name: each.read() for each in require_all(kind, team_id, names)}
