"""A team's global variables, for conditions and for commands' environments."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Annotated

import sqlalchemy as sa
from pydantic import Field
from sqlalchemy.orm import Mapped, mapped_column, relationship

from portal.accounts import access, audit
from portal.accounts.models import Team, User
from portal.db import Model, db, lock, transaction
from portal.errors import Invalid
from portal.fields import Input, Line
from portal.runtime.encryption import encrypt
from portal.scheduler.jobs import approvals
from portal.scheduler.jobs.approvals import Approval
from portal.scheduler.jobs.models import DependencyKind
from portal.scheduler.jobs.spec import VariableName
from portal.scheduler.runs import signals

Value = Annotated[Line, Field(max_length=4000)]


class Variable(Model):
    __tablename__ = "variables"

    team_id: Mapped[int] = mapped_column(sa.ForeignKey("teams.id"), primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[str]
    values: Mapped[int] = mapped_column(default=0)  # how many it has had
    set_by: Mapped[str]
    set_at: Mapped[datetime]

    team: Mapped[Team] = relationship()


class NewValue(Input):
    name: VariableName
    value: Value = ""


def of_teams(teams: Sequence[Team]) -> Sequence[Variable]:
    query = sa.select(Variable).where(Variable.team_id.in_([team.id for team in teams]))
    return db.session.scalars(query.order_by(Variable.team_id, Variable.name)).all()


@transaction()
def put(actor: User, team: Team, given: NewValue, now: datetime) -> Approval | None:
    access.require_team(actor, team.id)
    lock(f"team values {team.id}")
    if need := approvals.requirement_for_value(
        actor, team, DependencyKind.ENVIRONMENT, given.name, now
    ):
        approvals.supersede(now, team_id=team.id, variable_name=given.name)
        audit.record(actor, "global.proposed", given.name, now, given.value, team_id=team.id)
        return approvals.ask(
            actor, team, need, now, variable_name=given.name, sealed=encrypt(given.value)
        )
    store(actor, team.id, given.name, given.value, now)
    return None


def store(actor: User, team_id: int, name: str, value: str, now: datetime) -> None:
    approvals.supersede(now, team_id=team_id, variable_name=name)  # a proposal is older than this
    variable = db.session.get(Variable, (team_id, name)) or Variable(
        team_id=team_id, name=name, values=0
    )
    variable.value, variable.set_by, variable.set_at = value, actor.email, now
    variable.values += 1
    db.session.add(variable)
    signals.send(
        signals.SignalKind.VALUE, team_id=team_id, name=name, result=value, count=variable.values
    )
    audit.record(actor, "global.set", name, now, value, team_id=team_id)


def values(team_id: int, names: Collection[str]) -> dict[str, str]:
    if not names:
        return {}
    query = sa.select(Variable.name, Variable.value).where(
        Variable.team_id == team_id, Variable.name.in_(names)
    )
    found = dict(db.session.execute(query).all())
    if missing := sorted(set(names) - found.keys()):
        raise Invalid(f"The team has no global {missing[0]}. Add it under Globals.", "globals")
    return found
