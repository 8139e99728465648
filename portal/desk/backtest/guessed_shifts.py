"""Guesses the coming shifts from when each advisor has worked, for a history with no rota."""

from collections import defaultdict, deque
from math import inf

from portal.desk.spans import Span, merge_spans

HOUR_SECONDS, DAY_SECONDS, WEEK_SECONDS = 3600, 86400, 7 * 86400
# An advisor who starts nothing for this long has ended a shift. If nobody does, the desk is closed.
END_OF_SHIFT, CLOSED = 3 * HOUR_SECONDS, 4 * HOUR_SECONDS
REPEATS = 3  # how many past weeks or days a guess combines


class ShiftGuesser:
    def __init__(self) -> None:
        self._worked: dict[int, list[Span]] = defaultdict(list)
        self._first, self._last = inf, inf
        self._openings: deque[float] = deque(maxlen=REPEATS)
        self._waited_for_opening = -inf
        self._guess: dict[int, list[Span]] = {}
        self._open: list[Span] = []  # when anyone at all has a guessed shift
        self._guessed_at = -inf

    def see_start(self, person: int | None, due_at: float, at: float) -> None:
        if at - self._last >= CLOSED:
            self._openings.append(at)
        if at - max(due_at, self._last if self._last < inf else due_at) >= CLOSED:
            self._waited_for_opening, self._guessed_at = at, -inf
        self._first, self._last = min(self._first, at), at
        if person is not None:
            worked = self._worked[person]
            began = worked.pop()[0] if worked and at - worked[-1][1] < END_OF_SHIFT else at
            worked.append((began, at + 60))

    def shifts(self, now: float) -> dict[int, list[Span]]:
        """Returns each advisor's shifts for a week or more. It is empty if the past has no pattern."""
        if now - self._guessed_at >= HOUR_SECONDS:
            self._guessed_at = now
            self._guess = self._repeat_past(now) if self._closes_nightly(now) else {}
            self._open = merge_spans([span for spans in self._guess.values() for span in spans])
        return self._guess

    def closing_after(self, at: float, slack: float) -> float:
        """Returns when the desk closes after this moment, or infinity if it is thought to be closed."""
        return next((end for start, end in self._open if start <= at <= end + slack), inf)

    def _closes_nightly(self, now: float) -> bool:
        """A guess is worth its risk only where customers wait for the desk to open."""
        nights = sum(opening > now - WEEK_SECONDS for opening in self._openings)
        is_regular = nights >= min(REPEATS, (now - self._first) / DAY_SECONDS - 3)
        return is_regular and now - self._waited_for_opening < 4 * WEEK_SECONDS

    def _repeat_past(self, now: float) -> dict[int, list[Span]]:
        period = WEEK_SECONDS if now - self._first > WEEK_SECONDS - DAY_SECONDS / 2 else DAY_SECONDS
        since, offsets = now - REPEATS * period, range(period, (REPEATS + 3) * period, period)
        found = {}
        for person, worked in self._worked.items():
            worked[:] = [span for span in worked if span[1] > now - REPEATS * WEEK_SECONDS]
            moved = [(a + by, b + by) for a, b in worked if b > since for by in offsets]
            # A shift that has just ended is kept, to show that its last start was within it.
            found[person] = [span for span in merge_spans(moved) if span[1] > now - DAY_SECONDS]
        return found
