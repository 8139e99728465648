"""Finds the desk's lasting problems, for the rules that ask about them."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import sqlalchemy as sa

from portal.alerts.models import Incident, IncidentKind, Rule
from portal.db import db
from portal.desk import service_levels
from portal.desk.inbox import set_aside
from portal.desk.inbox_models import MailState
from portal.desk.queries import desk_address, tickets
from portal.timetable.words import duration

# A key that tells the problem apart from others of its kind, a title, a detail and a path. None of
# them holds a customer's words, because an alert outlives an erasure.
_Problem = tuple[str, str, str, str]


def current(now: datetime) -> Iterator[Incident]:
    for rule in db.session.scalars(sa.select(Rule).where(Rule.for_desk)).all():
        finders = {
            IncidentKind.DESK_WAIT: _long_wait(rule, now),
            IncidentKind.DESK_TARGET: _targets(now),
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


def _targets(now: datetime) -> Iterator[_Problem]:
    """One incident lasts from the warning until the reply, so a missed target sends no second alert."""
    for each in service_levels.at_risk(now):
        verb = "has missed" if each.missed else "is about to miss"
        left = duration(max(60, round(abs(each.seconds_left) / 60) * 60))
        yield (
            f"{each.number} {each.target}",
            f"Ticket {each.number} {verb} its target for {each.target.words}",
            f"It is over by about {left}."
            if each.missed
            else f"About {left} of open time is left.",
            f"/desk/queries/{each.number}",
        )


def _email(now: datetime) -> Iterator[_Problem]:
    if problem := desk_address.mailbox_problem(now):
        yield "mailbox", "The desk's mailbox cannot be read", problem, "/desk/inbox"
    if set_aside.counts().get(MailState.HELD):
        yield "held", "Email to the desk is held", "A manager has to look at it.", "/desk/inbox"
