"""The scheduler's loop for summaries, which takes one short step at a time and rests in between."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from portal.clock import utcnow
from portal.incremental import Overtaken
from portal.insight.summaries import building, rankings, upkeep
from portal.loops import rest_after

EVERY = 30  # seconds
_DONE = object()


@dataclass
class _Work:
    steps: Callable[[datetime], Iterator[None]]
    every: float
    starts_afresh: bool = False  # when it is due again, even if it has not finished
    due: float = 0  # on the monotonic clock
    under_way: Iterator[None] | None = None

    def step(self) -> bool:
        """Returns whether it did anything."""
        if time.monotonic() >= self.due and (self.starts_afresh or self.under_way is None):
            self.under_way, self.due = self.steps(utcnow()), time.monotonic() + self.every
        steps, self.under_way = self.under_way, None  # so that after a failure it waits until due
        with suppress(Overtaken):  # the other scheduler carries on
            if steps and next(steps, _DONE) is not _DONE:
                self.under_way = steps
        return self.under_way is not None


class Summariser:
    """One thread does all three kinds of work. They take turns, so none holds up another."""

    def __init__(self) -> None:
        seldom = upkeep.EVERY.total_seconds()
        # Starting afresh takes in the newest runs while a long series of corrections goes on.
        summaries = _Work(building.steps, EVERY, starts_afresh=True)
        self._rankings = _Work(rankings.steps, seldom)
        self._all = (summaries, self._rankings, _Work(upkeep.steps, seldom))

    def step(self) -> float:
        """Returns the seconds to wait: as long as the work took, so that runs get the database."""
        began = time.monotonic()
        has_worked = [each.step() for each in self._all]
        if has_worked[0]:  # there are new runs or a rebuild, so a ranking may be missing
            self._rankings.due = min(self._rankings.due, began + EVERY / 10)
        if any(has_worked):
            return rest_after(began)
        return max(0.0, min(each.due for each in self._all) - time.monotonic())
