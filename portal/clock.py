"""The current time, corrected so that all the machines of an installation agree on it."""

from datetime import UTC, datetime, timedelta


class _Clock:
    skew = timedelta()  # how far this machine's clock is ahead of the installation's


def utcnow() -> datetime:
    return datetime.now(UTC) - _Clock.skew


def on_this_machine(moment: datetime) -> datetime:
    """What this machine's own clock showed at that moment, for comparing with its files' times."""
    return moment + _Clock.skew


def skew() -> timedelta:
    return _Clock.skew


def follow(reference: datetime, before: datetime, after: datetime) -> timedelta:
    """Corrects `utcnow` to another clock, and returns how far ahead this machine's is.

    That clock showed `reference` at some moment between `before` and `after` on this one.
    """
    # Count only the part of the difference that the round trip cannot explain.
    ahead = min(max(timedelta(), before - reference), after - reference)
    _Clock.skew = ahead if abs(ahead) > timedelta(milliseconds=250) else timedelta()
    return ahead
