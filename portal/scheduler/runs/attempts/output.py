"""Stores and reads an attempt's output. Of very long output, the start and the end are kept."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

import sqlalchemy as sa
from sqlalchemy.orm import InstrumentedAttribute

from portal.db import db, insert, table
from portal.executor.spool import CHUNK, HEAD, TAIL, Output
from portal.scheduler.runs.models import Attempt, OutputChunk, Run
from portal.text import TERMINAL_ESCAPE, one_line

chunks = table(OutputChunk)
_LINE = 300  # bytes


def store(pieces: Sequence[Output]) -> None:
    """This is safe to repeat. A repeat may be longer, and may arrive before the first try."""
    if not pieces:
        return
    statement = insert(chunks)
    db.session.execute(
        statement.on_conflict_do_update(
            index_elements=["attempt_id", "start"],
            set_={"data": statement.excluded.data},
            where=sa.func.length(statement.excluded.data) > sa.func.length(chunks.c.data),
        ),
        [vars(piece) for piece in pieces],
    )
    ends = {piece.attempt_id: piece.end for piece in pieces}
    for attempt, end in ends.items():
        if end > HEAD + TAIL:
            middle = (chunks.c.start >= HEAD) & (chunks.c.start < end - TAIL)
            db.session.execute(chunks.delete().where(chunks.c.attempt_id == attempt, middle))


def _joined(rows: Iterable[tuple[int, bytes]], position: int) -> Iterator[bytes]:
    for start, data in rows:
        if start > position:
            yield f"\n[... {start - position:,} bytes left out ...]\n".encode()
        yield data[max(0, position - start) :]
        position = max(position, start + len(data))


def _of(attempt_id: int) -> sa.Select[int, bytes]:
    return sa.select(OutputChunk.start, OutputChunk.data).filter_by(attempt_id=attempt_id)


def since(attempt_id: int, start: int) -> tuple[bytes, int]:
    """Returns the output from this offset on, and the offset at which it ends."""
    rows = db.session.execute(
        _of(attempt_id).where(OutputChunk.start > start - CHUNK).order_by(OutputChunk.start)
    ).all()
    return b"".join(_joined(rows, start)), max(
        [start, *(row.start + len(row.data) for row in rows)]
    )


def whole(attempt_id: int) -> bytes:
    return since(attempt_id, 0)[0]


def size_of(attempt_id: int) -> int:
    """This counts what was left out too."""
    last = db.session.execute(_of(attempt_id).order_by(OutputChunk.start.desc()).limit(1)).first()
    return last.start + len(last.data) if last else 0


def size_in_sql(attempt_id: InstrumentedAttribute[int]) -> sa.ColumnElement[int]:
    """As `size_of`, for each row of an enclosing statement. It reads none of the output."""
    last = sa.select(OutputChunk.start + sa.func.length(OutputChunk.data))
    last = last.where(OutputChunk.attempt_id == attempt_id).order_by(OutputChunk.start.desc())
    return sa.func.coalesce(last.limit(1).correlate_except(OutputChunk).scalar_subquery(), 0)


def ending(attempt_id: int, size: int) -> tuple[bytes, bool]:
    """Returns about the last `size` bytes, and whether there is more before them."""
    if not (end := size_of(attempt_id)):
        return b"", False
    start = max(0, end - size)
    rows = db.session.execute(
        _of(attempt_id).where(OutputChunk.start > start - CHUNK).order_by(OutputChunk.start)
    )
    return b"".join(_joined(rows, start)), start > 0


def last_lines(run_ids: Collection[int]) -> dict[int, str]:
    """Returns the last line that is not blank of each run's last attempt, or the end of that line."""
    size = sa.func.length(OutputChunk.data)
    tail = sa.func.substr(OutputChunk.data, sa.case((size > _LINE, size - _LINE + 1), else_=1))
    # The last piece may be no more than a line break, so the one before it is read too.
    from_offset = size_in_sql(Attempt.id) - _LINE
    query = sa.select(Run.id, sa.type_coerce(tail, sa.LargeBinary)).where(
        Run.id.in_(run_ids),
        Attempt.run_id == Run.id,
        Attempt.number == Run.attempts,
        OutputChunk.attempt_id == Attempt.id,
        OutputChunk.start > from_offset - CHUNK,
        OutputChunk.start + size > from_offset,
        size > 0,
    )
    ends: dict[int, bytes] = defaultdict(bytes)
    for run_id, data in db.session.execute(query.order_by(OutputChunk.start)):
        ends[run_id] += data
    texts = {key: TERMINAL_ESCAPE.sub("", it.decode(errors="replace")) for key, it in ends.items()}
    return {
        key: one_line(it.strip().splitlines()[-1], _LINE) for key, it in texts.items() if it.strip()
    }
