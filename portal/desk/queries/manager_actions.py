"""What a manager does to queries: search, reassign and cancel."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

import sqlalchemy as sa
from pydantic import BaseModel, Field
from sqlalchemy.orm import joinedload

from portal.accounts import audit
from portal.accounts.models import User
from portal.desk import locking, transitions
from portal.desk.models import AssignmentState, Message, Query, QueryState
from portal.desk.queries import advisor_actions, emails, tickets
from portal.errors import Conflict
from portal.fields import Input, Line, Required, Text


class Search(BaseModel):
    q: Line = Field("", description="A ticket's number, or words in any part of a query.")
    state: QueryState | None = None


class Cancellation(Input):
    reason: Annotated[Text, Field(max_length=2000), Required] = Field(
        "No reason was given.", description="The customer reads this."
    )


@dataclass(frozen=True)
class Reassignment:
    taken_from: User | None
    routing: advisor_actions.Routing


def search(fields: Search) -> sa.Select[Query]:
    found = sa.select(Query).options(joinedload(Query.topic))
    # An apostrophe has several spellings, so it separates words as a space does.
    for word in re.sub("['’]|^ticket (?=#?[0-9])", " ", fields.q.lower()).split()[:10]:
        columns = (Query.name, Query.email, Query.subject, Query.body)
        matches = [column.icontains(word, autoescape=True) for column in columns]
        message_text = Message.text + " " + sa.func.coalesce(Message.file_name, "")
        matches.append(Query.messages.any(message_text.icontains(word, autoescape=True)))
        if re.fullmatch("#?[0-9]{1,15}", word):
            matches.append(Query.number == int(word.lstrip("#")))
        found = found.where(sa.or_(*matches))
    return found.where(Query.state == fields.state) if fields.state else found


def reassign(
    actor: User, query: Query, fields: advisor_actions.Destination, now: datetime
) -> Reassignment:
    """Moves a query to a free advisor or another topic. With neither, it goes back in line."""
    with locking.changing_desk():
        assignment, taken_from = transitions.open_assignment_of(query), None
        if assignment and assignment.advisor_id == fields.advisor_id:  # that advisor has it
            fields = fields.model_copy(update={"advisor_id": None})
        elif assignment:
            taken_from = assignment.advisor
            note = f"{actor.name} took it from {taken_from.name}."
            transitions.return_to_line(assignment, AssignmentState.REASSIGNED, note, now)
        elif query.state is not QueryState.WAITING:
            raise Conflict("This query is neither in line nor with an advisor.")
        routing = advisor_actions.route(actor, query, fields, now)
        if taken_from or routing.new_topic or routing.offered_to:
            audit.record(actor, "desk.reassigned", f"ticket {query.number}", now)
    return Reassignment(taken_from, routing)


def cancel(actor: User, query: Query, fields: Cancellation, now: datetime) -> bool:
    """Returns whether the customer is emailed. Their ticket's page always gives the reason."""
    with locking.changing_desk():
        tickets.cancel(query, now, f"Cancelled by {actor.name}: {fields.reason}")
        query.cancel_reason = fields.reason
        # The reason is left out: it may be personal, and an erasure does not clear the audit log.
        audit.record(actor, "desk.cancelled", f"ticket {query.number}", now)
        return emails.send_cancellation(query, fields.reason, now)
