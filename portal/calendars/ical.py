"""Reads the events of an iCalendar file, and chooses among them.

A file is read in a separate process, with limits on time and memory. That is because a recurrence
rule that yields nothing keeps dateutil searching until the year 9999, and a thread cannot be
interrupted. Never call `read` inside a database transaction.
"""

import logging
import signal
import subprocess
import sys
from collections.abc import Collection, Sequence
from datetime import date

from pydantic import BaseModel, Field, TypeAdapter

from portal.errors import Invalid

log = logging.getLogger(__name__)

CPU_SECONDS = 10
MEMORY_BYTES = 512 * 2**20
# The reader exits with this status when it refuses a file, after printing the reason.
REFUSED = 3


class Event(BaseModel):
    """All the events of a file that share a name, such as every year's Christmas Day."""

    name: str
    note: str = Field(description="The start of its description, such as where it is a holiday.")
    observance: bool = Field(
        description="True if it is not a day off. Such an event is added only when it is named."
    )
    dates: list[date]


EVENTS = TypeAdapter(list[Event])


def read(text: str, today: date) -> list[Event]:
    """Returns the file's events from last year to ten years ahead, sorted by month and day."""
    arguments = map(str, (today.year, CPU_SECONDS, MEMORY_BYTES))
    too_slow = Invalid(
        f"This file takes more than {CPU_SECONDS} seconds to read. It has too many events, or "
        "one whose repeat rule never matches a date.",
        "ical",
    )
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", "portal.calendars.ical_reader", *arguments],
            input=text.encode(errors="replace"),
            capture_output=True,
            timeout=6 * CPU_SECONDS,  # a busy machine gives it only a share of a core
        )
    except subprocess.TimeoutExpired:
        raise too_slow from None
    if done.returncode in (-signal.SIGXCPU, -signal.SIGKILL):
        raise too_slow
    if done.returncode == REFUSED:
        if done.stderr:
            log.info(
                "An iCalendar file is malformed: %s", done.stderr[-500:].decode(errors="replace")
            )
        raise Invalid(done.stdout.decode(), "ical")
    if done.returncode:
        raise RuntimeError(f"The iCalendar reader failed: {done.stderr.decode()[-1000:]}")
    return EVENTS.validate_json(done.stdout)


def choose(events: Sequence[Event], names: Collection[str] | None) -> list[Event]:
    """Returns the named events or, if `names` is None, all but the observances."""
    if names is None:
        return [event for event in events if not event.observance]
    wanted = set(names)
    if unknown := wanted - {event.name for event in events}:
        raise Invalid(f"The file has no event {min(unknown)[:100]!r}.", "ical_events")
    return [event for event in events if event.name in wanted]
