"""Who sees which open alerts, and acknowledging one so that the others know who has it in hand."""

from datetime import datetime
from typing import Annotated

import sqlalchemy as sa
from pydantic import Field

from portal.accounts import access, audit
from portal.accounts.models import Right, User
from portal.alerts import rules
from portal.alerts.models import Incident, IncidentKind, Rule
from portal.db import db, lock, transaction
from portal.errors import Conflict, Forbidden
from portal.fields import Input, Line, Required


class Acknowledgement(Input):
    reason: Annotated[Line, Field(max_length=500), Required]


def open_for(user: User) -> sa.Select[Incident]:
    visible: sa.ColumnElement[bool] = Incident.team_id.in_(access.readable_team_ids(user))
    visible |= Incident.rule_id.in_(rules.visible_to(user).with_only_columns(Rule.id))
    if user.reads_every_team:
        visible |= Incident.kind == IncidentKind.INTERNAL
    return sa.select(Incident).where(Incident.closed_at.is_(None), visible)


def _rule_of(incident: Incident) -> Rule | None:
    return db.session.get(Rule, incident.rule_id) if incident.rule_id else None


def may_acknowledge(user: User, incident: Incident) -> bool:
    if incident.team_id:
        return access.acts_for(user, incident.team_id, Right.OPERATE)
    return rules.may_manage(user, rule) if (rule := _rule_of(incident)) else user.is_admin


def require_may_acknowledge(user: User, incident: Incident) -> None:
    if incident.team_id:
        access.require_team(user, incident.team_id, Right.OPERATE)
    elif not may_acknowledge(user, incident):
        raise Forbidden("You do not have access to this alert.")


@transaction()
def acknowledge(actor: User, incident: Incident, given: Acknowledgement, now: datetime) -> None:
    """The incident stays open until it recovers. A later acknowledgement replaces this one."""
    require_may_acknowledge(actor, incident)
    lock("alerts")
    db.session.refresh(incident)
    if incident.closed_at:
        raise Conflict("This alert is over already.")
    incident.acknowledged_by, incident.acknowledged_at = actor.email, now
    incident.acknowledgement = given.reason
    for_desk = (rule := _rule_of(incident)) and rule.for_desk
    audit.record(
        actor,
        "desk.alert_acknowledged" if for_desk else "alert.acknowledged",
        incident.title,
        now,
        given.reason,
        team_id=incident.team_id,
        job_id=incident.job_id,
    )
