"""The background loop that keeps the search indexes up to date."""

import time
from collections.abc import Sequence
from functools import partial

from portal.clock import utcnow
from portal.loops import rest_after
from portal.runtime.loops import Loops
from portal.search import indexing
from portal.search.sources import Source

QUIET_PAUSE = 20.0


def start_in_scheduler(loops: Loops, sources: Sequence[Source]) -> None:
    loops.start("search", partial(_index, sources))


def _index(sources: Sequence[Source]) -> float:
    """With a backlog it rests for as long as it worked, which leaves time for starting runs."""
    began = time.monotonic()
    has_more = [indexing.step(source, utcnow()) for source in sources]
    return rest_after(began, shortest=0.02, longest=1) if any(has_more) else QUIET_PAUSE
