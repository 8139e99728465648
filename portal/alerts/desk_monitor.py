"""Finds the desk's lasting problems, for the rules that ask about them."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import sqlalchemy as sa

from portal.alerts.models import Incident, IncidentKind, Rule
from portal.db import db
from portal.desk import service_levels
from portal.desk.inbox import quarantine
from portal.desk.inbox_models import MailState
from portal.desk.models import Query, QueryState
from portal.desk.queries import mailbox_health, tickets
from portal.desk.service_levels import Target
from portal.timetable.words import duration

# Beyond this many, one incident stands for the rest, so that a backlog is not thousands of alerts.
MAX_TARGET_INCIDENTS = 50
_BACKLOG = "backlog"

# A key that tells the problem apart from others of its kind, a title, a detail and a path. None of
# them holds a customer's words, because an alert outlives an erasure.
_Problem = tuple[str, str, str, str]


def current(now: datetime) -> Iterator[Incident]:
    for rule in db.session.scalars(sa.select(Rule).where(Rule.for_desk)).all():
        finders = {
            IncidentKind.DESK_WAIT: _long_wait(rule, now),
            IncidentKind.DESK_TARGET: _targets(rule, now),
            IncidentKind.DESK_EMAIL: _email(now),
        }
        for kind, problems in finders.items():
            for key, title, detail, path in problems if kind in rule.events else ():
                yield Incident(
                    key=f"{kind} {rule.id} {key}".strip(),
                    kind=kind,
                    rule_id=rule.id,
                    title=title,
                    detail=detail,
                    path=path,
                )


def _long_wait(rule: Rule, now: datetime) -> Iterator[_Problem]:
    seconds = rule.limits[IncidentKind.DESK_WAIT]
    if (since := tickets.longest_wait_since(now)) and since < now - timedelta(seconds=seconds):
        detail = f"A query has waited for more than {duration(seconds)}."
        yield "", "The desk's wait is too long", detail, "/desk"


def _open_targets(rule: Rule) -> dict[str, Incident]:
    """Returns the rule's open incidents about targets, by the last part of their keys."""
    found = sa.select(Incident).filter_by(
        kind=IncidentKind.DESK_TARGET, rule_id=rule.id, closed_at=None
    )
    return {each.key.split(" ", 2)[2]: each for each in db.session.scalars(found)}


def _targets(rule: Rule, now: datetime) -> Iterator[_Problem]:
    """One incident lasts from the warning until the target is reached, so it alerts only once."""
    already = _open_targets(rule)
    at_risk = {f"{each.number} {each.target}": each for each in service_levels.at_risk(now)}
    for key, incident in already.items():
        if key in at_risk or _is_paused(incident, now):
            yield key, incident.title, incident.detail, incident.path
    new = [key for key in at_risk if key not in already]
    # The missed targets of a backlog have been reported together, and stay so as it is worked off.
    single = [key for key in new if not (_BACKLOG in already and at_risk[key].missed)]
    single = single[: max(0, MAX_TARGET_INCIDENTS - (len(at_risk) - len(new)))]
    for key in single:
        yield key, *_words_for(at_risk[key])
    if len(new) > len(single):
        title = "The desk has a backlog of targets that are at risk or missed"
        yield _BACKLOG, title, "The board lists the most urgent.", "/desk"


def _words_for(pending: service_levels.PendingTarget) -> tuple[str, str, str]:
    verb = "has missed" if pending.missed else "is about to miss"
    left = duration(max(60, round(abs(pending.seconds_left) / 60) * 60))
    return (
        f"Ticket {pending.number} {verb} its target for {pending.target.words}",
        f"It is over by about {left}." if pending.missed else f"About {left} of open time is left.",
        f"/desk/queries/{pending.number}",
    )


def _is_paused(incident: Incident, now: datetime) -> bool:
    """A resolution is still to come while the query's clock is stopped for its customer."""
    query = _query_of(incident) if incident.key.endswith(Target.RESOLUTION) else None
    return bool(query and (query.state is QueryState.AWAITING_CUSTOMER or query.later_start(now)))


def _query_of(incident: Incident) -> Query | None:
    number = incident.key.split()[2]
    return db.session.get(Query, int(number)) if number.isdigit() else None


def has_reached_its_target(incident: Incident) -> bool:
    """A query that was cancelled, or closed as a duplicate, has not recovered."""
    query = _query_of(incident)
    return query is None or query.state is not QueryState.CANCELLED


def _email(now: datetime) -> Iterator[_Problem]:
    if problem := mailbox_health.problem(now):
        yield "mailbox", "The desk's mailbox cannot be read", problem, "/desk/inbox"
    if quarantine.counts().get(MailState.HELD):
        yield "held", "Email to the desk is held", "A manager has to look at it.", "/desk/inbox"
