"""How a job names others. People see names; a version stores ids, so a rename breaks nothing."""

import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import sqlalchemy as sa
from sqlalchemy.orm import joinedload

from portal.accounts.models import Team
from portal.calendars.editing import days_of
from portal.db import db, lock
from portal.errors import Invalid
from portal.scheduler.jobs import conditions, deadlocks, team_values
from portal.scheduler.jobs.body import JobBody
from portal.scheduler.jobs.conditions import Term
from portal.scheduler.jobs.models import Dependency, DependencyKind, Job, JobState
from portal.scheduler.jobs.output_references import OutputReference
from portal.scheduler.jobs.spec import ITEMS, JobSpec
from portal.scheduler.jobs.team_values import Global, Secret

MAX_NESTING = 20
NAMED = 10
_JOBS = {DependencyKind.JOB: "Its condition names", DependencyKind.OUTPUT: "It reads an output of"}


def id_of(reference: str) -> uuid.UUID:
    return uuid.UUID(reference.removeprefix("@"))


def name_of(reference: str, team_id: int) -> str:
    job = db.session.get_one(Job, id_of(reference))
    return job.name if job.team_id == team_id else job.full_name


class Names:
    """Puts terms into words, with one query for the names of all the jobs that they test."""

    def __init__(self, terms: Iterable[Term]) -> None:
        ids = {id_of(term.name) for term in terms if term.kind != "v"}
        query = (
            sa.select(Job.id, Job.team_id, Job.name, Team.name).join(Team).where(Job.id.in_(ids))
        )
        self._jobs = {f"@{row[0]}": row for row in db.session.execute(query)} if ids else {}

    def of(self, reference: str, team_id: int) -> str:
        _, its_team_id, name, team_name = self._jobs[reference]
        return name if its_team_id == team_id else f"{team_name}/{name}"

    def in_words(self, terms: Sequence[Term], team_id: int) -> str:
        """Only the first NAMED are spelt out."""
        said = [
            str(term if term.kind == "v" else replace(term, name=self.of(term.name, team_id)))
            for term in terms[:NAMED]
        ]
        return ", ".join(said) + (f" and {len(terms) - NAMED:,} more" if terms[NAMED:] else "")


def in_words(terms: Sequence[Term], team_id: int) -> str:
    return Names(terms[:NAMED]).in_words(terms, team_id)


_BY_NAME = (
    sa.select(Job)
    .join(Team)
    .where(Job.name_key == sa.bindparam("job"), Team.name == sa.bindparam("team"))
    .where(Job.state != JobState.DELETED)
)
_DEPENDENCIES = sa.select(Dependency).filter_by(job_id=sa.bindparam("job"))


def find(name: str, team: Team) -> Job | None:
    team_name, _, own = name.strip().rpartition("/")
    return db.session.scalar(
        _BY_NAME, {"job": own.casefold(), "team": team_name.lower() or team.name}
    )


def _rewritten(body: JobBody, change: Callable[[str, str], str]) -> JobBody:
    """Passes each reference to another job, and the field that it is in, through `change`."""

    def condition(text: str | None, field: str) -> str | None:
        def term(old: Term) -> Term:
            return old if old.kind == "v" else replace(old, name=change(old.name, field))

        return text and str(conditions.rewritten(conditions.parse_accepted(text), term))

    def output(text: str, field: str) -> str:
        job, name = OutputReference.parse(text)
        return str(OutputReference(change(job, field), name))

    spec = body.spec()
    if not (spec.conditions or spec.in_box or spec.repair_job or spec.output_references):
        return body
    listed = spec.for_each
    ends = {name: condition(text, f"box.{name}") for name, text in spec.box or ()}
    return body.model_copy(
        update={
            "condition": condition(spec.condition, "condition"),
            "box": spec.box and spec.box.model_copy(update=ends),
            "in_box": spec.in_box and change(spec.in_box, "in_box"),
            "repair_job": spec.repair_job and change(spec.repair_job, "repair_job"),
            "inputs": {name: output(text, "inputs") for name, text in spec.inputs.items()},
            "for_each": output(listed, "for_each") if isinstance(listed, str) else listed,
        }
    )


def with_names(body: JobBody, team_id: int) -> JobBody:
    return _rewritten(body, lambda reference, _: name_of(reference, team_id))


