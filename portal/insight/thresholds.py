"""Alerts on a dashboard's figures."""

from datetime import datetime, timedelta
from functools import partial
from typing import Annotated, Literal, NamedTuple

import sqlalchemy as sa
from pydantic import BaseModel, Field

from portal.accounts import access
from portal.accounts.models import User
from portal.alerts import incidents, rules
from portal.alerts.models import AlertChannel, Incident, IncidentKind, Rule
from portal.db import db
from portal.errors import Invalid
from portal.fields import AnyCase, Input, Line, Slug
from portal.insight.dashboards import DASHBOARDS
from portal.insight.figures import Cell, Figure, Scope
from portal.isolation import contained
from portal.timetable.words import duration


class Limit(BaseModel):
    figure: Line
    column: Line
    row: Line = Field("", description="Its name in the figure's table. Without it, any row.")
    side: Literal["above", "below"] = "above"
    value: float
    window: float = Field(
        3600, ge=60, le=31 * 86400, description="The figure is of the last this many seconds."
    )


class Threshold(Input, Limit):
    team: Slug | None = None
    company: bool = False
    channel: Annotated[AlertChannel, AnyCase] = AlertChannel.EMAIL
    target: Line = ""


class StoredThreshold(Limit):
    """What an alert rule holds in its column `figure`."""

    dashboard: str
    row_key: str | None = None  # `row` is only its latest name
    said: str = ""  # all of it in words, for the list of rules

    @property
    def watched(self) -> Figure:
        return DASHBOARDS[self.dashboard][self.figure]

    def is_crossed_by(self, value: float) -> bool:
        return value > self.value if self.side == "above" else value < self.value

    def with_row_resolved(self, teams: list[int] | None) -> "StoredThreshold":
        """With the row's key and its present name. Refuses a name that matches no row."""
        subject, key, row = self.watched.subject, self.row_key, self.row
        if row:
            key = key or subject.key_of(row, teams)
            row = subject.names([key])[key]
        what = f"{self.watched.title}: {self.column}{f' of {row}' if row else ''}"
        description = f"{what} is {self.side} {self.value:g} over {duration(self.window)}"
        return self.model_copy(update={"row": row, "row_key": key, "said": description})


def _teams(rule: Rule) -> list[int] | None:
    return [rule.team_id] if rule.team_id else None


def add(actor: User, dashboard: str, threshold: Threshold, now: datetime) -> Rule:
    figure = DASHBOARDS[dashboard].get(threshold.figure)
    if figure is None or not figure.can_alert or threshold.column not in figure.columns[1:]:
        raise Invalid("This dashboard has no such figure.", "column")
    draft = Rule(for_desk=dashboard == "desk")
    if not (draft.for_desk or threshold.company):
        draft.team_id = access.chosen_team(actor, threshold.team).id
    rules.require_access(actor, draft)  # first, as the answer to a mistyped row names other rows
    stored = StoredThreshold(
        dashboard=dashboard, **threshold.model_dump(include=set(Limit.model_fields))
    )
    stored = stored.with_row_resolved(_teams(draft))
    recipient = threshold.model_dump(include={"team", "company", "channel", "target"})
    if threshold.channel is AlertChannel.EMAIL and not threshold.target:
        recipient["target"] = actor.email
    rule = rules.NewRule(events=[IncidentKind.THRESHOLD, IncidentKind.RECOVERED], **recipient)
    return rules.add(actor, rule, now, stored.model_dump(), for_desk=draft.for_desk)


class Reading(NamedTuple):
    name: str
    value: float | None
    shows_recovery: bool  # whether a value within the limit is evidence that all is well


