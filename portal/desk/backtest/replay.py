"""Goes through a history in order of time, estimating each wait as it begins."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto

from portal.desk.backtest.baselines import Estimator, Guess, PlaceTable, simple_guesses
from portal.desk.backtest.past_desk import PastDesk, with_assumed_advisors
from portal.desk.dispatch.rule import QueuedQuery
from portal.desk.files.history import PastQuery
from portal.desk.files.shift_sheets import Shifts
from portal.desk.forecast.forecaster import forecast
from portal.desk.forecast.learner import Estimate, Kind, Learner
from portal.desk.forecast.nights import Nights
from portal.errors import Invalid

# Each estimate plays the whole line, so the time that a replay takes grows with the line.
MAX_LINE = 2000


class _Event(IntEnum):
    """Events that have the same time happen in this order."""

    END = auto()
    START = auto()
    ARRIVAL = auto()


@dataclass(frozen=True)
class Wait:
    """A query that waited and was then started, with what was estimated as it arrived."""

    row: int  # the first is 1
    seconds: float
    place: int
    kind: Kind
    is_rough: bool
    guesses: dict[Estimator, Guess]


def waited(query: PastQuery) -> bool:
    return query.started_at is not None and query.started_at > query.arrived_at


def count_waits(history: Sequence[PastQuery]) -> int:
    """Raises Invalid if there are none, as there is then nothing to judge."""
    if not (count := sum(map(waited, history))):
        raise Invalid("No query in this history waited and was then started.", "file")
    return count


def _events(queries: Sequence[PastQuery]) -> list[tuple[float, _Event, int, _Event]]:
    """Returns the events in order, each as its time, rank at that time, query's number and kind."""
    events = []
    for number, query in enumerate(queries):
        steps = (
            (query.arrived_at, _Event.ARRIVAL),
            (query.started_at, _Event.START),
            (query.ended_at, _Event.END),
        )
        before, rank = None, _Event.ARRIVAL
        for at, event in steps:
            if at is not None:
                # An event at the same time as its query's previous one directly follows that one.
                if at != before:
                    before, rank = at, event
                events.append((at, rank, number, event))
    return sorted(events, key=lambda each: each[:3])


def replay(
    history: Sequence[PastQuery], shifts: Shifts | None, is_own_history: bool = False
) -> Iterator[Wait]:
    """Yields each wait when it ends. A line on Rota's own desk is known to last through the night."""
    rows = sorted(range(len(history)), key=lambda row: history[row].arrived_at)
    queries = [history[row] for row in rows]
    desk, table = PastDesk(shifts), PlaceTable()
    learner = Learner(nights=Nights(need_proof=not is_own_history))
    tickets: dict[int, QueuedQuery] = {}
    pending: dict[int, tuple[Estimate, Wait]] = {}
    for now, _, number, event in _events(queries):
        query = queries[number]
        desk.advance(now)
        if event is _Event.ARRIVAL:
            tickets[number] = desk.arrive(number, query.topic, query.not_before)
            if len(desk.line) > MAX_LINE:
                raise Invalid(
                    f"At row {rows[number] + 1:,}, over {MAX_LINE:,} queries are waiting, which is "
                    "more than a backtest can replay. Does each customer who left have an ended_at?",
                    "file",
                )
            # Making an estimate changes no state, so skipping one cannot affect the others.
            if waited(query):
                pending[number] = _estimate(desk, learner, table, query, rows[number] + 1)
        elif event is _Event.START:
            desk.start(tickets[number], query.advisor)
            if number in pending:
                estimate, wait = pending.pop(number)
                learner.learn(estimate, now)
                table.learn(wait.place, wait.seconds)
                yield wait
        elif query.started_at is None:
            desk.leave(tickets.pop(number).number)
        else:
            desk.end(tickets.pop(number), query.advisor, query.started_at)


def _estimate(
    past: PastDesk, learner: Learner, table: PlaceTable, query: PastQuery, row: int
) -> tuple[Estimate, Wait]:
    """Estimates the wait of the query that has just joined the line."""
    assert query.started_at is not None
    desk = past.snapshot()
    number = desk.line[-1].number
    found = forecast(desk, learner, {number}) or forecast(
        with_assumed_advisors(desk), learner, {number}
    )
    estimate = found[number]
    place = 1 + sum(ticket.not_before <= desk.now for ticket in desk.line[:-1])
    times = (estimate.mid, estimate.low, estimate.high)
    guesses = {
        Estimator.ROTA: Guess(*(moment - desk.now for moment in times)),
        Estimator.TABLE: table.guess(place),
        **simple_guesses(desk, place),
    }
    seconds = query.started_at - desk.now
    return estimate, Wait(row, seconds, place, estimate.basis.kind, estimate.is_rough, guesses)
