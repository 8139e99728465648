"""The background loops and task handlers for timing events, summaries, thresholds and reports."""

from portal.clock import utcnow
from portal.insight import report_files, reports, thresholds, timings
from portal.insight.summaries.background import Summariser
from portal.runtime import timing
from portal.runtime.consumer import consume
from portal.runtime.loops import Loops

TASKS = {reports.TASK: report_files.build}


def start_in_worker(loops: Loops) -> None:
    loops.start(
        "timing queue",
        lambda: consume([timing.QUEUE], {timing.TASK: timings.store}, loops.stopping),
    )
    loops.start("timing clean-up", lambda: 0.1 if timings.clean_up(utcnow()) else 300)


def start_in_scheduler(loops: Loops) -> None:
    loops.start("summaries", Summariser().step)
    resting_until: dict[int, float] = {}
    loops.start("thresholds", lambda: thresholds.check_all(utcnow(), resting_until), every=30)
    loops.start("scheduled reports", lambda: reports.queue_due_reports(utcnow()), every=15)
