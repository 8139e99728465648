"""Sentences that the staff's pages share."""

from datetime import datetime

from portal.desk.models import Query
from portal.desk.queries.routing import Routing
from portal.timetable.words import day_and_time
from portal.web.pages import reader_zone


def local_time(moment: datetime) -> str:
    return day_and_time(moment, reader_zone())


def routing_notice(query: Query, done: Routing) -> str:
    sentences = []
    if done.offered_to:
        sentences.append(f"It is offered to {done.offered_to.name}.")
    if done.reserved_for and query.reserved_until:
        until = local_time(query.reserved_until)
        sentences.append(f"It is reserved for {done.reserved_for.name} until {until}.")
    if done.released_from:
        sentences.append(f"It is no longer reserved for {done.released_from.name}.")
    if done.new_topic:
        sentences.append(f"Its topic is now {done.new_topic.name}.")
    if done.noted:
        sentences.append("Your note is added.")
    return " ".join(sentences)


def saved_notice(changed: bool) -> str:
    return "The settings are saved." if changed else "Nothing was changed."
