"""The advisor's API."""

from collections.abc import Callable

import sqlalchemy as sa
from flask import request
from pydantic import BaseModel

from portal.clock import utcnow
from portal.db import get
from portal.desk.dispatch.availability import AdvisorStatus
from portal.desk.dispatch.roster import Roster
from portal.desk.models import Assignment, AssignmentState
from portal.desk.queries import advisor_actions, routing, tickets
from portal.desk.staffing import rotas
from portal.desk.staffing_models import Presence
from portal.desk.views.uploads import MAX_UPLOAD_BYTES, uploaded_files
from portal.desk.views.work import ended_assignments
from portal.fields import Moment, parse
from portal.web.access import actor, advisors
from portal.web.api import Output, api_blueprint, list_of
from portal.web.idempotency import idempotent
from portal.web.paging import Paging, paged
from portal.web.security import accepts

api = api_blueprint("assignments")


class AssignmentInfo(Output):
    id: int
    query_number: int
    state: AssignmentState
    offered_at: Moment
    started_at: Moment | None
    due_at: Moment
    ended_at: Moment | None


class MyPresence(Output):
    presence: Presence = Presence.ROTA
    status: str = AdvisorStatus.OFF_DUTY
    next_available_at: Moment | None = None
    line_length: int


def _presence() -> MyPresence:
    roster, mine = Roster(utcnow()), MyPresence(line_length=tickets.waiting_now(utcnow()))
    if me := roster.entries.get(actor().id):
        mine.presence, mine.status = me.presence, me.status
        mine.next_available_at = roster.next_available(me)
    return mine


@api.get("/me/presence")
@advisors
@api.output(MyPresence)
def read_presence() -> MyPresence:
    return _presence()


@api.put("/me/presence")
@advisors
@api.input(rotas.NewPresence, arg_name="body")
@api.output(MyPresence)
def set_presence(body: rotas.NewPresence) -> MyPresence:
    rotas.set_presence(actor(), body, utcnow())
    return _presence()


@api.get("/me/assignments")
@advisors
@api.input(Paging, location="query", arg_name="paging")
@api.output(list_of(AssignmentInfo))
def list_assignments(paging: Paging) -> dict[str, object]:
    mine = sa.select(Assignment).filter_by(advisor_id=actor().id, ended_at=None)
    return paged(mine, paging, Assignment.id).json()


@api.get("/me/history")
@advisors
@api.input(Paging, location="query", arg_name="paging")
@api.output(list_of(AssignmentInfo))
def list_past_assignments(paging: Paging) -> dict[str, object]:
    return paged(ended_assignments(actor().id), paging, Assignment.id).json()


def _add_action(
    path: str, action: Callable[..., object], body: type[BaseModel] | None = None
) -> None:
    def view(assignment_id: int, **bodies: BaseModel) -> Assignment:
        assignment = get(Assignment, assignment_id, "assignment")
        action(actor(), assignment, *bodies.values(), utcnow())
        return assignment

    view.__name__ = action.__name__
    with_output = api.output(AssignmentInfo)(view)
    with_input = api.input(body, arg_name="body")(with_output) if body else with_output
    api.post(f"/assignments/<int:assignment_id>/{path}")(advisors(idempotent(with_input)))


@api.post("/assignments/<int:assignment_id>/files")
@advisors
@accepts(MAX_UPLOAD_BYTES)
@api.output(AssignmentInfo)
def reply_with_files(assignment_id: int) -> Assignment:
    """A reply with attachments. Multipart, with `text` and one or more parts named `file`."""
    assignment = get(Assignment, assignment_id, "assignment")
    fields = parse(advisor_actions.MessageText, {"text": request.form.get("text", "")})
    advisor_actions.reply(actor(), assignment, fields, utcnow(), uploaded_files())
    return assignment


_add_action("start", advisor_actions.start)
_add_action("reply", advisor_actions.reply, advisor_actions.MessageText)
_add_action("note", advisor_actions.note, advisor_actions.MessageText)
_add_action("extend", advisor_actions.extend)
_add_action("resolve", advisor_actions.resolve, advisor_actions.Answer)
_add_action("wait-for-customer", advisor_actions.wait_for_customer, advisor_actions.MessageText)
_add_action("hand-back", advisor_actions.hand_back, advisor_actions.HandBack)
_add_action("transfer", advisor_actions.transfer, routing.Destination)
_add_action("snooze", advisor_actions.snooze, advisor_actions.Snooze)
