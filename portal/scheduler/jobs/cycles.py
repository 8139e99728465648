"""Refuses a job that would wait for itself, through conditions or boxes."""

import uuid
from collections.abc import Iterable

from portal.errors import Invalid
from portal.scheduler.jobs import deadlocks
from portal.scheduler.jobs.catalogue import Catalogue, KnownJob
from portal.scheduler.jobs.models import DependencyKind
from portal.scheduler.jobs.references import id_of, named_by
from portal.scheduler.jobs.spec import JobSpec

MAX_NESTING = 20
MAX_NAMED = 30


class Cycle(Invalid):
    def __init__(self, catalogue: Catalogue, job: KnownJob, ring: Iterable[uuid.UUID]) -> None:
        self.ring = list(ring)
        others = map(catalogue.job, self.ring[:MAX_NAMED])
        names = [it.name if it.team_id == job.team_id else it.full_name for it in others]
        path = " → ".join(names + ["…"] * (len(self.ring) > MAX_NAMED))
        super().__init__(f"This would wait for itself: {path}.", "condition")


def starters(spec: JobSpec) -> list[uuid.UUID]:
    """Returns the jobs whose ends can start this one."""
    named = list(named_by(spec))
    # Jobs may keep out of each other's way with n(), if something else starts them.
    alone = not (spec.schedule or spec.in_box or spec.box or any(it.follows for it in named))
    return [
        id_of(it.name) for it in named if it.use is DependencyKind.JOB and (it.follows or alone)
    ]


def check(catalogue: Catalogue, job: KnownJob, spec: JobSpec, before: JobSpec | None) -> None:
    starts = starters(spec)
    if not starts and not spec.in_box:
        return
    with_boxes = _with_its_boxes(catalogue, job, spec)
    moves = bool(spec.in_box) and (not before or before.in_box != spec.in_box)
    # A box that moves takes its members along, and what they wait for.
    members = [it.id for it in catalogue.members(job.id)] if moves and job.is_box else []
    names_its_own = not {*starts}.isdisjoint(with_boxes)
    if names_its_own or ((starts or members) and catalogue.may_wait_for_itself(job, with_boxes)):
        _search(catalogue, job, starts + members, with_boxes)
    if inner := next((it for it in map(catalogue.job, starts) if it.box_id == job.id), None):
        raise Invalid(f"A box cannot wait for its own member, {inner.name}.", "condition")
    if spec.in_box:
        box = catalogue.job(id_of(spec.in_box))
        if before and moves and job.id in starters(box.spec):
            raise Invalid(f"The box {box.name} waits for this job, so it cannot hold it.", "in_box")
        _refuse_deadlock(catalogue, job, spec, with_boxes)


def _refuse_deadlock(
    catalogue: Catalogue, job: KnownJob, spec: JobSpec, with_boxes: list[uuid.UUID]
) -> None:
    _, *boxes = with_boxes
    *within_the_outermost, _ = with_boxes
    is_in_a_chain = catalogue.may_wait_for_itself(job, within_the_outermost)
    if is_in_a_chain and (ring := deadlocks.find(catalogue, job, spec, boxes)):
        raise Cycle(catalogue, job, ring)


def _with_its_boxes(catalogue: Catalogue, job: KnownJob, spec: JobSpec) -> list[uuid.UUID]:
    boxes = [job.id]
    box_id = id_of(spec.in_box) if spec.in_box else None
    while box_id:
        if box_id in boxes or len(boxes) > MAX_NESTING:
            raise Invalid(
                f"A box cannot hold itself, or nest more than {MAX_NESTING} deep.", "in_box"
            )
        boxes.append(box_id)
        box_id = catalogue.job(box_id).box_id
    return boxes


def _search(
    catalogue: Catalogue, job: KnownJob, starts: list[uuid.UUID], boxes: list[uuid.UUID]
) -> None:
    """A job waits for what it follows, and a box's end waits for its members."""
    came_from: dict[uuid.UUID, uuid.UUID] = dict.fromkeys(starts, job.id)
    frontier = starts
    while frontier:
        if met := next((each for each in frontier if each in boxes), None):
            path = [met]
            while len(path) == 1 or path[-1] != job.id:
                path.append(came_from[path[-1]])
            raise Cycle(catalogue, job, reversed(path))
        step = {new: old for new, old in catalogue.awaited_by(frontier) if new not in came_from}
        came_from |= step
        frontier = list(step)
