"""Who gets an alert by email."""

import sqlalchemy as sa

from portal.accounts.models import Team, User
from portal.accounts.responsible import responsible_for
from portal.alerts.models import Incident, IncidentKind, Rule
from portal.db import db
from portal.scheduler.jobs import owners

RUN_FAILURES = (IncidentKind.FAILED, IncidentKind.LOST, IncidentKind.MISSED)
DEADLINE_KINDS = (IncidentKind.AT_RISK, IncidentKind.DEADLINE_MISSED)
# A job's owner is told of these even if there is no rule.
DEFAULT_KINDS = (*RUN_FAILURES, *DEADLINE_KINDS)


def default_addresses(incident: Incident) -> list[str]:
    """The addresses that are told of this incident even if there is no rule."""
    if incident.job and incident.kind in DEFAULT_KINDS:
        people = owners.to_notify(incident.job)
    elif incident.kind is IncidentKind.INTERNAL:
        team = db.session.get(Team, incident.team_id) if incident.team_id else None
        people = responsible_for(team)
    else:
        people = []
    return [user.email for user in people]


def is_deactivated(address: str) -> bool:
    return bool(db.session.scalar(sa.select(User.id).filter_by(email=address, active=False)))


def rule_addresses(rule: Rule) -> list[str]:
    """The rule's address or, if that person is deactivated, those of whoever is responsible."""
    if not is_deactivated(rule.target):
        return [rule.target]
    return [user.email for user in responsible_for(rule.team, rule.for_desk)]
