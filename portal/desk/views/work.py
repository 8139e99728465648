"""The one page from which an advisor works."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta

import sqlalchemy as sa
from flask import Blueprint, Response, make_response
from sqlalchemy.orm import joinedload

from portal.clock import utcnow
from portal.db import db, get
from portal.desk import saved_replies, service_levels
from portal.desk.dispatch.availability import RosterEntry
from portal.desk.dispatch.roster import Roster
from portal.desk.models import Assignment, AssignmentState, Query
from portal.desk.queries import (
    addresses,
    advisor_actions,
    bounces,
    merging,
    reading,
    reservations,
    routing,
    tickets,
)
from portal.desk.staffing import published, rotas
from portal.desk.staffing_models import Presence
from portal.desk.views.notices import local_time, routing_notice
from portal.desk.views.queries import add_note_from
from portal.desk.views.uploads import MAX_UPLOAD_BYTES, uploaded_files
from portal.errors import Invalid
from portal.fields import Input, RowId
from portal.web.access import actor, advisors
from portal.web.forms import Form
from portal.web.pages import forget_draft, redirect_to
from portal.web.security import accepts

blueprint = Blueprint("work", __name__, url_prefix="/work")

_REMOVAL_NOTICES = {
    AssignmentState.REASSIGNED: "was reassigned by a manager",
    AssignmentState.CANCELLED: "was cancelled",
    AssignmentState.MERGED: "was merged with another of its customer’s",
    AssignmentState.LAPSED: "was not started in time, so it is back in line and you were marked as away",
}


class _ChosenReply(Input):
    saved_reply: RowId | None = None


def ended_assignments(user_id: int) -> sa.Select[Assignment]:
    ended = sa.select(Assignment).where(
        Assignment.advisor_id == user_id, Assignment.ended_at.is_not(None)
    )
    return ended.options(joinedload(Assignment.query))


def _removals(
    history: Sequence[Assignment], me: RosterEntry | None, now: datetime
) -> list[tuple[Assignment, str]]:
    """Returns what has lately been taken from this advisor. A lapse is over once they are back."""
    away_since = me.advisor.presence_since if me and me.presence is Presence.AWAY else None
    found = []
    for each in history[:3]:
        if each.state not in _REMOVAL_NOTICES or not each.ended_at:
            continue
        if each.state is AssignmentState.LAPSED:
            is_news = away_since is not None and away_since <= each.ended_at
        else:
            holds_it = me and any(held.query is each.query for held in me.assignments)
            is_news = now - each.ended_at < timedelta(hours=1) and not holds_it
        if is_news:
            found.append((each, _REMOVAL_NOTICES[each.state]))
    return found


def _page(form: Form, acting_on: int | None = None) -> Response:
    now = utcnow()
    roster = Roster(now)
    me = roster.entries.get(actor().id)
    history = db.session.scalars(
        ended_assignments(actor().id).order_by(Assignment.id.desc()).limit(15)
    ).all()
    return form.page(
        "desk/work.html",
        roster=roster,
        me=me,
        waiting=tickets.waiting_now(now),
        history=history,
        removed=_removals(history, me, now),
        bounced=bounces.unseen_by(actor()),
        kept=reservations.kept_for(actor(), now),
        earlier_queries=addresses.linked_queries,
        duplicates_of=merging.duplicates,
        next_target=lambda query: service_levels.next_target(query, now),
        saved_replies=lambda: saved_replies.available_to(actor()),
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


@blueprint.post("/bounces/<int:number>")
@advisors
def bounce_seen(number: int) -> Response:
    bounces.mark_seen(actor(), get(Query, number, "query"))
    return redirect_to("work.show")


@blueprint.post("/rota-news")
@advisors
def rota_news_seen() -> Response:
    published.mark_news_seen(actor(), Form().text("news"), utcnow())
    return redirect_to("work.show")


def _saved_reply(assignment: Assignment, reply_id: int) -> str:
    query = reading.readable_query(actor(), assignment.query_number)
    return saved_replies.filled_in(saved_replies.find(actor(), reply_id), query, actor())


@blueprint.get("/<int:assignment_id>/saved-replies/<int:reply_id>")
@advisors
def saved_reply(assignment_id: int, reply_id: int) -> Response:
    text = _saved_reply(get(Assignment, assignment_id, "assignment"), reply_id)
    return make_response(text, {"Content-Type": "text/plain; charset=utf-8"})


def _insert_saved_reply(assignment: Assignment, form: Form) -> None:
    """This serves a browser with no scripts. Otherwise `saved_replies.js` fetches the text."""
    if not (reply_id := form.parse(_ChosenReply).saved_reply):
        raise Invalid("Choose a saved reply.", "saved_reply")
    texts = (form.text("text").rstrip(), _saved_reply(assignment, reply_id))
    form.values["text"] = "\n\n".join(filter(None, texts))


def _write(verb: str, assignment: Assignment, form: Form) -> None:
    me, now, files = actor(), utcnow(), uploaded_files()
    message = form.parse(advisor_actions.MessageText)
    if verb == "resolve":
        advisor_actions.resolve(
            me, assignment, advisor_actions.Answer(answer=message.text), now, files
        )
    elif verb == "wait":
        advisor_actions.wait_for_customer(me, assignment, message, now, files)
    else:
        advisor_actions.reply(me, assignment, message, now, files)
    forget_draft(f"reply {assignment.query_number}")


def _note(assignment: Assignment, form: Form) -> None:
    query = reading.readable_query(actor(), assignment.query_number)
    add_note_from(form, query)


def _snooze(assignment: Assignment, form: Form) -> str:
    fields = form.parse(advisor_actions.Snooze, until=form.moment("until"))
    advisor_actions.snooze(actor(), assignment, fields, utcnow())
    forget_draft(f"snooze {assignment.query_number}")
    return f"Ticket {assignment.query_number} is snoozed until {local_time(fields.until)}."


def _hand_back(assignment: Assignment, form: Form) -> None:
    advisor_actions.hand_back(actor(), assignment, form.parse(advisor_actions.HandBack), utcnow())
    forget_draft(f"handover {assignment.query_number}")


def _transfer(assignment: Assignment, form: Form) -> str:
    fields = form.parse(routing.Destination, reserved_until=form.moment("reserved_until"))
    done = advisor_actions.transfer(actor(), assignment, fields, utcnow())
    forget_draft(f"handover {assignment.query_number}")
    return (
        f"Ticket {assignment.query_number} is transferred. {routing_notice(assignment.query, done)}"
    )


@blueprint.post(
    "/<int:assignment_id>/<any(start, reply, note, extend, resolve, wait, insert, snooze, back, transfer):verb>"
)
@advisors
@accepts(MAX_UPLOAD_BYTES)
def act(assignment_id: int, verb: str) -> Response:
    me, form, now = actor(), Form(), utcnow()
    assignment = get(Assignment, assignment_id, "assignment")
    # An action returns a notice only if the page would not otherwise show what it did.
    actions: dict[str, Callable[[], str | None]] = {
        "start": lambda: advisor_actions.start(me, assignment, now),
        "extend": lambda: advisor_actions.extend(me, assignment, now),
        "insert": lambda: _insert_saved_reply(assignment, form),
        **dict.fromkeys(("reply", "resolve", "wait"), lambda: _write(verb, assignment, form)),
        "note": lambda: _note(assignment, form),
        "snooze": lambda: _snooze(assignment, form),
        "back": lambda: _hand_back(assignment, form),
        "transfer": lambda: _transfer(assignment, form),
    }

    with form.attempt():
        notice = actions[verb]()
        # These do not send what is in the text box, so it is shown again.
        if verb not in ("extend", "insert") or not form.text("text"):
            return redirect_to("work.show", notice)
    return _page(form, assignment.id)
