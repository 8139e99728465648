"""A team's named resources, and the rules for a job that names them."""

import difflib
from collections.abc import Iterable
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column, relationship

from portal.accounts import audit
from portal.accounts.models import Team, User
from portal.db import Model, db, insert
from portal.errors import Invalid
from portal.scheduler.jobs import usage
from portal.scheduler.jobs.catalogue import Catalogue, KnownJob
from portal.scheduler.jobs.models import DependencyKind, Job
from portal.scheduler.jobs.references import id_of
from portal.scheduler.jobs.spec import JobSpec
from portal.timetable.words import plural


class Resource(Model):
    __tablename__ = "resources"

    team_id: Mapped[int] = mapped_column(sa.ForeignKey("teams.id"), primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    units: Mapped[int]
    set_by: Mapped[str]
    set_at: Mapped[datetime]

    team: Mapped[Team] = relationship()


def create(actor: User, team_id: int, name: str, units: int, now: datetime) -> bool:
    """Returns False if the team has it already."""
    new = insert(Resource).values(
        team_id=team_id, name=name, units=units, set_by=actor.email, set_at=now
    )
    if is_new := bool(db.session.scalar(new.on_conflict_do_nothing().returning(Resource.name))):
        audit.record(actor, "resource.created", name, now, plural(units, "unit"), team_id=team_id)
    return is_new


def create_missing(actor: User, team_id: int, names: Iterable[str], now: datetime) -> None:
    for name in sorted(names):
        create(actor, team_id, name, 1, now)


def check(catalogue: Catalogue, job: KnownJob, spec: JobSpec, before: JobSpec | None) -> list[str]:
    """Refuses a job that could never have its units. Returns the resources that do not exist.

    A need that `before` had too is let through, so a job can be edited while units are lowered.
    """
    if not before or (before.resources, before.in_box) != (spec.resources, spec.in_box):
        _check_boxes(catalogue, job, spec)
    if not spec.resources:
        return []
    sizes = catalogue.resource_sizes(spec.resources)
    for name, units in spec.resources.items():
        if units <= sizes.get(name, 1) or (before and units <= before.resources.get(name, 0)):
            continue
        if name in sizes:
            lack = f"the team has only {sizes[name]:,}. Raise that under Resources first."
        else:
            near = suggestion(catalogue, name)
            lack = f"there is no such resource.{near} A new one is added under Resources."
        raise Invalid(f"This needs {plural(units, 'unit')} of {name}, and {lack}", "resources")
    return [name for name in spec.resources if name not in sizes]


def shortages(job: Job) -> list[str]:
    """Says which of its resources are too small for it, as after a lowering or an undelete."""
    needs = job.live.spec.resources if job.live else {}
    named = sa.select(Resource).where(Resource.team_id == job.team_id, Resource.name.in_(needs))
    return [
        f"It needs {plural(needs[each.name], 'unit')} of {each.name}, and the team has only "
        f"{each.units:,}, so its runs will wait. Raise that under Resources."
        for each in (db.session.scalars(named.order_by(Resource.name)) if needs else ())
        if each.units < needs[each.name]
    ]


def jobs_needing_more(team_id: int, name: str, units: int) -> list[Job]:
    users = usage.jobs_using([DependencyKind.RESOURCE], name, team_id)
    return [job for job in users if job.live and job.live.spec.resources.get(name, 0) > units]


def describe_missing(catalogue: Catalogue, name: str) -> str:
    return (
        f"The team {catalogue.team_name} has no resource {name}, so it would be made with 1 unit."
        f"{suggestion(catalogue, name)}"
    )


def suggestion(catalogue: Catalogue, name: str) -> str:
    near = difflib.get_close_matches(name, catalogue.resource_names(), n=1)
    return f" Did you mean {near[0]}?" if near else ""


def _check_boxes(catalogue: Catalogue, job: KnownJob, spec: JobSpec) -> None:
    """A member draws on the nearest box around it that names the resource, and on nothing else."""
    inside = catalogue.resource_users_within(job.id) if job.is_box else []
    for member in (job, *inside):
        its = spec if member is job else member.spec
        needs = dict(its.resources)
        while needs and its.in_box:
            box = catalogue.job(id_of(its.in_box))
            its = spec if box.id == job.id else box.spec
            for name in sorted(needs.keys() & its.resources.keys()):
                if (units := needs.pop(name)) > its.resources[name]:
                    raise Invalid(
                        f"{member.name} needs {plural(units, 'unit')} of {name}, and draws them "
                        f"from the box {box.name}, which takes only {its.resources[name]:,}.",
                        "resources",
                    )
