"""Stores and reads the files that are kept with an attempt.

The chunks arrive first, a few to a transaction. A file is listed only with its attempt's result, so
nobody downloads half of one.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from portal.db import Model, db, insert, table
from portal.errors import NotFound
from portal.executor.artifacts import ArtifactChunk
from portal.executor.attempt import AttemptResult
from portal.scheduler.jobs.models import Job
from portal.scheduler.runs import members
from portal.scheduler.runs.models import Attempt, Run, runs

MAX_LINKS = 20


class Artifact(Model):
    __tablename__ = "artifacts"

    attempt_id: Mapped[int] = mapped_column(
        sa.ForeignKey("attempts.id", ondelete="CASCADE"), primary_key=True
    )
    number: Mapped[int] = mapped_column(primary_key=True)  # from 1
    name: Mapped[str]  # the path that its pattern matched
    size: Mapped[int]
    is_masked: Mapped[bool]


class StoredChunk(Model):
    __tablename__ = "artifact_chunks"

    attempt_id: Mapped[int] = mapped_column(
        sa.ForeignKey("attempts.id", ondelete="CASCADE"), primary_key=True
    )
    number: Mapped[int] = mapped_column(primary_key=True)
    start: Mapped[int] = mapped_column(primary_key=True)
    data: Mapped[bytes]


def store(chunks: Sequence[ArtifactChunk]) -> None:
    """Stores the chunks that are not stored yet, so it is safe to repeat."""
    statement = insert(table(StoredChunk)).on_conflict_do_nothing()
    db.session.execute(statement, [vars(chunk) for chunk in chunks])


def add(results: Sequence[AttemptResult]) -> None:
    """Lists the artifacts of results that are being recorded."""
    rows = [
        {"attempt_id": result.attempt_id, "number": number, **vars(artifact)}
        for result in results
        for number, artifact in enumerate(result.artifacts, 1)
    ]
    if rows:
        db.session.execute(insert(table(Artifact)).on_conflict_do_nothing(), rows)


class Listed(NamedTuple):
    run_id: int
    job_name: str
    item: str | None
    attempt: int  # its number
    number: int
    name: str
    size: int
    is_masked: bool

    @property
    def path(self) -> str:
        """Where it is downloaded, both as a page and within the API."""
        return f"/runs/{self.run_id}/artifacts/{self.number}?attempt={self.attempt}"

    @property
    def source(self) -> str:
        return self.job_name if self.item is None else f"{self.job_name} ({self.item[:60]})"


_LISTED = (
    sa.select(Run.id, Job.name, Run.item, Attempt.number)
    .add_columns(Artifact.number, Artifact.name, Artifact.size, Artifact.is_masked)
    .select_from(Artifact)
    .join(Attempt)
    .join(Run)
    .join(Job)
)


def of_attempt(attempt_id: int) -> list[Listed]:
    found = _LISTED.where(Artifact.attempt_id == attempt_id).order_by(Artifact.number)
    return [Listed(*row) for row in db.session.execute(found)]


def within(run_id: int, limit: int) -> list[Listed]:
    """Returns those of the run's last attempt, and those of its members and items at any depth."""
    tree = sa.select(runs.c.id).where(runs.c.id == run_id).cte("tree", recursive=True)
    tree = tree.union_all(
        sa.select(runs.c.id).where(runs.c.box_run_id == tree.c.id, members.IS_LATEST)
    )
    found = _LISTED.where(Run.id.in_(sa.select(tree.c.id)), Attempt.number == Run.attempts)
    # A fan-out's many files come last, so that they do not push a box's one report off the list.
    order = (Run.item.is_not(None), Job.name_key, Run.item_index, Run.id, Artifact.number)
    return [Listed(*row) for row in db.session.execute(found.order_by(*order).limit(limit))]


def links_of(run_id: int) -> list[tuple[str, str]]:
    """Returns a name and a page's path for each artifact, for a notification to link to.

    If there are more than MAX_LINKS, one more link leads to the run's page.
    """
    found = within(run_id, MAX_LINKS + 1)
    links = [
        (each.name if each.run_id == run_id else f"{each.source}: {each.name}", each.path)
        for each in found[:MAX_LINKS]
    ]
    return links + [("More artifacts", f"/runs/{run_id}#artifacts")] * (len(found) > MAX_LINKS)


def read(attempt: Attempt | None, number: int) -> tuple[Artifact, Iterator[bytes]]:
    """Returns the artifact, and its bytes. Each chunk is read from the database as it is needed."""
    artifact = attempt and db.session.get(Artifact, (attempt.id, number))
    if artifact is None:
        if attempt and attempt.output_removed:
            raise NotFound(
                "This run's artifacts were older than Rota keeps, and have been removed."
            )
        raise NotFound("The run has no such artifact.")
    own = (StoredChunk.attempt_id == artifact.attempt_id, StoredChunk.number == number)
    sizes = sa.select(StoredChunk.start, sa.func.length(StoredChunk.data)).where(*own)
    chunks = db.session.execute(sizes.order_by(StoredChunk.start)).all()
    if sum(size for _, size in chunks) != artifact.size:
        raise NotFound("A part of this artifact could not be stored. Rota's log says why.")
    data = sa.select(StoredChunk.data).where(*own)
    return artifact, (db.session.scalars(data.filter_by(start=at)).one() for at, _ in chunks)
