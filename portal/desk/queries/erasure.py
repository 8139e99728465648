"""Erases a customer's personal data. Only times, topics and ratings stay, for statistics."""

import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

import sqlalchemy as sa
from pydantic import Field

from portal.accounts import audit
from portal.accounts.models import User
from portal.db import after_commit, db, wipe_log
from portal.desk import locking
from portal.desk.models import QUERY_MOVES, Message, Query, QueryState
from portal.desk.queries import addresses, emails, tickets
from portal.errors import Invalid
from portal.fields import Input


class Erasure(Input):
    also: list[Annotated[int, Field(ge=1, le=2**62)]] | None = Field(
        None,
        max_length=10_000,
        description="Other tickets with this address to erase, by number. By default, all of "
        "them if this ticket's address is confirmed, and none if it is not.",
    )


@dataclass(frozen=True)
class Plan:
    erased: list[Query]
    kept: list[Query]


def plan(query: Query, also: Collection[int] | None = None) -> Plan:
    """Divides the tickets that share this ticket's address into those to erase and those to keep.

    Whoever sent an unconfirmed ticket may have typed a stranger's address, so erasing it reaches
    only the other tickets that a manager names.
    """
    if query.erased:
        return Plan([], [])
    same_address: Sequence[Query] = [query]
    if query.email:
        found = sa.select(Query).filter_by(email=query.email).order_by(Query.number)
        same_address = db.session.scalars(found).all()
    numbers = {each.number for each in same_address}
    if also is None:
        also = numbers if query.email_confirmed else ()
    chosen = {query.number, *also}
    if unknown := chosen - numbers:
        raise Invalid(
            f"Ticket {min(unknown)} does not have this ticket’s address, so nothing was erased."
        )
    return Plan(
        erased=[each for each in same_address if each.number in chosen],
        kept=[each for each in same_address if each.number not in chosen],
    )


def erase(actor: User, query: Query, fields: Erasure, now: datetime) -> Plan:
    with locking.changing_desk():
        done = plan(query, fields.also)
        if not done.erased:
            return done
        if query.email:
            emails.forget_address(query.email, keep=done.kept)
        for each in done.erased:
            if QueryState.CANCELLED in QUERY_MOVES[each.state]:
                tickets.cancel(each, now)
            addresses.remove(each)
            each.name, each.subject, each.body = "Erased", "Erased on request", ""
            each.key, each.cancel_reason, each.erased = secrets.token_urlsafe(24), None, True
        numbers = [each.number for each in done.erased]
        db.session.execute(sa.delete(Message).where(Message.query_number.in_(numbers)))
        after_commit("wipe the log", wipe_log)
        audit.record(actor, "desk.erased", f"tickets {', '.join(map(str, numbers))}", now)
    return done
