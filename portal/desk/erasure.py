"""Erasing a customer's personal data. Only times, topics and ratings stay, for figures."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

import sqlalchemy as sa
from pydantic import Field

from portal.accounts import audit
from portal.accounts.models import User
from portal.db import after_commit, db, wipe_log
from portal.desk import addresses, changes, letters, tickets
from portal.desk.models import MOVES, Message, Query, QueryState
from portal.fields import Input


class Erasure(Input):
    keep: list[Annotated[int, Field(ge=1, le=2**62)]] = Field(
        [],
        max_length=10_000,
        description="Other tickets with this address that are somebody else's, by number.",
    )


@dataclass(frozen=True)
class Plan:
    erased: list[Query]
    kept: list[Query]


def plan(query: Query, keep: Sequence[int] = ()) -> Plan:
    """Divides the tickets that have this one's address.

    Whoever sent an unconfirmed ticket may have typed a stranger's address, so erasing it never
    reaches the tickets that the address's owner has confirmed.
    """
    if not query.email:
        return Plan([] if query.erased else [query], [])
    found = Plan([], [])
    same_address = sa.select(Query).filter_by(email=query.email).order_by(Query.number)
    for other in db.session.scalars(same_address):
        protected = other.email_confirmed and not query.email_confirmed
        is_kept = other is not query and (protected or other.number in keep)
        (found.kept if is_kept else found.erased).append(other)
    return found


def erase(actor: User, query: Query, given: Erasure, now: datetime) -> Plan:
    with changes.to_the_desk():
        done = plan(query, given.keep)
        if not done.erased:
            return done
        if query.email:
            letters.forget_address(query.email, but_for=done.kept)
        for each in done.erased:
            if QueryState.CANCELLED in MOVES[each.state]:
                tickets.cancel(each, now)
            addresses.remove(each)
            each.name, each.subject, each.body = "Erased", "Erased on request", ""
            each.key, each.cancel_reason, each.erased = secrets.token_urlsafe(24), None, True
        numbers = [each.number for each in done.erased]
        db.session.execute(sa.delete(Message).where(Message.query_number.in_(numbers)))
        after_commit("wipe the log", wipe_log)
        audit.record(actor, "desk.erased", f"tickets {', '.join(map(str, numbers))}", now)
    return done
