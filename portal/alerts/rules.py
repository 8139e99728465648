"""Adding and removing alert rules: who may do so, and what is stored."""

from collections.abc import Hashable, Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import joinedload

from portal.accounts import access, audit
from portal.accounts.models import Role, Team, User
from portal.alerts import addresses
from portal.alerts.models import AlertChannel, Incident, IncidentKind, Rule
from portal.alerts.new_rules import CheckedRule, check
from portal.alerts.new_rules import NewRule as NewRule
from portal.db import db, table, transaction
from portal.desk import settings as desk
from portal.errors import Forbidden, Invalid
from portal.scheduler.jobs.job_access import own_job
from portal.scheduler.jobs.models import Job
from portal.scheduler.runs.notices import SuccessWatch

Columns = dict[str, Any]


def may_manage(user: User, rule: Rule) -> bool:
    if rule.for_desk:
        return Role.MANAGER in user.roles
    return access.acts_for(user, rule.team_id) if rule.team_id else user.is_admin


def visible_to(user: User) -> sa.Select[Rule]:
    visible: sa.ColumnElement[bool] = Rule.team_id.in_(access.readable_team_ids(user))
    visible |= (Rule.team_id.is_(None) & ~Rule.for_desk) if user.reads_every_team else sa.false()
    visible |= Rule.for_desk if Role.MANAGER in user.roles else sa.false()
    return (
        sa.select(Rule)
        .where(visible)
        .options(joinedload(Rule.team), joinedload(Rule.job), joinedload(Rule.topic))
    )


def require_access(user: User, rule: Rule) -> Rule:
    if not may_manage(user, rule):
        raise Forbidden("You do not have access to this alert rule.")
    return rule


@transaction()
def add(
    actor: User,
    new_rule: NewRule,
    now: datetime,
    figure: dict[str, Any] | None = None,
    for_desk: bool = False,
) -> Rule:
    checked = check(new_rule, bool(figure), for_desk)
    team_id = None
    if new_rule.job_id:
        team_id = own_job(actor, new_rule.job_id).team_id
    elif not (new_rule.company or checked.for_desk):
        team_id = access.chosen_team(actor, new_rule.team).id
    rule = Rule(job_id=new_rule.job_id, **_columns(actor, team_id, new_rule, checked, now))
    rule.figure, rule.timed = figure, bool(rule.limits or figure)
    db.session.add(rule)
    db.session.flush()
    _watch_successes(Rule.id == rule.id)
    record_audit(actor, "added", rule, now)
    return rule


@transaction()
def add_all(
    actor: User, team: Team, rules: Sequence[NewRule], now: datetime, imported: bool = False
) -> None:
    """Adds rules for one team or its jobs. Rules that differ only in their job are checked once."""
    access.require_team(actor, team.id)
    its_jobs = {None, *db.session.scalars(sa.select(Job.id).filter_by(team_id=team.id))}
    not_its_own = f"Each of these rules must be for the team {team.name}, or one of its jobs."
    alike: dict[Hashable, Columns] = {}
    rows = []
    for rule in rules:
        if rule.company or rule.team not in (None, team.name) or rule.job_id not in its_jobs:
            raise Invalid(not_its_own)
        recipient = (rule.gives_channel, rule.channel, rule.target, rule.address)
        key = (recipient, *rule.events, *rule.limits.items())
        if key not in alike:
            checked = check(rule)
            if checked.for_desk:
                raise Invalid(not_its_own)
            alike[key] = _columns(actor, team.id, rule, checked, now)
        rows.append(alike[key] | {"job_id": rule.job_id, "imported": imported})
    if rows:
        db.session.execute(table(Rule).insert(), rows)
        _watch_successes(Rule.team_id == team.id)
        _record_audit(actor, "added", rows, now)


