"""The one page from which an advisor works."""

from collections.abc import Callable
from datetime import timedelta

import sqlalchemy as sa
from flask import Blueprint, Response
from sqlalchemy.orm import joinedload

from portal.clock import utcnow
from portal.db import db, get
from portal.desk.dispatch.roster import Roster
from portal.desk.models import Assignment, AssignmentState
from portal.desk.queries import addresses, advisor_actions, tickets
from portal.desk.staffing import rotas
from portal.web.access import actor, advisors
from portal.web.forms import Form
from portal.web.pages import redirect_to

blueprint = Blueprint("work", __name__, url_prefix="/work")

_REMOVAL_NOTICES = {
    AssignmentState.REASSIGNED: "was reassigned by a manager",
    AssignmentState.CANCELLED: "was cancelled",
    AssignmentState.LAPSED: "was not started in time, so it is back in line and you were marked as away",
}


def ended_assignments(user_id: int) -> sa.Select[Assignment]:
    ended = sa.select(Assignment).where(
        Assignment.advisor_id == user_id, Assignment.ended_at.is_not(None)
    )
    return ended.options(joinedload(Assignment.query))


def _page(form: Form, acting_on: int | None = None) -> Response:
    now = utcnow()
    roster = Roster(now)
    me = roster.entries.get(actor().id)
    history = db.session.scalars(
        ended_assignments(actor().id).order_by(Assignment.id.desc()).limit(15)
    ).all()
    recent = [
        each for each in history[:3] if each.ended_at and now - each.ended_at < timedelta(hours=1)
    ]
    return form.page(
        "desk/work.html",
        roster=roster,
        me=me,
        waiting=tickets.line_length(),
        history=history,
        removed=[
            (each, _REMOVAL_NOTICES[each.state])
            for each in recent
            if each.state in _REMOVAL_NOTICES
        ],
        earlier_queries=addresses.linked_queries,
        acting_on=acting_on,
    )


@blueprint.get("")
@advisors
def show() -> Response:
    return _page(Form())


@blueprint.post("/presence")
@advisors
def presence() -> Response:
    rotas.set_presence(actor(), Form().parse(rotas.NewPresence), utcnow())
    return redirect_to("work.show")


@blueprint.post(
    "/<int:assignment_id>/<any(start, reply, note, extend, resolve, wait, back, transfer):verb>"
)
@advisors
def act(assignment_id: int, verb: str) -> Response:
    me, assignment, form, now = (
        actor(),
        get(Assignment, assignment_id, "assignment"),
        Form(),
        utcnow(),
    )
    actions: dict[str, Callable[[], None]] = {
        "start": lambda: advisor_actions.start(me, assignment, now),
        "reply": lambda: advisor_actions.reply(
            me, assignment, form.parse(advisor_actions.MessageText), now
        ),
        "note": lambda: advisor_actions.note(
            me, assignment, form.parse(advisor_actions.MessageText), now
        ),
        "extend": lambda: advisor_actions.extend(me, assignment, now),
        "resolve": lambda: advisor_actions.resolve(
            me,
            assignment,
            advisor_actions.Answer(answer=form.parse(advisor_actions.MessageText).text),
            now,
        ),
        "wait": lambda: advisor_actions.wait_for_customer(
            me, assignment, form.parse(advisor_actions.MessageText), now
        ),
        "back": lambda: advisor_actions.hand_back(
            me, assignment, form.parse(advisor_actions.HandBack, note=form.text("text")), now
        ),
        "transfer": lambda: advisor_actions.transfer(
            me, assignment, form.parse(advisor_actions.Destination, note=form.text("text")), now
        ),
    }

    with form.attempt():
        actions[verb]()
        # Starting and extending do not use the text box, so a draft in it is shown again.
        if verb not in ("start", "extend") or not form.text("text"):
            return redirect_to("work.show")
    return _page(form, assignment.id)


@blueprint.get("/<int:_assignment_id>/<_verb>")
@advisors
def reload(_assignment_id: int, _verb: str) -> Response:
    return redirect_to("work.show")
