"""Setting and deleting a team's secrets and globals."""

from datetime import datetime
from typing import Annotated, ClassVar

import sqlalchemy as sa
from pydantic import Field

from portal.accounts import access, audit
from portal.accounts.models import Team, User
from portal.db import db, lock, transaction
from portal.errors import NotFound
from portal.executor.field_types import VariableName, size_limit
from portal.fields import Input, Line, Required
from portal.runtime.encryption import encrypt
from portal.scheduler.jobs import approvals, usage
from portal.scheduler.jobs.approvals import Approval, Subject
from portal.scheduler.jobs.models import Dependency, DependencyKind, Job, users_of
from portal.scheduler.jobs.team_values import Global, Secret, TeamValue
from portal.scheduler.runs import signals

# A shorter secret would be masked all over the output, which would give it away.
SecretText = Annotated[str, Field(min_length=4), size_limit(16_000), Required]
GlobalText = Annotated[Line, Field(max_length=4000)]


class NewSecret(Input):
    kind: ClassVar[type[TeamValue]] = Secret

    name: VariableName
    value: SecretText


class NewGlobal(Input):
    kind: ClassVar[type[TeamValue]] = Global

    name: VariableName
    value: GlobalText = ""


def lock_values(team_id: int) -> None:
    lock(f"team values {team_id}")


def _subject(kind: type[TeamValue], team_id: int, name: str) -> Subject:
    if kind is Secret:
        return Subject(team_id=team_id, secret_name=name)
    return Subject(team_id=team_id, variable_name=name)


def _for_the_audit(kind: type[TeamValue], text: str) -> str:
    return text if kind is Global else ""


@transaction()
def put(actor: User, team: Team, new: NewSecret | NewGlobal, now: datetime) -> Approval | None:
    """Sets the value, or returns the request for approval that it waits for.

    A new value changes what jobs do, so it needs approval wherever an edit would.
    """
    access.require_team(actor, team.id)
    lock_values(team.id)
    required = approvals.requirement_for_value(actor, team, new.kind.used_as, new.name, now)
    # A secret is never compared, as the answer would tell whether a guess at it was right.
    stored = db.session.get(Global, (team.id, new.name)) if new.kind is Global else None
    if required is None or (stored and stored.value == new.value):
        store(actor, new.kind, team.id, new.name, new.value, now)
        return None
    subject, detail = _subject(new.kind, team.id, new.name), _for_the_audit(new.kind, new.value)
    approvals.supersede(now, **subject)
    audit.record(actor, f"{new.kind.noun}.proposed", new.name, now, detail, team_id=team.id)
    return approvals.ask(actor, required, now, sealed=encrypt(new.value), **subject)


def store(
    actor: User, kind: type[TeamValue], team_id: int, name: str, text: str, now: datetime
) -> None:
    approvals.supersede(now, **_subject(kind, team_id, name))  # any proposal is older than this
    value = db.session.get(kind, (team_id, name)) or kind(team_id=team_id, name=name)
    has_changed = kind is Global and (value not in db.session or value.read() != text)
    value.write(text)
    value.set_by, value.set_at = actor.email, now
    db.session.add(value)
    # A global that no job tests yet sends no signal, which would start a job created along with it.
    tested = users_of(DependencyKind.VARIABLE, name, team_id).exists()
    if has_changed and isinstance(value, Global) and db.session.scalar(sa.select(tested)):
        signals.global_changed(team_id, name, text, value.times_changed)
    audit.record(actor, f"{kind.noun}.set", name, now, _for_the_audit(kind, text), team_id=team_id)


@transaction()
def delete(actor: User, team: Team, kind: type[TeamValue], name: str, now: datetime) -> None:
    access.require_team(actor, team.id)
    lock_values(team.id)
    value = db.session.get(kind, (team.id, name), with_for_update=True)
    if value is None:
        raise NotFound(f"The team has no such {kind.noun}. It may have been deleted.")
    usage.require_unused(kind.all_uses, name, team.id)
    approvals.supersede(now, **_subject(kind, team.id, name))
    if kind is Global:
        _forget_values_seen(team.id, name)
    detail = value.value if isinstance(value, Global) else ""
    db.session.delete(value)
    audit.record(actor, f"{kind.noun}.deleted", name, now, detail, team_id=team.id)


def _forget_values_seen(team_id: int, name: str) -> None:
    """A global that is made again counts its values from 1, so an undeleted job must do so too."""
    teams_jobs = sa.select(Job.id).filter_by(team_id=team_id)
    tests = sa.update(Dependency).filter_by(use=DependencyKind.VARIABLE, name=name)
    db.session.execute(tests.where(Dependency.job_id.in_(teams_jobs)).values(seen=0))
