"""Saved replies. A manager keeps the shared ones, and each advisor has their own."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

import sqlalchemy as sa
from pydantic import AfterValidator, Field

from portal.accounts import audit
from portal.accounts.models import Role, User
from portal.db import db, lock, transaction
from portal.desk.models import Query, SavedReply
from portal.errors import Conflict, Forbidden, NotFound
from portal.fields import Input, Name, Required, Text
from portal.timetable.words import listed

MAX_REPLIES = 200  # shared, or of one advisor
PLACEHOLDERS = ("name", "first_name", "ticket", "advisor")
_PLACEHOLDER = re.compile(r"\{\{([^{}\n]{1,40})\}\}")
_TITLES = {"mr", "mrs", "ms", "miss", "mx", "dr", "prof", "sir", "herr", "frau", "mme", "sr", "sra"}
_SUFFIXES = {"jr", "sr", "ii", "iii", "phd", "md", "esq", "inc", "ltd", "llc", "gmbh", "plc"}


def _name_in(match: re.Match[str]) -> str:
    return "_".join(match[1].lower().split())


def _check_placeholders(text: str) -> str:
    for match in _PLACEHOLDER.finditer(text):
        if _name_in(match) not in PLACEHOLDERS:
            known = listed([f"{{{{{name}}}}}" for name in PLACEHOLDERS])
            raise ValueError(f"Rota cannot fill in {match[0]}. It knows {known}.")
    for name in PLACEHOLDERS:
        if f"{{{name}}}" in _PLACEHOLDER.sub("", text).lower():
            raise ValueError(f"Write {{{name}}} with double braces, as {{{{{name}}}}}.")
    return text


class ReplyFields(Input):
    title: Name
    text: Annotated[Text, Field(max_length=10_000), Required, AfterValidator(_check_placeholders)]
    shared: bool = Field(False, description="For every advisor. Only a manager can share a reply.")


def available_to(user: User) -> Sequence[SavedReply]:
    """Returns their own replies and then the shared ones, each by title."""
    usable = sa.select(SavedReply).where(
        SavedReply.owner_id.is_(None) | (SavedReply.owner_id == user.id)
    )
    order = (SavedReply.owner_id.is_(None), sa.func.lower(SavedReply.title))
    return db.session.scalars(usable.order_by(*order)).all()


def find(user: User, reply_id: int) -> SavedReply:
    reply = db.session.get(SavedReply, reply_id)
    if reply is None or reply.owner_id not in (None, user.id):
        raise NotFound("There is no such saved reply.")
    return reply


def may_change(user: User, reply: SavedReply) -> bool:
    return reply.owner_id == user.id or Role.MANAGER in user.roles


def _require_manager(actor: User) -> None:
    if Role.MANAGER not in actor.roles:
        raise Forbidden("Only a manager can change the shared replies.", "shared")


@transaction()
def save(actor: User, reply: SavedReply | None, fields: ReplyFields, now: datetime) -> SavedReply:
    """Changes a reply or, given None, adds one."""
    lock("saved replies")
    if is_shared := fields.shared or (reply is not None and reply.owner_id is None):
        _require_manager(actor)
    owner_id = None if fields.shared else actor.id
    others = [r for r in available_to(actor) if r.owner_id == owner_id and r is not reply]
    if any(other.title.casefold() == fields.title.casefold() for other in others):
        raise Conflict(f"There is already a saved reply called {fields.title}.", "title")
    if len(others) >= MAX_REPLIES:
        raise Conflict(f"There are already {MAX_REPLIES} saved replies. Delete one first.")
    reply = reply or SavedReply()
    reply.owner_id, reply.title, reply.text = owner_id, fields.title, fields.text
    db.session.add(reply)
    db.session.flush()
    if is_shared:
        audit.record(actor, "desk.reply_saved", reply.title, now)
    return reply


@transaction()
def delete(actor: User, reply: SavedReply, now: datetime) -> None:
    if reply.owner_id is None:
        _require_manager(actor)
        audit.record(actor, "desk.reply_deleted", reply.title, now)
    db.session.delete(reply)


def first_name(name: str) -> str:
    """Returns the whole name when in doubt. A company's address book often has "Family, Given"."""

    def is_in(word: str, kind: set[str]) -> bool:
        return word.lower().replace(".", "").strip() in kind

    parts = [
        part.split() for part in name.split(",") if part.strip() and not is_in(part, _SUFFIXES)
    ]
    if len(parts) == 2 and len(parts[0]) == 1:
        parts = [parts[1] + parts[0]]
    words = [word for word in parts[0] if not is_in(word, _TITLES)] if len(parts) == 1 else []
    # A lone name after a title is the family's.
    return words[0] if len(words) > 1 else name


def filled_in(reply: SavedReply, query: Query, advisor: User) -> str:
    values = (query.name, first_name(query.name), str(query.number), advisor.name)
    by_name = dict(zip(PLACEHOLDERS, values, strict=True))
    return _PLACEHOLDER.sub(lambda match: by_name[_name_in(match)], reply.text)