def _columns(
    actor: User, team_id: int | None, new_rule: NewRule, checked: CheckedRule, now: datetime
) -> Columns:
    """Returns all that is stored of a rule but its job, if this person may add it."""
    require_access(actor, Rule(team_id=team_id, for_desk=checked.for_desk))
    columns = {
        "team_id": team_id,
        "for_desk": checked.for_desk,
        "events": checked.events,
        "limits": checked.limits,
        "timed": bool(checked.limits),
        "channel": new_rule.channel,
        "target": checked.target,
        **dict.fromkeys(("figure", "sealed", "address", "topic_id")),
    }
    if new_rule.address or new_rule.channel in addresses.PRIVATE_CHANNELS:
        return columns | _url_columns(actor, team_id, new_rule, now)
    if new_rule.channel is AlertChannel.DESK:
        try:
            topic = desk.topic_named(checked.target)
        except Invalid as refusal:
            raise Invalid(refusal.message, "target") from None
        return columns | ({"target": topic.name, "topic_id": topic.id} if topic else {})
    return columns


def _url_columns(actor: User, team_id: int | None, new_rule: NewRule, now: datetime) -> Columns:
    name, channel, url = new_rule.address, new_rule.channel, new_rule.target
    if team_id is None:
        if name:
            raise Invalid("Only a team's rule can name an address. Give the URL alone.", "address")
        return addresses.url_columns(channel, url)
    if name and not url:
        address = addresses.named(team_id, name)
        if new_rule.gives_channel and channel is not address.channel:
            message = f"The address {name} is for the channel {address.channel}, not {channel}."
            raise Invalid(message, "channel")
    else:
        address = addresses.register(actor, team_id, name, channel, url, now)
    return addresses.rule_columns(address)


def _watch_successes(among: sa.ColumnElement[bool]) -> None:
    """Adds a `SuccessWatch` for each of these rules that asks for successes and has none yet."""
    wants_them = sa.cast(Rule.events, sa.Text).contains(f'"{IncidentKind.SUCCEEDED}"')
    is_watched = sa.exists().where(SuccessWatch.rule_id == Rule.id)
    new = sa.select(Rule.id, Rule.team_id, Rule.job_id).where(among, wants_them, ~is_watched)
    db.session.execute(sa.insert(SuccessWatch).from_select(["rule_id", "team_id", "job_id"], new))


def remove(actor: User, rule: Rule, now: datetime) -> None:
    remove_all(actor, [rule], now)


def remove_all(actor: User, rules: Sequence[Rule], now: datetime) -> None:
    """Removes rules, and keeps the private addresses that they used."""
    if not rules:
        return
    # These are read first, since a transaction that begins here would reload each rule singly.
    rows = [_audited_columns(rule) for rule in rules]
    # The ids are written into the SQL, as both databases limit a statement's parameters.
    ids = sa.bindparam("ids", [rule.id for rule in rules], sa.BigInteger, literal_execute=True)
    teams_with_addresses = {rule.team_id for rule in rules if rule.team_id and rule.address}
    with transaction():
        for team_id, for_desk in {(row["team_id"], row["for_desk"]) for row in rows}:
            require_access(actor, Rule(team_id=team_id, for_desk=for_desk))
        for team_id in sorted(teams_with_addresses):
            addresses.lock_addresses(team_id)
        for column in (Incident.rule_id, SuccessWatch.rule_id, Rule.id):
            statement = sa.delete(column.class_).where(column.in_(ids))
            db.session.execute(statement.execution_options(synchronize_session="fetch"))
        _record_audit(actor, "removed", rows, now)


def record_audit(actor: User, verb: str, rule: Rule, now: datetime, detail: str = "") -> None:
    _record_audit(actor, verb, [_audited_columns(rule)], now, detail)


def _audited_columns(rule: Rule) -> Columns:
    names = ("for_desk", "channel", "events", "team_id", "job_id")
    target = rule.shown_target if rule.topic_id else rule.target
    return {name: getattr(rule, name) for name in names} | {"target": target}


def _record_audit(
    actor: User, verb: str, rows: list[Columns], now: datetime, detail: str = ""
) -> None:
    entries = [
        {
            "action": f"{'desk.alert_' if row['for_desk'] else 'alert.'}{verb}",
            "subject": f"{row['channel']} {row['target']}",
            "detail": detail or ", ".join(row["events"]),
            "team_id": row["team_id"],
            "job_id": row["job_id"],
        }
        for row in rows
    ]
    db.session.flush()  # so that earlier entries come first
    db.session.execute(table(audit.Entry).insert().values(at=now, actor=actor.email), entries)
