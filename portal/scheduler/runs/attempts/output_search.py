"""The search of runs' output. What is stored was masked first, so no secret can be found."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from portal.accounts import access
from portal.accounts.models import User
from portal.db import db, list_parameter
from portal.executor.spool import CHUNK
from portal.scheduler.runs.attempts import output_changes
from portal.scheduler.runs.attempts.output import size_in_sql
from portal.scheduler.runs.models import Attempt, OutputChunk, Run
from portal.search.lookup import Search
from portal.search.sources import Document, Source
from portal.text import TERMINAL_ESCAPE

# Bytes of one run's output that are searched. If it has more, its attempts get equal shares, and
# each share is half from the start and half from the end.
SEARCHED = 500_000
_BYTES_AT_ONCE = 1_000_000

_ATTEMPTS = (
    sa.select(Run.id, Run.team_id, Attempt.id, size_in_sql(Attempt.id))
    .outerjoin_from(Run, Attempt)
    .where(Run.id.in_(list_parameter("ids")))
    .order_by(Attempt.id)
)
_CHUNKS = sa.select(OutputChunk.attempt_id, OutputChunk.start, OutputChunk.data)


class _Span(NamedTuple):
    attempt_id: int
    start: int
    end: int
    is_whole: bool


def _spans(sizes: dict[int, int]) -> Iterator[_Span]:
    """Yields the parts that are searched of one run's attempts, which have these sizes."""
    share = SEARCHED if sum(sizes.values()) <= SEARCHED else SEARCHED // len(sizes)
    for attempt_id, size in sizes.items():
        if size <= share:
            yield _Span(attempt_id, 0, size, is_whole=True)
        else:
            yield _Span(attempt_id, 0, share // 2, is_whole=False)
            yield _Span(attempt_id, size - share // 2, size, is_whole=False)


def _chunks(spans: Sequence[_Span]) -> dict[int, dict[int, bytes]]:
    """Returns the chunks that these spans lie in, by attempt and offset."""
    whole = [each.attempt_id for each in spans if each.is_whole]
    wanted: list[sa.ColumnElement[bool]] = [OutputChunk.attempt_id.in_(whole)] if whole else []
    wanted += [
        (OutputChunk.attempt_id == each.attempt_id)
        & OutputChunk.start.between(each.start - CHUNK, each.end)
        for each in spans
        if not each.is_whole
    ]
    found: dict[int, dict[int, bytes]] = defaultdict(dict)
    for which in wanted:
        for attempt_id, start, data in db.session.execute(_CHUNKS.where(which)):
            found[attempt_id][start] = data
    return found


def _text(span: _Span, chunks: dict[int, bytes]) -> str:
    pieces, position = [], span.start
    for start, data in sorted(chunks.items()):
        if start < span.end:
            pieces.append(data[max(0, position - start) : span.end - start])
            position = max(position, start + len(data))
    return TERMINAL_ESCAPE.sub("", b"".join(pieces).decode(errors="replace")).replace("\0", " ")


def _read(run_ids: Sequence[int]) -> Iterator[Document]:
    teams: dict[int, int] = {}
    sizes: dict[int, dict[int, int]] = defaultdict(dict)
    for run_id, team_id, attempt_id, size in db.session.execute(_ATTEMPTS, {"ids": run_ids}):
        teams[run_id] = team_id
        if size:
            sizes[run_id][attempt_id] = size
    existing = [each for each in run_ids if each in teams]
    group: dict[int, list[_Span]] = {}
    room = _BYTES_AT_ONCE
    for run_id in existing:
        group[run_id] = list(_spans(sizes[run_id]))
        room -= sum(span.end - span.start for span in group[run_id])
        if room <= 0 or run_id == existing[-1]:
            chunks = _chunks([span for spans in group.values() for span in spans])
            for each, spans in group.items():
                text = "\n".join(_text(span, chunks[span.attempt_id]) for span in spans)
                yield Document(each, text, owner=teams[each])
            group, room = {}, _BYTES_AT_ONCE


SOURCE = Source(
    output_changes.SOURCE_NAME,
    Run.id,
    _read,
    record_changes=output_changes.record,
    unrecorded=output_changes.unrecorded,
)


def for_words(
    user: User,
    text: str,
    where: Sequence[sa.ColumnElement[bool]] = (),
    narrowing: sa.Select[int] | None = None,
) -> Search:
    """Searches the runs of the teams that this person may read. A share gives no such right."""
    teams = access.readable_team_ids(user)
    return Search(
        SOURCE,
        text,
        sa.select(Run.id).where(Run.team_id.in_(teams), *where),
        owners=() if user.reads_every_team and not user.token_team_id else teams or [0],
        narrowing=narrowing,
    )
