"""Alerts on a dashboard's figures."""

import time
from collections.abc import Iterator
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
from portal.insight.figures import Cell, Figure, NotReady, Scope
from portal.isolation import catch_failure
from portal.loops import rest_after
from portal.timetable.words import duration

# A check rests for this many times as long as it took. That matters only for one of over 1.5 s,
# such as of every job over a long window, which has no summaries.
REST = 20


class Limit(BaseModel):
    figure: Line
    column: Line
    row: Line = Field(
        "", description="The row's name in the figure's table. By default, every row."
    )
    side: Literal["above", "below"] = "above"
    value: float
    window: float = Field(
        3600, ge=60, le=31 * 86400, description="How many seconds back the figure covers."
    )


class Threshold(Input, Limit):
    team: Slug | None = None
    company: bool = False
    channel: Annotated[AlertChannel, AnyCase] = AlertChannel.EMAIL
    target: Line = ""


class StoredThreshold(Limit):
    """What an alert rule holds in its column `figure`."""

    dashboard: str
    row_key: str | None = None  # identifies the row, as `row` is only its latest name
    said: str = ""  # the threshold in words, for the list of rules and alerts' titles

    @property
    def watched(self) -> Figure:
        return DASHBOARDS[self.dashboard][self.figure]

    def is_crossed_by(self, value: float) -> bool:
        return value > self.value if self.side == "above" else value < self.value

    def with_row_resolved(self, teams: list[int] | None) -> "StoredThreshold":
        """A copy with the row's key and its present name. Refuses a name that matches no row."""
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
    # Access is checked first, because the refusal of a mistyped row names other rows.
    rules.require_access(actor, draft)
    stored = StoredThreshold(
        dashboard=dashboard, **threshold.model_dump(include=set(Limit.model_fields))
    )
    stored = stored.with_row_resolved(_teams(draft))
    recipient = threshold.model_dump(include={"team", "company", "channel", "target"})
    if threshold.channel is AlertChannel.EMAIL and not threshold.target:
        recipient["target"] = actor.address or ""
    rule = rules.NewRule(events=[IncidentKind.THRESHOLD, IncidentKind.RECOVERED], **recipient)
    return rules.add(actor, rule, now, stored.model_dump(), for_desk=draft.for_desk)


class Reading(NamedTuple):
    name: str
    value: float | None
    shows_recovery: bool  # whether a value within the limit is evidence that all is well


def _readings(stored: StoredThreshold, scope: Scope, alerting: set[str]) -> dict[str, Reading]:
    """A reading for each row that the threshold watches and that still exists, by the row's key."""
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


def _row_incident_key(rule_id: int, row_key: str) -> str:
    return f"threshold {rule_id} {row_key}"


def _unchecked_key(rule_id: int) -> str:
    """The key of the incident which says that the threshold cannot be checked."""
    return f"unchecked threshold {rule_id}"


def _alerting_rows(rule_id: int) -> set[str]:
    """The keys of the rows that have an open incident."""
    prefix = _row_incident_key(rule_id, "")
    keys = db.session.scalars(sa.select(Incident.key).filter_by(rule_id=rule_id, closed_at=None))
    return {key.removeprefix(prefix) for key in keys if key.startswith(prefix)}


def _lock_rule(rule_id: int) -> bool:
    """Returns False if the rule has just been removed, as nothing would close its incidents."""
    return bool(db.session.scalar(sa.select(Rule.id).filter_by(id=rule_id).with_for_update()))


def _current_incidents(
    rule: Rule, stored: StoredThreshold, readings: dict[str, Reading]
) -> Iterator[Incident]:
    """An incident for each row that is beyond the limit, or was and has shown no recovery."""
    alerting = _alerting_rows(rule.id)
    for key, (name, value, shows_recovery) in readings.items():
        if value is not None and stored.is_crossed_by(value):
            detail = f"{name}: {value}"
        elif key in alerting and not shows_recovery:
            window = duration(stored.window)
            detail = f"{name} has had no data in the last {window}, so this alert stays open."
        else:
            continue
        title = stored.said if stored.row else f"{stored.said} ({name})"
        path = f"/insight/{stored.dashboard}"
        yield _incident(rule, _row_incident_key(rule.id, key), title, detail, path)


def _check(rule: Rule, now: datetime) -> None:
    rule_id = rule.id
    stored = StoredThreshold.model_validate(rule.figure).with_row_resolved(_teams(rule))
    since = now - timedelta(seconds=stored.window)
    scope = Scope(since, now, _teams(rule), by_outcome=True, row=stored.row_key)
    try:
        readings = _readings(stored, scope, _alerting_rows(rule_id))
    except NotReady:
        return  # its alerts stay as they are until the whole figure is known
    # A deleted job or a deactivated advisor has no reading, so its incident gets no recovery.
    with_a_reading = {_row_incident_key(rule_id, key) for key in readings}
    is_unchecked = Incident.key == _unchecked_key(rule_id)
    with incidents.changing_incidents(now) as alerts:
        if not _lock_rule(rule_id):
            return
        rule.figure = stored.model_dump()
        alerts.reconcile(
            (Incident.rule_id == rule_id) & ~is_unchecked,
            list(_current_incidents(rule, stored, readings)),
            has_recovered=lambda incident: incident.key in with_a_reading,
            update_text=True,
        )
        alerts.reconcile(is_unchecked, [])


def _alert_check_failed(rule_id: int, reason: str, now: datetime) -> None:
    """Opens an incident in place of the threshold's others, which may no longer be true."""
    with incidents.changing_incidents(now) as alerts:
        if not _lock_rule(rule_id):
            return
        rule = db.session.get_one(Rule, rule_id)
        title = f"A threshold cannot be checked: {(rule.figure or {}).get('said')}"
        detail = f"{reason} Remove the threshold, and set it again."
        unchecked = _incident(rule, _unchecked_key(rule_id), title, detail, "/alerts")
        alerts.reconcile(Incident.rule_id == rule_id, [unchecked], has_recovered=lambda _: False)


def check_all(now: datetime, resting_until: dict[int, float] | None = None) -> None:
    """A loop passes the same `resting_until` each time. It has a monotonic time for each rule."""
    resting_until = {} if resting_until is None else resting_until
    timed = db.session.execute(sa.select(Rule.id, Rule.figure).where(Rule.timed).order_by(Rule.id))
    for rule_id in [rule_id for rule_id, figure in timed if figure]:
        if (began := time.monotonic()) < resting_until.get(rule_id, began):
            continue
        # The outer guard catches a failure to raise the alert about a failed check.
        with catch_failure(), catch_failure(partial(_alert_check_failed, rule_id, now=now)):
            if rule := db.session.get(Rule, rule_id):
                _check(rule, now)
        resting_until[rule_id] = time.monotonic() + rest_after(began, REST)
