"""The background loop that warns of calendars which are running out of dates."""

from portal.calendars import expiry_warnings
from portal.clock import utcnow
from portal.runtime.loops import Loops


def start_in_scheduler(loops: Loops) -> None:
    loops.start("calendar warnings", lambda: expiry_warnings.warn_owners(utcnow()), every=600)
