"""Finds members that would wait for each other for ever, within one run of their outermost box.

A member of an inner box cannot start until that box has. Outside a box that is no deadlock, as a
term may be met by an earlier run.
"""

import uuid
from collections import defaultdict, deque
from collections.abc import Container, Mapping
from typing import NamedTuple

from portal.scheduler.jobs import conditions
from portal.scheduler.jobs.catalogue import Catalogue, KnownJob
from portal.scheduler.jobs.conditions import Condition, Term
from portal.scheduler.jobs.references import id_of
from portal.scheduler.jobs.spec import JobSpec


class Event(NamedTuple):
    """A job's start or its end."""

    job_id: uuid.UUID
    is_end: bool = False


class Prerequisites(NamedTuple):
    """What must come before an event: all of `events`, and enough to make `condition` true."""

    events: list[Event]
    condition: Condition | None = None

    @property
    def all_events(self) -> list[Event]:
        terms = conditions.terms(self.condition) if self.condition else ()
        return [*self.events, *(_end_of(term) for term in terms if term.tests_a_result)]


def _end_of(term: Term) -> Event:
    return Event(id_of(term.name), is_end=True)


def find(
    catalogue: Catalogue, job: KnownJob, spec: JobSpec, boxes: list[uuid.UUID]
) -> list[uuid.UUID]:
    """Returns a ring of jobs that this spec would leave waiting for each other, if there is one.

    `boxes` are those that the job would be in, innermost first.
    """
    own = catalogue.tree(job.id)
    needs = _read(catalogue, job, spec, boxes, own)
    impossible = _impossible(needs)
    for event in sorted(needs, key=lambda event: event.job_id != job.id):
        if (
            event in impossible
            and event.job_id in own
            and (ring := _ring(event, needs, impossible))
        ):
            return ring
    return []


def _read(
    catalogue: Catalogue, job: KnownJob, spec: JobSpec, boxes: list[uuid.UUID], own: set[uuid.UUID]
) -> dict[Event, Prerequisites]:
    """Reads what these jobs wait for, at any distance. A job outside the box is left out."""
    inside = catalogue.tree(boxes[-1]) | own
    needs: dict[Event, Prerequisites] = {}
    jobs: dict[uuid.UUID, KnownJob] = {job.id: job}
    frontier = [Event(each, is_end=True) for each in (job.id, *sorted(own - {job.id}))]
    while frontier:
        if unread := {event.job_id for event in frontier} - jobs.keys():
            jobs |= {each.id: each for each in catalogue.jobs(unread)}
        for event in frontier:
            other = jobs.get(event.job_id)
            if other is None or not (other is job or other.is_live):
                continue
            its, box_id = (spec, boxes[0]) if other is job else (other.spec, other.box_id)
            if not event.is_end:
                text = None if its.is_placeholder else its.condition
                opening = [Event(box_id)] if box_id else []
                needs[event] = Prerequisites(
                    opening, conditions.parse_accepted(text) if text else None
                )
                continue
            needs[event] = Prerequisites([Event(other.id)])
            if its.box and not (its.box.success or its.box.failure):
                held = {it.id: it for it in catalogue.members(other.id) if it.id != job.id}
                specs = {key: each.spec for key, each in held.items()}
                specs |= {job.id: spec} if other.id == boxes[0] else {}
                if not any(each.box_terminator for each in specs.values()):
                    needs[event].events.extend(Event(key, is_end=True) for key in specs)
                jobs |= held
        awaited = (each for event in frontier if event in needs for each in needs[event].all_events)
        frontier = [
            each
            for each in dict.fromkeys(awaited)
            if each not in needs and each.job_id in inside and each.job_id != boxes[-1]
        ]
    return needs


def _impossible(needs: Mapping[Event, Prerequisites]) -> set[Event]:
    """Returns the events that cannot come, however the runs end and whatever happens outside."""
    awaited_by = defaultdict(list)
    for event, its in needs.items():
        for earlier in its.all_events:
            awaited_by[earlier].append(event)
    impossible, to_try = set(needs), deque(reversed(list(needs)))
    while to_try:
        event = to_try.popleft()
        events, condition = needs[event]
        is_possible = event in impossible and impossible.isdisjoint(events)
        if is_possible and (condition is None or _may_hold(condition, impossible)):
            impossible.remove(event)
            to_try.extend(awaited_by[event])
    return impossible


def _may_hold(condition: Condition, impossible: Container[Event]) -> bool:
    if isinstance(condition, Term):
        return not (condition.tests_a_result and _end_of(condition) in impossible)
    combine = any if condition.joiner == "|" else all
    return combine(_may_hold(part, impossible) for part in condition.parts)


def _ring(
    first: Event, needs: Mapping[Event, Prerequisites], impossible: set[Event]
) -> list[uuid.UUID]:
    """Returns the jobs on the shortest path from this event back to itself."""
    paths, visited = deque([(first, [first.job_id])]), set()
    while paths:
        event, path = paths.popleft()
        for earlier in needs[event].all_events:
            longer = path if earlier.job_id == path[-1] else [*path, earlier.job_id]
            if earlier == first:
                return longer
            if earlier in impossible and earlier not in visited:
                visited.add(earlier)
                paths.append((earlier, longer))
    return []
