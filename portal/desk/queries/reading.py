"""Which queries a member of staff may read."""

import sqlalchemy as sa
from sqlalchemy.orm import aliased

from portal.accounts.models import Role, User
from portal.db import db, get
from portal.desk import transitions
from portal.desk.models import Assignment, AssignmentState, Query, QueryState
from portal.errors import Forbidden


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
