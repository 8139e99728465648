"""What a manager does to queries: search, reassign and erase."""

import re
import secrets
from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa
from pydantic import BaseModel, Field
from sqlalchemy.orm import joinedload

from portal.accounts import audit
from portal.accounts.models import User
from portal.db import after_commit, db, wipe_log
from portal.desk import changes, letters, tickets, work
from portal.desk.models import MOVES, AssignmentState, Message, Query, QueryState
from portal.errors import Conflict
from portal.fields import Line
from portal.outbox import mail


class Search(BaseModel):
    q: Line = Field("", description="A ticket's number, or words in any part of a query.")
    state: QueryState | None = None


def search(given: Search) -> sa.Select[Query]:
    found = sa.select(Query).options(joinedload(Query.topic))
    # An apostrophe has several spellings, so it parts words as a space does.
    for word in re.sub("['’]|^ticket (?=#?[0-9])", " ", given.q.lower()).split()[:10]:
        columns = (Query.name, Query.email, Query.subject, Query.body)
        places = [column.icontains(word, autoescape=True) for column in columns]
        said = Message.text + " " + sa.func.coalesce(Message.file_name, "")
        places.append(Query.messages.any(said.icontains(word, autoescape=True)))
        if re.fullmatch("#?[0-9]{1,15}", word):
            places.append(Query.number == int(word.lstrip("#")))
        found = found.where(sa.or_(*places))
    return found.where(Query.state == given.state) if given.state else found


def reassign(actor: User, query: Query, given: work.Destination, now: datetime) -> None:
    """To a free advisor, to another topic or, with neither, back to its place in line."""
    with changes.to_the_desk():
        if held := changes.holder_of(query):
            note = f"{actor.name} took it from {held.advisor.name}."
            changes.back_in_line(held, AssignmentState.REASSIGNED, note, now)
        elif query.state is not QueryState.WAITING:
            raise Conflict("This query is neither in line nor with an advisor.")
        work.send_on(actor, query, given, now)
        audit.record(actor, "desk.reassigned", f"ticket {query.number}", now)


def cancel(actor: User, query: Query, now: datetime) -> None:
    with changes.to_the_desk():
        tickets.cancel(query, now)
        audit.record(actor, "desk.cancelled", f"ticket {query.number}", now)


def of_the_same_customer(query: Query) -> Sequence[Query]:
    if not query.email:
        return [query]
    return db.session.scalars(
        sa.select(Query).filter_by(email=query.email).order_by(Query.number)
    ).all()


def erase(actor: User, query: Query, now: datetime) -> list[int]:
    """All of this customer's tickets. Only their times, topics and ratings stay, for figures."""
    with changes.to_the_desk():
        theirs = of_the_same_customer(query)
        numbers = [each.number for each in theirs]
        for each in theirs:
            if QueryState.CANCELLED in MOVES[each.state]:
                tickets.cancel(each, now)
            each.name, each.subject, each.body = "Erased", "Erased on request", ""
            each.email, each.key, each.erased = None, secrets.token_urlsafe(24), True
        db.session.execute(sa.delete(Message).where(Message.query_number.in_(numbers)))
        after_commit("wipe the log", wipe_log)
        mail.forget([letters.about(each) for each in theirs])
        audit.record(actor, "desk.erased", f"tickets {', '.join(map(str, numbers))}", now)
    return numbers
