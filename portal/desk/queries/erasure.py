"""Erases a customer's personal data. Only times, topics and ratings stay, for statistics."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa
from pydantic import Field

from portal.accounts import audit
from portal.accounts.models import User
from portal.db import after_commit, db, wipe_log
from portal.desk import locking
from portal.desk.inbox_models import IncomingMail, MailState, author_digest
from portal.desk.models import QUERY_MOVES, Message, Query, QueryState
from portal.desk.queries import addresses, emails, search, tickets
from portal.errors import Invalid
from portal.fields import Input, RowId
from portal.search import indexing


class Erasure(Input):
    also: list[RowId] | None = Field(
        None,
        max_length=10_000,
        description="Other tickets with this address to erase, by number. By default, all of "
        "them if this ticket's address is confirmed, and none if it is not.",
    )
    mail: bool | None = Field(
        None,
        description="Whether to erase the email from this address that is on no ticket. By "
        "default, only if this ticket's address is confirmed.",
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
    # Merged tickets have one thread, so they are erased together.
    threads = {each.merged_into or each.number for each in same_address if each.number in chosen}
    return Plan(
        erased=[each for each in same_address if (each.merged_into or each.number) in threads],
        kept=[each for each in same_address if (each.merged_into or each.number) not in threads],
    )


def mail_on_no_ticket(query: Query) -> sa.ColumnElement[bool]:
    if not query.email:
        return sa.false()
    is_theirs = (IncomingMail.sender == query.email) | (
        IncomingMail.author == author_digest(query.email)
    )
    return is_theirs & IncomingMail.query_number.is_(None)


def erase_mail(which: sa.ColumnElement[bool]) -> None:
    """Leaves only each email's digest. The mailbox's reader then deletes the originals."""
    for record in db.session.scalars(sa.select(IncomingMail).where(which)):
        record.drop_contents(MailState.ERASED)
        record.sender = record.author = record.query_number = None
    after_commit("wipe the log", wipe_log)


def erase(actor: User, query: Query, fields: Erasure, now: datetime) -> Plan:
    with locking.changing_desk():
        done = plan(query, fields.also)
        if not done.erased:
            return done
        if query.email:
            emails.forget_address(query.email, keep=done.kept)
        numbers = [each.number for each in done.erased]
        if query.email_confirmed if fields.mail is None else fields.mail:
            erase_mail(mail_on_no_ticket(query))
        erase_mail(IncomingMail.query_number.in_(numbers))
        for each in done.erased:
            if QueryState.CANCELLED in QUERY_MOVES[each.state]:
                tickets.cancel(each, now)
            addresses.remove(each)
            each.name, each.subject, each.body = "Erased", "Erased on request", ""
            each.key, each.cancel_reason, each.erased = tickets.new_key(), None, True
            each.full_body = None
        db.session.execute(sa.delete(Message).where(Message.query_number.in_(numbers)))
        indexing.erase(search.SOURCE, numbers)
        after_commit("wipe the log", wipe_log)
        audit.record(actor, "desk.erased", f"tickets {', '.join(map(str, numbers))}", now)
    return done