def with_ids(body: JobBody, job: Job, before: JobBody | None) -> JobBody:
    """A name that `before` already had still means the same job, even one that is deleted."""
    known: dict[str, str] = {}
    if before:
        _rewritten(before, lambda had, _: known.setdefault(name_of(had, job.team_id), had))

    def resolved(name: str, field: str) -> str:
        other = find(name, job.team)
        if other is None and name not in known:
            raise Invalid(f"There is no job {name!r}. For another team's, write team/name.", field)
        return f"@{other.id}" if other else known[name]

    return _rewritten(body, resolved)


def _named(spec: JobSpec) -> Iterator[tuple[DependencyKind, str, bool]]:
    """Yields each thing that the job names, and whether a change in it can start the job."""
    for text in spec.conditions:
        for term in conditions.terms(conditions.parse_accepted(text)):
            follows = term.kind != "n" and text == spec.condition
            yield (
                DependencyKind.VARIABLE if term.kind == "v" else DependencyKind.JOB,
                term.name,
                follows,
            )
    calendars = [
        *(spec.schedule.calendars if spec.schedule else ()),
        *(spec.deadline.calendars if spec.deadline else ()),
        spec.window and spec.window.except_on,
    ]
    for use, names in (
        (DependencyKind.CALENDAR, calendars),
        (DependencyKind.OUTPUT, [each.job for each in spec.output_references.values()]),
        (DependencyKind.RESOURCE, spec.resources),
        (DependencyKind.SECRET, spec.payload.secret_names),
        (DependencyKind.ENVIRONMENT, spec.payload.global_names),
    ):
        yield from ((use, name, False) for name in names if name)


def check(job: Job, spec: JobSpec) -> None:
    """Checks that all that the job names exists, and may be named. `spec` refers to jobs by id."""
    for use, name, _ in _named(spec):
        if use is DependencyKind.CALENDAR:
            schedules = {"schedule": spec.schedule, "deadline": spec.deadline}
            fields = (field for field, each in schedules.items() if each and name in each.calendars)
            days_of(name, next(fields, "window"))
    for term in (
        each
        for text in spec.conditions
        for each in conditions.terms(conditions.parse_accepted(text))
    ):
        if term.kind == "e" and db.session.get_one(Job, id_of(term.name)).team_id != job.team_id:
            raise Invalid(
                "Another team's exit codes are private. Use s(), f() or d().", "condition"
            )
    _check_outputs(job, spec)
    payload = spec.payload
    team_values.require_all(Secret, job.team_id, payload.secret_names, payload.secrets_field)
    team_values.require_all(Global, job.team_id, payload.global_names, "globals")
    for field in ("in_box", "repair_job"):
        if reference := getattr(spec, field):
            other = db.session.get_one(Job, id_of(reference))
            if other.team_id != job.team_id or other is job:
                raise Invalid("This must be another job of the same team.", field)
            if field == "in_box" and not other.current.spec.box:
                raise Invalid(f"{other.name} is not a box.", field)
    if job.is_box and not spec.box and members_of(job.id):
        raise Invalid("This box still holds jobs. Move them out first.")
    _refuse_cycles(job, spec)


def _check_outputs(job: Job, spec: JobSpec) -> None:
    for variable, reference in spec.output_references.items():
        other = db.session.get_one(Job, id_of(reference.job))
        field = "for_each" if variable == ITEMS else "inputs"
        if other.team_id != job.team_id or other is job:
            raise Invalid("An output must come from another job of the same team.", field)
        known = other.current.spec.payload.output_names
        if known is not None and reference.output not in known:
            gives = f"only {', '.join(sorted(known))}" if known else "none"
            raise Invalid(
                f"{other.name} has no output {reference.output}. It gives {gives}.", field
            )


