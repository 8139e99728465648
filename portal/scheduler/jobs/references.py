"""How a job names others. People see names; a version stores ids, so a rename breaks nothing."""

import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import joinedload

from portal.accounts.models import Team
from portal.db import db, table
from portal.errors import Invalid
from portal.scheduler.jobs import conditions, team_values
from portal.scheduler.jobs.body import JobBody
from portal.scheduler.jobs.conditions import Term
from portal.scheduler.jobs.models import Dependency, DependencyKind, Job, JobState
from portal.scheduler.jobs.output_references import OutputReference
from portal.scheduler.jobs.spec import JobSpec
from portal.scheduler.jobs.team_values import Global, Secret, TeamValue

NAMED = 10
# The fields that can name another job.
REFERRING = ("condition", "box", "in_box", "repair_job", "inputs", "for_each")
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


def find(name: str, team: Team) -> Job | None:
    team_name, _, own = name.strip().rpartition("/")
    return db.session.scalar(
        _BY_NAME, {"job": own.casefold(), "team": team_name.lower() or team.name}
    )


def rewritten(body: JobBody, change: Callable[[str, str], str]) -> JobBody:
    """Passes each reference to another job, and the field that it is in, through `change`."""

    def condition(text: str | None, field: str) -> str | None:
        def term(old: Term) -> Term:
            return old if old.kind == "v" else replace(old, name=change(old.name, field))

        return text and str(conditions.rewritten(conditions.parse_accepted(text), term))

    def output(text: str, field: str) -> str:
        job, name = OutputReference.parse(text)
        return str(OutputReference(change(job, field), name))

    if not any(getattr(body, field) for field in REFERRING):
        return body
    listed, box = body.for_each, dict(body)["box"]
    ends = {name: condition(text, f"box.{name}") for name, text in box or ()}
    return body.model_copy(
        update={
            "condition": condition(body.condition, "condition"),
            "box": box and box.model_copy(update=ends),
            "in_box": body.in_box and change(body.in_box, "in_box"),
            "repair_job": body.repair_job and change(body.repair_job, "repair_job"),
            "inputs": {name: output(text, "inputs") for name, text in body.inputs.items()},
            "for_each": output(listed, "for_each") if isinstance(listed, str) else listed,
        }
    )


def names_in(body: JobBody) -> list[str]:
    """Returns its references to other jobs, as they are written."""
    names: list[str] = []

    def note(name: str, _field: str) -> str:
        names.append(name)
        return name

    rewritten(body, note)
    return names


def with_names(body: JobBody, team_id: int) -> JobBody:
    return rewritten(body, lambda reference, _: name_of(reference, team_id))


def with_ids(body: JobBody, team: Team, job: Job, before: JobBody | None) -> JobBody:
    """A name that `before` already had still means the same job, even one that is deleted."""
    known = {job.name: f"@{job.id}"}
    if before:
        rewritten(before, lambda had, _: known.setdefault(name_of(had, team.id), had))

    def resolved(name: str, field: str) -> str:
        other = find(name, team)
        if other is None and name not in known:
            raise no_such_job(name, field)
        return f"@{other.id}" if other else known[name]

    return rewritten(body, resolved)


def no_such_job(name: str, field: str) -> Invalid:
    return Invalid(f"There is no job {name!r}. For another team's, write team/name.", field)


class Named(NamedTuple):
    use: DependencyKind
    name: str
    follows: bool = False  # whether a change in it can start the job


def named_by(spec: JobSpec) -> Iterator[Named]:
    for text in spec.conditions:
        for term in conditions.terms(conditions.parse_accepted(text)):
            use = DependencyKind.VARIABLE if term.kind == "v" else DependencyKind.JOB
            yield Named(use, term.name, term.kind != "n" and text == spec.condition)
    for use, names in (
        (DependencyKind.CALENDAR, spec.calendars),
        (DependencyKind.OUTPUT, [each.job for each in spec.output_references.values()]),
        (DependencyKind.RESOURCE, spec.resources),
        (DependencyKind.SECRET, spec.payload.secret_names),
        (DependencyKind.ENVIRONMENT, spec.payload.global_names),
    ):
        for name in names:
            yield Named(use, name)


def rows_of(job_id: uuid.UUID, spec: JobSpec) -> list[dict[str, Any]]:
    """Returns the `Dependency` rows of a live version."""
    wanted: dict[tuple[DependencyKind, str], bool] = {}
    for use, name, follows in named_by(spec):
        wanted[use, name] = follows or wanted.get((use, name), False)
    return [
        {
            "job_id": job_id,
            "use": use,
            "name": name,
            "follows": follows,
            "upstream_id": id_of(name) if use in _JOBS else None,
            "seen": 0,
        }
        for (use, name), follows in wanted.items()
    ]


def copied_columns(live: JobSpec | None) -> dict[str, Any]:
    """Returns the columns of a job that are copied from its live version."""
    return {
        "pool": live.pool if live and live.is_executable else None,
        "is_box": bool(live and live.box),
        "box_id": id_of(live.in_box) if live and live.in_box else None,
    }


def register(specs: Mapping[uuid.UUID, JobSpec]) -> list[dict[str, Any]]:
    """Brings the rows of what these jobs name up to date. Returns the new ones, to be inserted."""
    rows = (row for job_id, spec in specs.items() for row in rows_of(job_id, spec))
    wanted = {(row["job_id"], row["use"], row["name"]): row for row in rows}
    dependencies = table(Dependency)
    gone, turned = [], []
    for old in db.session.execute(
        dependencies.select().where(dependencies.c.job_id.in_(specs))
    ).all():
        key = {"its_job": old.job_id, "its_use": old.use, "its_name": old.name}
        if (row := wanted.pop((old.job_id, old.use, old.name), None)) is None:
            gone.append(key)
        elif row["follows"] != old.follows:
            turned.append(key | {"follows": row["follows"]})
    by_key: dict[str, Any] = {
        name: sa.bindparam(f"its_{name.removesuffix('_id')}") for name in ("job_id", "use", "name")
    }
    if gone:
        db.session.execute(dependencies.delete().filter_by(**by_key), gone)
    if turned:
        db.session.execute(dependencies.update().filter_by(**by_key), turned)
    return list(wanted.values())


def warnings(job: Job) -> list[str]:
    """Says which things that the live version names have been deleted since it was saved."""
    if job.live is None:
        return []
    spec = job.live.spec
    given: dict[type[TeamValue], Collection[str]] = {
        Secret: spec.payload.secret_names,
        Global: spec.payload.global_names,
    }
    found = [
        f"Its {kind.noun} {name} has been deleted, so its runs will fail. "
        f"Add it under {kind.noun.capitalize()}s."
        for kind, names in given.items()
        for name in team_values.missing(kind, job.team_id, names)
    ]
    others = {name: _JOBS[use] for use, name, _ in named_by(spec) if use in _JOBS}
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
