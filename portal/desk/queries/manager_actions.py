"""What a manager does to queries: reassign and cancel."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from pydantic import Field

from portal.accounts import audit
from portal.accounts.models import User
from portal.desk import locking, transitions
from portal.desk.models import AssignmentState, Query, QueryState
from portal.desk.queries import emails, tickets
from portal.desk.queries.routing import Destination, Routing, route
from portal.errors import Conflict
from portal.fields import Input, Required, Text


class Cancellation(Input):
    reason: Annotated[Text, Field(max_length=2000), Required] = Field(
        "No reason was given.", description="The customer reads this."
    )


@dataclass(frozen=True)
class Reassignment:
    taken_from: User | None
    routing: Routing


def reassign(actor: User, query: Query, fields: Destination, now: datetime) -> Reassignment:
    """Moves a query to an advisor or another topic. With neither, it goes back in line."""
    with locking.changing_ticket(query):
        assignment, taken_from = transitions.open_assignment_of(query), None
        if assignment and assignment.advisor_id == fields.advisor_id:  # that advisor has it
            fields = fields.model_copy(update={"advisor_id": None, "reserved_until": None})
        elif assignment:
            taken_from = assignment.advisor
            note = f"{actor.name} took it from {taken_from.name}."
            transitions.return_to_line(assignment, AssignmentState.REASSIGNED, note, now)
        elif query.state is not QueryState.WAITING:
            raise Conflict("This query is neither in line nor with an advisor.")
        routing = route(actor, query, fields, now)
        if taken_from or routing != Routing(routing.noted, None):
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
