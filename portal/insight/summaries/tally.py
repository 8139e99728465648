"""What is known of a set of runs, in a form that can be added and subtracted."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from portal.insight.summaries.counted_runs import CountedRun
from portal.insight.summaries.histogram import Histogram
from portal.insight.summaries.models import summaries

COLUMNS = summaries.c["runs", "failures", "pool_use", "durations", "lateness"]


@dataclass(slots=True)
class Tally:
    runs: int = 0
    failures: int = 0
    # Whole microseconds by pool, so that subtracting leaves nothing behind.
    pool_use: Counter[str] = field(default_factory=Counter)
    durations: Histogram = field(default_factory=Histogram)
    lateness: Histogram = field(default_factory=Histogram)

    @classmethod
    def unpack(
        cls, runs: int, failures: int, pool_use: dict[str, int], durations: bytes, lateness: bytes
    ) -> "Tally":
        """Takes the values of COLUMNS."""
        histograms = Histogram.unpack(durations), Histogram.unpack(lateness)
        return cls(runs, failures, Counter(pool_use), *histograms)

    def pack(self) -> dict[str, Any]:
        return {
            "runs": self.runs,
            "failures": self.failures,
            "pool_use": {pool: used for pool, used in self.pool_use.items() if used},
            "durations": self.durations.pack(),
            "lateness": self.lateness.pack(),
        }

    @property
    def is_empty(self) -> bool:
        histograms = (self.durations, self.lateness)
        has_times = any(each.bins or each.times for each in histograms)
        return not (self.runs or self.failures or has_times or any(self.pool_use.values()))

    def count(self, run: CountedRun) -> None:
        self.runs += 1
        self.failures += run.has_failed
        if run.run_seconds is not None:
            self.durations.times.append(run.run_seconds)
            if not run.is_pinged:  # such a run took no room in its pool
                self.pool_use[run.pool] += round(run.run_seconds * 1e6)
        if run.slot and run.started_at:  # reruns and backfills have no slot, and so no lateness
            self.lateness.times.append(max(0.0, (run.started_at - run.slot).total_seconds()))

    def add(self, other: "Tally", weight: int = 1) -> None:
        self.runs += weight * other.runs
        self.failures += weight * other.failures
        for pool, used in other.pool_use.items():
            self.pool_use[pool] += weight * used
        self.durations.add(other.durations, weight)
        self.lateness.add(other.lateness, weight)

    def put_in_bins(self) -> None:
        self.durations.put_in_bins()
        self.lateness.put_in_bins()
