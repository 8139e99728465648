"""The files in a query's thread."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from portal.accounts.models import User
from portal.db import db
from portal.desk import transitions
from portal.desk.models import PUBLIC_KINDS, Message, MessageKind, Query
from portal.errors import Invalid, NotFound

MB = 2**20
MAX_FILE_BYTES = 5 * MB
MAX_AT_ONCE = 10
# An advisor's files are emailed, which makes them a third larger, and many servers stop at 25 MB.
MAX_BYTES_AT_ONCE = 15 * MB
# What a ticket's customer may store in all.
MAX_FILES, MAX_BYTES = 100, 50 * MB


class File(NamedTuple):
    name: str
    data: bytes


def named(name: str, data: bytes) -> File:
    """Strips folders and unprintable characters from the file's name."""
    plain = "".join(filter(str.isprintable, name.replace("\\", "/").rpartition("/")[2]))
    return File(plain[-150:].strip() or "file", data)


def check_uploads(files: Sequence[File]) -> None:
    if len(files) > MAX_AT_ONCE:
        raise Invalid(f"Choose at most {MAX_AT_ONCE} files at a time.", "file")
    for name, data in files:
        if not 0 < len(data) <= MAX_FILE_BYTES:
            size = "is empty" if not data else f"is over the limit of {MAX_FILE_BYTES // MB} MB"
            raise Invalid(f"The file {name} {size}.", "file")
    if sum(len(file.data) for file in files) > MAX_BYTES_AT_ONCE:
        raise Invalid(f"Send at most {MAX_BYTES_AT_ONCE // MB} MB of files at a time.", "file")


def _from_customer(query: Query) -> sa.ColumnElement[bool]:
    return (Message.query_number == query.number) & (Message.kind == MessageKind.CUSTOMER)


def split_by_room(query: Query | None, files: Sequence[File]) -> tuple[list[File], list[File]]:
    """Divides a customer's files into those that the ticket has room for, and the rest."""
    count, size = 0, 0
    if query and files:
        used = sa.select(
            sa.func.count(Message.file_name), sa.func.sum(sa.func.length(Message.file))
        )
        count, size = db.session.execute(used.where(_from_customer(query))).one()
    fitting: list[File] = []
    rest: list[File] = []
    for file in files:
        fits = count < MAX_FILES and (size or 0) + len(file.data) <= MAX_BYTES
        (fitting if fits else rest).append(file)
        if fits:
            count, size = count + 1, (size or 0) + len(file.data)
    return fitting, rest


def not_yet_on_ticket(query: Query, files: Sequence[File]) -> list[File]:
    if not files:
        return []
    sizes = {len(file.data) for file in files}
    alike = sa.select(Message.file).where(
        _from_customer(query), sa.func.length(Message.file).in_(sizes)
    )
    stored = set(db.session.scalars(alike))
    return [file for file in files if file.data not in stored]


def add_with_files(
    query: Query,
    kind: MessageKind,
    text: str,
    files: Sequence[File],
    now: datetime,
    author: User | None = None,
) -> Message:
    """Adds a message, and an entry for each of its files after the first."""
    first = transitions.add_message(query, kind, text, now, author)
    for index, file in enumerate(files):
        entry = transitions.add_message(query, kind, "", now, author) if index else first
        entry.file_name, entry.file = file
    return first


def file_of(query: Query, message_id: int, for_staff: bool = False) -> File:
    message = db.session.get(Message, message_id)
    if (
        not message
        or message.query_number != query.number
        or not message.file_name
        or not (for_staff or message.kind in PUBLIC_KINDS)
    ):
        raise NotFound("There is no such file.")
    return File(message.file_name, message.file or b"")
