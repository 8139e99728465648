"""What this package does in the background."""

from portal.calendars import expiry_warnings
from portal.clock import utcnow
from portal.runtime.loops import Loops


def start_in_scheduler(loops: Loops) -> None:
    loops.start("calendar warnings", lambda: expiry_warnings.warn_owners(utcnow()), every=600)
