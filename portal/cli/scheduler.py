"""`rota scheduler`. Any number may run: they share the work, and none leads."""

from portal import derived_data
from portal.alerts import background_loops as repair
from portal.calendars import background_loops as calendars
from portal.cli.service import service
from portal.desk import background_loops as desk
from portal.insight import background_loops as insight
from portal.insight import reports
from portal.runtime import broker
from portal.runtime.heartbeats import ProcessKind
from portal.scheduler import background_loops as runs
from portal.search import background_loops as search
from portal.settings import Settings, load


def check_settings(config: Settings) -> None:
    reports.off_peak_schedule(config.off_peak)


def run() -> None:
    check_settings(load())
    with service(ProcessKind.SCHEDULER) as (loops, heartbeat, signals):
        loops.start("timers", broker.timers().fire_due)
        runs.start_in_scheduler(loops, heartbeat)
        desk.start_in_scheduler(loops)
        repair.start_in_scheduler(loops)
        insight.start_in_scheduler(loops)
        calendars.start_in_scheduler(loops)
        search.start_in_scheduler(loops, derived_data.SEARCHED)
        signals.wait()
