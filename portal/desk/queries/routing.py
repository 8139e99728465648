"""Sends a query to another advisor or topic. Callers hold the desk's lock."""

from dataclasses import dataclass
from datetime import datetime

from pydantic import Field

from portal.accounts.models import User
from portal.desk import settings, transitions
from portal.desk.dispatch import offers
from portal.desk.dispatch.roster import Roster
from portal.desk.models import MessageKind, Query, Topic
from portal.desk.queries import reservations
from portal.desk.queries.tickets import LongText
from portal.errors import Invalid
from portal.fields import Input, Line, Moment


class WithNote(Input):
    note: LongText = Field("", description="A private note.")


class Destination(WithNote):
    advisor_id: int | None = Field(
        None, description="If this advisor is not free, the query is reserved for them."
    )
    reserved_until: Moment | None = Field(
        None, description="When such a reservation ends. By default the desk's settings decide."
    )
    topic: Line | None = None


@dataclass
class Routing:
    """What `route` changed."""

    noted: bool
    new_topic: Topic | None
    offered_to: User | None = None
    reserved_for: User | None = None
    released_from: User | None = None


def add_note(actor: User, query: Query, fields: WithNote, now: datetime) -> bool:
    """Returns whether there was a note to add."""
    if noted := bool(fields.note.strip()):
        transitions.add_message(query, MessageKind.NOTE, fields.note, now, actor)
    return noted


def route(actor: User, query: Query, fields: Destination, now: datetime) -> Routing:
    """Adds the note, changes the topic, and offers or reserves the query as the destination asks.

    A query that is to go to another advisor must be back in line first. With no advisor named, a
    query in line is anyone's, unless it is snoozed and only its topic changes.
    """
    if fields.reserved_until and fields.advisor_id is None:
        raise Invalid("Choose the advisor for whom to keep it.", "advisor_id")
    noted, topic = add_note(actor, query, fields, now), settings.topic_named(fields.topic)
    done = Routing(noted, topic if topic is not query.topic else None)
    if done.new_topic:
        query.topic = done.new_topic
        _record(query, f"Its topic is now {done.new_topic.name}.", now)
    if fields.advisor_id is not None:
        _give_to(actor, query, fields.advisor_id, fields.reserved_until, done, Roster(now))
    elif (advisor := query.reserved_for(now)) and not (done.new_topic and query.is_snoozed(now)):
        reservations.release(query, f"{actor.name} ended its reservation for {advisor.name}.", now)
        done.released_from = advisor
    return done


def _give_to(
    actor: User,
    query: Query,
    advisor_id: int,
    until: datetime | None,
    done: Routing,
    roster: Roster,
) -> None:
    if not (advisor := roster.advisors.get(advisor_id)):
        raise Invalid("That person is not an advisor.", "advisor_id")
    # It is reserved even if it is offered at once, so that it is still theirs after a break.
    reservations.for_named_advisor(query, advisor_id, until, roster)
    entry = roster.entries.get(advisor_id)
    if entry and entry.is_free and not query.starts_later(roster.now):
        offers.offer(query, entry, roster)
        done.offered_to = advisor
    else:
        _record(query, f"{actor.name} reserved it for {advisor.name}.", roster.now)
        done.reserved_for = advisor


def _record(query: Query, note: str, now: datetime) -> None:
    transitions.add_message(query, MessageKind.STAFF_EVENT, note, now)
