"""Answers a ticket page's poll without rendering it, if nothing that it shows has changed.

Thousands of customers may have their pages open. One cheap query stands for all that the live part
shows, and each web process remembers which stamp that gave when it last rendered it.
"""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from typing import NamedTuple

import sqlalchemy as sa
from flask import Response, g, request

from portal.clock import utcnow
from portal.db import UtcTime, db, table
from portal.desk.models import Desk, Message, Query, QueryState
from portal.desk.queries import emails, tickets
from portal.outbox import mail

# A page is rendered again after this many seconds regardless, in case `_SHOWN` misses something.
TRUSTED_FOR = 120
MOST_REMEMBERED = 10_000

_own, _NOW = table(Query).alias("own"), sa.bindparam("now", type_=UtcTime)
_LONG_COLUMNS = ("body", "full_body", "promise_basis", "mail_ids", "clock_spans")
_SHOWN = sa.select(
    *(
        sa.type_coerce(each, sa.types.NullType())
        for each in _own.c
        if each.key not in _LONG_COLUMNS
    ),
    _own.c.not_before > _NOW,
    _own.c.reserved_until > _NOW,
    sa.case((_own.c.state == QueryState.WAITING, tickets.count_ahead(_own.c.number).label(None))),
    sa.select(sa.func.sum(Message.id + sa.func.length(Message.text)))
    .where(Message.query_number == _own.c.number)
    .scalar_subquery(),
    mail.state_of_last(emails.about_in_sql(_own.c.number)).scalar_subquery(),
    sa.select(sa.case((Desk.opens_at <= _NOW, "open"), else_=sa.cast(Desk.opens_at, sa.Text)))
    .where(Desk.id == 1)
    .scalar_subquery(),
).where(_own.c.key == sa.bindparam("key"), _own.c.merged_into.is_(None))


class _Rendered(NamedTuple):
    shown: int  # a hash, so that no customer's text is kept
    stamp: str
    at: float


_rendered: OrderedDict[str, _Rendered] = OrderedDict()  # by the ticket's key, oldest first
_changing = threading.Lock()


def answer(key: str, render: Callable[[], Response]) -> Response:
    if request.headers.get("HX-Target") != "live_ticket":
        return render()
    row = db.session.connection().execute(_SHOWN, {"key": key, "now": utcnow()}).first()
    if row is None:
        return render()
    shown, last = hash((repr(tuple(row)), request.cookies.get("zone"))), _rendered.get(key)
    is_trusted = last and last.shown == shown and time.monotonic() < last.at + TRUSTED_FOR
    if last and is_trusted and last.stamp == request.headers.get("X-Stamp"):
        return Response(status=204)
    response = render()
    with _changing:
        _rendered.pop(key, None)
        if stamp := g.get("stamp"):
            _rendered[key] = _Rendered(shown, stamp, time.monotonic())
        if len(_rendered) > MOST_REMEMBERED:
            _rendered.popitem(last=False)
    return response
