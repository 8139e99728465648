"""How well the expected start holds, on simulated days: python -m tests.benchmarks.forecast

The days are played here with true lengths that the forecast never sees. It is told only what
the live desk would know: the line, the rota, who holds what, and the lengths so far.
"""

import math
import random
from statistics import fmean
from typing import NamedTuple

from portal.desk.dispatch.playback import Playback, SimulatedAdvisor
from portal.desk.dispatch.rule import QueuedQuery, time_needed
from portal.desk.forecast import wait_ranges
from portal.desk.shifts import Stint

HOUR, DAY = 3600, 86400
# Each advisor's day, as stints in hours. Two stints are one shift with a break.
ROTA = [[(9, 12), (12.5, 17)], [(9, 13)], [(11, 14), (14.5, 18)], [(13, 18)]]
# Arrivals an hour, from 08:00, which is an hour before the desk opens.
DEMAND = [2, 6, 7, 7, 6, 5, 7, 6, 5, 2]
# Each topic's usual length as the manager set it, and its true mean.
TOPICS = {1: (15 * 60, 13 * 60), 2: (30 * 60, 34 * 60)}


class Score(NamedTuple):
    waited: int
    held: float
    error: float  # mean absolute, in minutes
    recent_mean_error: float
    place_error: float


def _people(days):
    def stints(hours, day):
        edges = [(day * DAY + start * HOUR, day * DAY + end * HOUR) for start, end in hours]
        return [Stint(*edge, edges[0][0], edges[-1][1]) for edge in edges]

    return [
        SimulatedAdvisor(n, [s for day in days for s in stints(hours, day)])
        for n, hours in enumerate(ROTA)
    ]


def _arrivals(days, draw):
    for day in range(days):
        for hour, rate in enumerate(DEMAND, 8):
            clock = 0.0
            while (clock := clock + draw.expovariate(rate / HOUR)) < HOUR:
                yield day * DAY + hour * HOUR + clock


def measure(days, seed):
    draw, pickups, lengths, offers, guesses = random.Random(seed), {}, {}, {}, {}
    desk = Playback(_people(range(days + 3)), 0, lambda ticket: lengths[ticket.number])

    for number, now in enumerate(_arrivals(days, draw)):
        offers |= {ticket.number: (ticket, person, at) for ticket, person, at in desk.run(now)}
        topic = draw.choice([1, 1, 2])
        pickups[number] = draw.expovariate(1 / 40)
        lengths[number] = pickups[number] + TOPICS[topic][1] * draw.lognormvariate(-0.245, 0.7)
        desk.join(
            [
                QueuedQuery(
                    number, now, topic=topic, time_needed=time_needed(TOPICS[topic][0], math.inf)
                )
            ]
        )
        offers |= {ticket.number: (ticket, person, at) for ticket, person, at in desk.run(now)}
        if number in offers:
            continue
        done = [n for n, (_, _, at) in offers.items() if at + lengths[n] <= now][-1000:]
        past = [
            wait_ranges.PastAssignment(offers[n][0].topic, pickups[n], lengths[n]) for n in done
        ]
        busy = [
            wait_ranges.OpenAssignment(p, t.topic, at)
            for n, (t, p, at) in offers.items()
            if at + lengths[n] > now
        ]
        people = _people(range(int(now // DAY), int(now // DAY) + 4))
        known = wait_ranges.LengthSampler(past, lambda topic: TOPICS[topic][0], seed=0)
        waits = [
            at + pickups[n] - ticket.since for n, (ticket, _, at) in list(offers.items())[-20:]
        ]
        on_duty = sum(any(s.start <= now < s.end for s in person.stints) for person in people)
        mean_length = fmean([each.to_end for each in past] or [20 * 60])
        guesses[number] = (
            wait_ranges.ranges(list(desk.line), people, busy, known, now)[number],
            now + fmean(waits or [0]),
            now + len(desk.line) * mean_length / (on_duty or len(people)),
        )
    offers |= {ticket.number: (ticket, person, at) for ticket, person, at in desk.run()}

    rows = [(offers[n][2] + pickups[n], *guess) for n, guess in guesses.items()]
    return Score(
        waited=len(rows),
        held=fmean(low <= start <= high for start, (low, high), _, _ in rows),
        error=fmean(abs(start - sum(span) / 2) for start, span, _, _ in rows) / 60,
        recent_mean_error=fmean(abs(start - guess) for start, _, guess, _ in rows) / 60,
        place_error=fmean(abs(start - guess) for start, _, _, guess in rows) / 60,
    )


if __name__ == "__main__":
    for seed in range(2, 7):
        print(seed, measure(days=40, seed=seed))
