"""Adding and removing alert rules: who may do so, and what makes a rule valid."""

import uuid
from datetime import datetime
from typing import Annotated, Any
from urllib.parse import urlsplit

import sqlalchemy as sa
from pydantic import Field
from sqlalchemy.orm import joinedload

from portal.accounts import access, audit
from portal.accounts.models import Role, User
from portal.alerts.models import AlertChannel, Incident, IncidentKind, Rule
from portal.db import db, transaction
from portal.desk import settings as desk
from portal.errors import Forbidden, Invalid
from portal.executor.payloads.http import HttpCall
from portal.fields import Address, AnyCase, Input, Line, Slug, parse
from portal.outbox import chat
from portal.runtime.encryption import encrypt
from portal.scheduler.jobs.job_access import own_job
from portal.scheduler.runs.models import SuccessWatch

DEFAULT_EVENTS = [
    IncidentKind.FAILED,
    IncidentKind.LOST,
    IncidentKind.MISSED,
    IncidentKind.RECOVERED,
]
DEFAULT_LIMITS = {
    IncidentKind.LATE: 300,
    IncidentKind.TOO_LONG: 3600,
    IncidentKind.NO_SUCCESS: 90_000,
    IncidentKind.DESK_WAIT: 1800,
}
_DESK_EVENTS = {IncidentKind.DESK_WAIT, IncidentKind.THRESHOLD, IncidentKind.RECOVERED}


class NewRule(Input):
    team: Slug | None = None
    job_id: uuid.UUID | None = None
    company: bool = Field(False, description="For every team. Admins only.")
    events: list[IncidentKind] = Field(DEFAULT_EVENTS, min_length=1)
    limits: dict[IncidentKind, Annotated[float, Field(ge=1, le=4e7)]] = Field(
        {}, description="The limit for each event, in seconds."
    )
    channel: Annotated[AlertChannel, AnyCase] = AlertChannel.EMAIL
    target: Annotated[Line, Field(max_length=2000)] = Field(
        "", description="An address, URL or topic."
    )


def may_manage(user: User, rule: Rule) -> bool:
    if rule.for_desk:
        return Role.MANAGER in user.roles
    return access.acts_for(user, rule.team_id) if rule.team_id else user.is_admin


def managed_by(user: User) -> sa.Select[Rule]:
    managed: sa.ColumnElement[bool] = Rule.team_id.in_([team.id for team in access.teams_of(user)])
    managed |= (Rule.team_id.is_(None) & ~Rule.for_desk) if user.is_admin else sa.false()
    managed |= Rule.for_desk if Role.MANAGER in user.roles else sa.false()
    return (
        sa.select(Rule)
        .where(managed)
        .options(joinedload(Rule.team), joinedload(Rule.job), joinedload(Rule.topic))
    )


def require_access(user: User, rule: Rule) -> Rule:
    if not may_manage(user, rule):
        raise Forbidden("You do not have access to this alert rule.")
    return rule


def _validate_target(channel: AlertChannel, target: str) -> tuple[str, bytes | None]:
    """Returns the part of a target that may be shown and, for a URL, all of it encrypted."""
    try:
        if channel is AlertChannel.EMAIL:
            return parse(Address, {"email": target}).email, None
        if channel is AlertChannel.DESK:
            return topic.name if (topic := desk.topic_named(target)) else "", None
        url = (
            chat.validate_url(target)
            if channel is AlertChannel.APPRISE
            else parse(HttpCall, {"url": target}).url
        )
        parts = urlsplit(url)
    except (Invalid, ValueError) as error:
        reason = next(iter(error.fields.values())) if isinstance(error, Invalid) else str(error)
        raise Invalid(reason, "target") from None
    return (
        f"{parts.scheme}://{parts.hostname if channel is AlertChannel.WEBHOOK else ''}…",
        encrypt(url),
    )


@transaction()
def add(
    actor: User,
    new_rule: NewRule,
    now: datetime,
    figure: dict[str, Any] | None = None,
    for_desk: bool = False,
) -> Rule:
    events = set(new_rule.events)
    if (IncidentKind.THRESHOLD in events) != bool(figure):
        raise Invalid("A threshold is set on a dashboard's figure, under Insight.", "events")
    rule = Rule(
        events=sorted(events),
        channel=new_rule.channel,
        figure=figure,
        for_desk=for_desk or IncidentKind.DESK_WAIT in events,
    )
    if rule.for_desk and not events <= _DESK_EVENTS:
        raise Invalid(
            "An alert on the desk's wait cannot share a rule with alerts on jobs. Add a separate rule.",
            "events",
        )
    if new_rule.job_id:
        job = own_job(actor, new_rule.job_id)
        rule.job_id, rule.team_id = job.id, job.team_id
    elif not (new_rule.company or rule.for_desk):
        rule.team_id = access.chosen_team(actor, new_rule.team).id
    require_access(actor, rule)
    rule.limits = {
        kind: new_rule.limits.get(kind, DEFAULT_LIMITS[kind])
        for kind in events & DEFAULT_LIMITS.keys()
    }
    rule.timed = bool(rule.limits or figure)
    rule.target, rule.sealed = _validate_target(new_rule.channel, new_rule.target)
    rule.topic = desk.topic_named(rule.target) if new_rule.channel is AlertChannel.DESK else None
    db.session.add(rule)
    db.session.flush()
    if IncidentKind.SUCCEEDED in events:
        db.session.add(SuccessWatch(rule_id=rule.id, team_id=rule.team_id, job_id=rule.job_id))
    record_audit(actor, "added", rule, now)
    return rule


@transaction()
def remove(actor: User, rule: Rule, now: datetime) -> None:
    record_audit(actor, "removed", require_access(actor, rule), now)
    db.session.execute(sa.delete(Incident).filter_by(rule_id=rule.id))
    db.session.execute(sa.delete(SuccessWatch).filter_by(rule_id=rule.id))
    db.session.delete(rule)


def record_audit(actor: User, verb: str, rule: Rule, now: datetime, detail: str = "") -> None:
    action = f"{'desk.alert_' if rule.for_desk else 'alert.'}{verb}"
    audit.record(
        actor,
        action,
        f"{rule.channel} {rule.shown_target}",
        now,
        detail or ", ".join(rule.events),
        team_id=rule.team_id,
        job_id=rule.job_id,
    )