def _readings(stored: StoredThreshold, scope: Scope, alerting: set[str]) -> dict[str, Reading]:
    """By key, for each row that the threshold watches and that still exists."""
    figure = stored.watched
    rows = {str(row[0]): dict(zip(figure.columns, row, strict=True)) for row in figure.rows(scope)}
    no_data: dict[str, Cell] = dict.fromkeys(figure.amounts, 0)
    keys = {stored.row_key} if stored.row_key else rows.keys() | alerting
    readings = {}
    for key, name in figure.subject.current(keys).items():
        row = rows.get(key, no_data)
        value, total = row.get(stored.column), figure.failures.get(stored.column)
        if isinstance(value, int | float):
            readings[key] = Reading(name, value, total is None or bool(row[total]))
        else:
            readings[key] = Reading(name, None, False)
    return readings


def _incident(rule: Rule, key: str, title: str, detail: str, path: str) -> Incident:
    return Incident(
        key=key,
        kind=IncidentKind.THRESHOLD,
        rule_id=rule.id,
        team_id=rule.team_id,
        title=title,
        detail=detail,
        path=path,
    )


def _open_incidents(rule: Rule) -> dict[str, Incident]:
    found = db.session.scalars(sa.select(Incident).filter_by(rule_id=rule.id, closed_at=None))
    return {incident.key: incident for incident in found}


def _lock_rule(rule_id: int) -> bool:
    """An alert of a rule that was removed a moment ago would stay open for ever."""
    return bool(db.session.scalar(sa.select(Rule.id).filter_by(id=rule_id).with_for_update()))


def _check(rule: Rule, now: datetime) -> None:
    rule_id, prefix = rule.id, f"threshold {rule.id} "
    stored = StoredThreshold.model_validate(rule.figure).with_row_resolved(_teams(rule))
    scope = Scope(now - timedelta(seconds=stored.window), now, _teams(rule), by_outcome=True)
    alerting = {key.removeprefix(prefix) for key in _open_incidents(rule) if key.startswith(prefix)}
    readings = _readings(stored, scope, alerting)
    with incidents.raising(now) as alerts:
        if not _lock_rule(rule_id):
            return
        rule.figure, before = stored.model_dump(), _open_incidents(rule)
        for key, (name, value, shows_recovery) in readings.items():
            known = before.pop(prefix + key, None)
            title = stored.said if stored.row else f"{stored.said} ({name})"
            if value is not None and stored.is_crossed_by(value):
                detail = f"{name}: {value}"
            elif known and not shows_recovery:
                detail = f"{name}: no data in the last {duration(stored.window)}, so no recovery."
            else:
                if known:
                    alerts.close(known)
                continue
            if known:
                known.title, known.detail = title, detail
            else:
                path = f"/insight/{stored.dashboard}"
                alerts.open(_incident(rule, prefix + key, title, detail, path))
        # What is left says that the check was failing, or is about a deleted job or a leaver.
        for incident in before.values():
            alerts.close(incident, quietly=incident.key != _unchecked_key(rule_id))


def _unchecked_key(rule_id: int) -> str:
    return f"unchecked threshold {rule_id}"


def _alert_check_failed(rule_id: int, reason: str, now: datetime) -> None:
    """This alert takes the place of the threshold's others, which may no longer be true."""
    with incidents.raising(now) as alerts:
        if not _lock_rule(rule_id):
            return
        rule, key = db.session.get_one(Rule, rule_id), _unchecked_key(rule_id)
        before = _open_incidents(rule)
        if before.pop(key, None) is None:
            title = f"A threshold cannot be checked: {(rule.figure or {}).get('said')}"
            detail = f"{reason} Remove the threshold, and set it again."
            alerts.open(_incident(rule, key, title, detail, "/alerts"))
        for incident in before.values():
            alerts.close(incident, quietly=True)


def check_all(now: datetime) -> None:
    timed = db.session.execute(sa.select(Rule.id, Rule.figure).where(Rule.timed).order_by(Rule.id))
    for rule_id in [rule_id for rule_id, figure in timed if figure]:
        # The outer guard is for a threshold whose alert fails too.
        with contained(), contained(partial(_alert_check_failed, rule_id, now=now)):
            if rule := db.session.get(Rule, rule_id):
                _check(rule, now)
