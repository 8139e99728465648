"""The events of an iCalendar file, and choosing among them.

A file is read in a process of its own, with limits on time and memory. A recurrence rule that
yields nothing keeps dateutil searching until the year 9999, and a thread cannot be interrupted.
Never call `read` inside a database transaction.
"""

import signal
import subprocess
import sys
from collections.abc import Collection, Sequence
from datetime import date

from pydantic import BaseModel, Field, TypeAdapter

from portal.errors import Invalid

CPU_SECONDS = 10
MEMORY_BYTES = 512 * 2**20
# The exit status by which the reading process says that it has printed a reason to refuse.
REFUSED = 3


class Event(BaseModel):
    """All the events of a file that have one name, such as every year's Christmas Day."""

    name: str
    note: str = Field(description="The start of its description, such as where it is a holiday.")
    observance: bool = Field(description="Not a day off, so left out unless it is asked for.")
    dates: list[date]


EVENTS = TypeAdapter(list[Event])


def read(text: str, today: date) -> list[Event]:
    """The file's events from last year to ten years ahead, in the order of the year."""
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
        raise Invalid(done.stdout.decode(), "ical")
    if done.returncode:
        raise RuntimeError(f"The iCalendar reader failed: {done.stderr.decode()[-1000:]}")
    return EVENTS.validate_json(done.stdout)


def choose(events: Sequence[Event], names: Collection[str] | None) -> list[Event]:
    """The events that are named or, with no names, all but the observances."""
    if names is None:
        return [event for event in events if not event.observance]
    wanted = set(names)
    if unknown := wanted - {event.name for event in events}:
        raise Invalid(f"The file has no event {min(unknown)[:100]!r}.", "ical_events")
    return [event for event in events if event.name in wanted]