def _refuse_cycles(job: Job, spec: JobSpec) -> None:
    named = [
        (id_of(name), follows) for use, name, follows in _named(spec) if use is DependencyKind.JOB
    ]
    # Jobs may keep out of each other's way with n(), if something else starts them.
    alone = not (spec.schedule or spec.in_box or spec.box or any(each[2] for each in _named(spec)))
    starts = [other for other, follows in named if follows or alone]
    if not starts and not spec.in_box:
        return
    lock("dependencies")
    boxes = [job.id]
    box_id = id_of(spec.in_box) if spec.in_box else None
    while box_id:
        if box_id in boxes or len(boxes) > MAX_NESTING:
            raise Invalid(
                f"A box cannot hold itself, or nest more than {MAX_NESTING} deep.", "in_box"
            )
        boxes.append(box_id)
        box_id = db.session.get_one(Job, box_id).box_id
    # A job waits for what it follows, and a box's end waits for its members.
    came_from: dict[uuid.UUID, uuid.UUID] = dict.fromkeys(starts, job.id)
    frontier = starts
    waited_for = sa.exists().where(Dependency.upstream_id.in_(boxes), Dependency.follows)
    can_be_reached = {*starts} & {*boxes} or job.is_box or db.session.scalar(sa.select(waited_for))
    while frontier and can_be_reached:
        if met := next((each for each in frontier if each in boxes), None):
            path = [met]
            while len(path) == 1 or path[-1] != job.id:
                path.append(came_from[path[-1]])
            raise _waits_for_itself(reversed(path), job.team_id)
        follows = sa.select(Dependency.upstream_id, Dependency.job_id).where(
            Dependency.job_id.in_(frontier), Dependency.follows, Dependency.upstream_id.is_not(None)
        )
        holds = sa.select(Job.id, Job.box_id).where(Job.box_id.in_(frontier))
        step = {
            new: old
            for new, old in db.session.execute(follows.union(holds))
            if new and new not in came_from
        }
        came_from |= step
        frontier = list(step)
    if inner := next(
        (each for each in starts if db.session.get_one(Job, each).box_id == job.id), None
    ):
        raise Invalid(
            f"A box cannot wait for its own member, {name_of(f'@{inner}', job.team_id)}.",
            "condition",
        )
    # Most new members have no dependant yet, and are spared the search.
    may_be_awaited = waited_for.where(Dependency.upstream_id != boxes[-1])
    is_in_a_chain = spec.in_box and (job.is_box or db.session.scalar(sa.select(may_be_awaited)))
    if is_in_a_chain and (ring := deadlocks.find(job, spec, boxes[1:])):
        raise _waits_for_itself(ring, job.team_id)


def _waits_for_itself(ring: Iterable[uuid.UUID], team_id: int) -> Invalid:
    names = " → ".join(name_of(f"@{each}", team_id) for each in ring)
    return Invalid(f"This would wait for itself: {names}.", "condition")


def register(job: Job, spec: JobSpec) -> list[Dependency]:
    """Stores what the live version names, so that it can be searched. Returns the new rows."""
    job.pool, job.is_box = spec.pool if spec.is_executable else None, spec.box is not None
    job.box_id = id_of(spec.in_box) if spec.in_box else None
    wanted: dict[tuple[DependencyKind, str], bool] = {}
    for use, name, follows in _named(spec):
        wanted[use, name] = follows or wanted.get((use, name), False)
    for dependency in db.session.scalars(_DEPENDENCIES, {"job": job.id}).all():
        if (dependency.use, dependency.name) in wanted:
            dependency.follows = wanted.pop((dependency.use, dependency.name))
        else:
            db.session.delete(dependency)
    added = [
        Dependency(
            job_id=job.id,
            use=use,
            name=name,
            follows=follows,
            upstream_id=id_of(name) if use in _JOBS else None,
            seen=0,
        )
        for (use, name), follows in wanted.items()
    ]
    db.session.add_all(added)
    return added


def warnings(job: Job) -> list[str]:
    """Says which things that the live version names have been deleted since it was saved."""
    if job.live is None:
        return []
    spec = job.live.spec
    found = [
        f"Its secret {name} has been deleted, so its runs will fail. Add it under Secrets."
        for name in team_values.missing(Secret, job.team_id, spec.payload.secret_names)
    ]
    others = {name: _JOBS[use] for use, name, _ in _named(spec) if use in _JOBS}
    for reference, role in ((spec.in_box, "Its box is"), (spec.repair_job, "Its repair job is")):
        others |= {reference: role} if reference else {}
    deleted = sa.select(Job).where(Job.id.in_(map(id_of, others)), Job.state == JobState.DELETED)
    for other in db.session.scalars(deleted) if others else ():
        found.append(f"{others[f'@{other.id}']} {other.full_name}, which has been deleted.")
    return found


def dependants(job: Job) -> Sequence[Job]:
    """Returns the jobs whose conditions name this job, or that read its outputs."""
    naming = sa.select(Dependency.job_id).where(Dependency.upstream_id == job.id)
    found = sa.select(Job).where(Job.id.in_(naming))
    found = found.where(Job.state != JobState.DELETED).options(joinedload(Job.team))
    return db.session.scalars(found.order_by(Job.name_key)).all()


def members_of(box_id: uuid.UUID) -> Sequence[Job]:
    found = sa.select(Job).where(Job.box_id == box_id, Job.state != JobState.DELETED)
    return db.session.scalars(found.order_by(Job.name_key)).all()
