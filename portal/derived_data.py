"""The data that Rota works out from its records, and that the schedulers can build again.

Its tables are listed in `backup.DERIVED_TABLES`. A backup leaves them out, so each kind must also
build itself when it finds them empty.
"""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import NamedTuple

from portal.accounts import audit
from portal.accounts.models import User
from portal.clock import utcnow
from portal.db import transaction
from portal.desk.queries import search as query_search
from portal.insight.summaries import building
from portal.scheduler.runs.attempts import output_search
from portal.search import indexing
from portal.search.sources import Source


class Kind(NamedTuple):
    title: str
    start_rebuild: Callable[[], object]
    progress: Callable[[], float | None]  # the share that is built, or None once all of it is


def _index(title: str, source: Source) -> Kind:
    return Kind(title, partial(indexing.rebuild, source), partial(indexing.progress, source))


def _summaries_progress() -> float | None:
    return share if (share := building.progress(utcnow())) < 1 else None


SEARCHED = (query_search.SOURCE, output_search.SOURCE)
KINDS = (
    _index("the search index of queries", query_search.SOURCE),
    _index("the search index of output", output_search.SOURCE),
    Kind("the summaries of the job figures", building.start_rebuild, _summaries_progress),
)


@transaction()
def rebuild(actor: User | str, now: datetime) -> None:
    for kind in KINDS:
        kind.start_rebuild()
    audit.record(actor, "system.rebuild_started", "derived data", now)


def being_built() -> dict[str, float]:
    """Returns the share that is built of each kind that is not complete, by its title."""
    return {kind.title: share for kind in KINDS if (share := kind.progress()) is not None}
