"""Which queries a member of staff may read, and the search among those."""

import re

import sqlalchemy as sa
from pydantic import BaseModel, Field
from sqlalchemy.orm import aliased, joinedload

from portal.accounts.models import Role, User
from portal.db import db, get
from portal.desk import transitions
from portal.desk.models import Assignment, AssignmentState, Message, Query, QueryState
from portal.errors import Forbidden
from portal.fields import Line


class Search(BaseModel):
    q: Line = Field("", description="A ticket's number, or words in any part of a query.")
    state: QueryState | None = None


def readable_by(user: User) -> sa.ColumnElement[bool]:
    """A manager reads every query. An advisor reads those that have been assigned to them or are
    kept for them, and those that are linked to one that they are working on.
    """
    if Role.MANAGER in user.roles:
        return sa.true()
    theirs = aliased(Query)
    assigned = sa.select(theirs).join(Assignment).where(Assignment.advisor_id == user.id)
    addresses = assigned.with_only_columns(theirs.email).where(
        Assignment.state == AssignmentState.IN_PROGRESS, theirs.email_confirmed_at.is_not(None)
    )
    return sa.or_(
        Query.number.in_(assigned.with_only_columns(theirs.number)),
        Query.number.in_(assigned.with_only_columns(theirs.merged_into)),
        (Query.prefer_id == user.id) & (Query.state == QueryState.WAITING),
        Query.email.in_(addresses) & Query.email_confirmed_at.is_not(None),
    )


def readable_query(user: User, number: int) -> Query:
    """Returns the query if this user may read it, and otherwise raises Forbidden.

    For a ticket that was merged, it returns the one that has its thread.
    """
    query = get(Query, number, "query")
    if query.merged_into:
        return readable_query(user, query.merged_into)
    if not db.session.scalar(
        sa.select(Query.number).filter_by(number=number).where(readable_by(user))
    ):
        raise Forbidden("This query has not been assigned to you.")
    return query


def is_working_on(user: User, assignment: Assignment | None) -> bool:
    return bool(assignment and assignment.started_at and assignment.advisor_id == user.id)


def may_see_other_tickets(user: User, query: Query) -> bool:
    """Returns whether this person is shown the customer's other tickets, and may merge them."""
    return Role.MANAGER in user.roles or is_working_on(user, transitions.open_assignment_of(query))


def search(user: User, fields: Search) -> sa.Select[Query]:
    found = sa.select(Query).where(readable_by(user)).options(joinedload(Query.topic))
    # An apostrophe has several spellings, so it separates words as a space does.
    for word in re.sub("['’]|^ticket (?=#?[0-9])", " ", fields.q.lower()).split()[:10]:
        body = sa.func.coalesce(Query.full_body, Query.body)
        columns = (Query.name, Query.email, Query.subject, body)
        matches = [column.icontains(word, autoescape=True) for column in columns]
        text = sa.func.coalesce(Message.full_text, Message.text)
        with_file = text + " " + sa.func.coalesce(Message.file_name, "")
        matches.append(Query.messages.any(with_file.icontains(word, autoescape=True)))
        if re.fullmatch("#?[0-9]{1,15}", word):
            matches.append(Query.number == int(word.lstrip("#")))
        found = found.where(sa.or_(*matches))
    return found.where(Query.state == fields.state) if fields.state else found
