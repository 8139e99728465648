"""The search of the queries that a member of staff may read."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import sqlalchemy as sa
from pydantic import BaseModel, Field

from portal.accounts.models import Role, User
from portal.db import db
from portal.desk.models import Message, Query, QueryState
from portal.desk.queries.reading import readable_by
from portal.search.lookup import Search
from portal.search.sources import Document, Source
from portal.search.words import SearchText

_READ_AT_ONCE = 100


class Filters(BaseModel):
    q: SearchText = Field(
        "", description="A ticket's number, or words, or their starts, in any part of a query."
    )
    state: QueryState | None = None


def _read(numbers: Sequence[int]) -> Iterator[Document]:
    """A change to the columns that this reads needs a change to the triggers of migration 0020."""
    body = sa.func.coalesce(Query.full_body, Query.body)
    queries = sa.select(Query.number, Query.name, Query.email, Query.subject, body)
    text = sa.func.coalesce(Message.full_text, Message.text)
    messages = sa.select(Message.query_number, text, Message.file_name)
    for start in range(0, len(numbers), _READ_AT_ONCE):
        some = numbers[start : start + _READ_AT_ONCE]
        parts: dict[int, list[str]] = defaultdict(list)
        for found, key in ((queries, Query.number), (messages, Message.query_number)):
            for number, *texts in db.session.execute(found.where(key.in_(some))):
                parts[number] += filter(None, texts)
        for number in filter(parts.__contains__, some):
            yield Document(number, "\n".join(parts[number]), label=str(number))


SOURCE = Source("queries", Query.number, _read, by_prefix=True)


def listed(user: User, filters: Filters) -> sa.Select[Query]:
    """Returns the queries that this person may read, and that meet every filter but the words."""
    found = sa.select(Query).where(readable_by(user))
    return found.where(Query.state == filters.state) if filters.state else found


def for_words(user: User, filters: Filters) -> Search:
    allowed = listed(user, filters).with_only_columns(Query.number)
    return Search(
        SOURCE,
        re.sub(r"(?i)^ticket (?=#?[0-9])", "", filters.q),
        allowed,
        narrowing=allowed if filters.state or Role.MANAGER not in user.roles else None,
    )
