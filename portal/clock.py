"""The current time, corrected so that all the machines of an installation agree on it."""

from datetime import UTC, datetime, timedelta


class _Clock:
    skew = timedelta()  # how far this machine's clock is ahead of the installation's


def utcnow() -> datetime:
    return datetime.now(UTC) - _Clock.skew


def on_this_machine(moment: datetime) -> datetime:
    """What this machine's own clock showed at that moment, for comparing with its files' times."""
    return moment + _Clock.skew


def correct_by(skew: timedelta) -> None:
    """From now on, `utcnow` allows for this machine's clock being this far ahead."""
    _Clock.skew = skew
