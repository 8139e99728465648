"""Finds the values of a run's parameters: those that it was given, its box's, and the defaults.

A run that someone asks for has them from its creation. Any other gets them as it starts, so that it
follows an edit of its job until then. From its start they never change.
"""

from collections.abc import Mapping
from functools import cache

import sqlalchemy as sa

from portal.db import db
from portal.errors import Invalid
from portal.executor import input_names
from portal.scheduler.jobs import parameters
from portal.scheduler.jobs.models import Job, Version, boxes_around
from portal.scheduler.jobs.parameters import Parameter, Values
from portal.scheduler.jobs.references import id_of
from portal.scheduler.jobs.spec import JobSpec
from portal.scheduler.runs import members
from portal.scheduler.runs.models import RunRow, spec_of


def _of_boxes(box_reference: str | None) -> list[dict[str, Parameter]]:
    """Returns the parameters of this box and of each box around it, from the inside outwards."""
    box = db.session.get_one(Job, id_of(box_reference)) if box_reference else None
    return [each.spec.declared for each in (box, *boxes_around(box))] if box else []


def declared_for(job: Job) -> dict[str, Parameter]:
    """Returns the parameters of the job's boxes, and then its own."""
    if job.spec.is_placeholder:
        return {}
    return parameters.inherited([job.spec.declared, *_of_boxes(job.spec.in_box)])


def of_parent(parent_id: int | None, job: Job) -> Values:
    """Returns what a parent run passes to this job. A box that has not opened has no values yet."""
    declared = declared_for(job)
    around = members.outwards(parent_id) if declared else ()
    values = next((run.parameters for run in around if run.parameters), {})
    return {name: value for name, value in values.items() if name in declared}


def checked(job: Job, given: Mapping[str, object], earlier: Values | None = None) -> Values | None:
    """Returns the values to store with a run that is asked for, or raises Invalid.

    `earlier` are those of the run that it repeats or joins.
    """
    values = parameters.check(declared_for(job), {**(earlier or {}), **given})
    # A box's rules hold for a new value even if its member declares the parameter again.
    for of_box in _of_boxes(job.spec.in_box) if given else ():
        new = {name: given[name] for name in of_box if given.get(name) not in (None, "")}
        new = {name: it for name, it in new.items() if values[name] != (earlier or {}).get(name)}
        parameters.check({name: of_box[name] for name in new}, new)
    return values or None


def to_repeat(past: RunRow, job: Job) -> Values:
    """Returns the values of a run, for its job as it is now.

    The value of a parameter that has gone is dropped, unless somebody chose it. That one stays, and
    so is refused, or a job whose parameter was renamed would quietly get the new one's default.
    """
    if past.parameters is None:  # it never started
        return of_parent(past.box_run_id, job)
    declared = declared_for(job)
    kept = declared.keys() | _chosen_but_gone(past.id, past.parameters, declared)
    return _keeping_empty({k: it for k, it in past.parameters.items() if k in kept}, declared)


def _chosen_but_gone(
    run_id: int | None, values: Values, declared: Mapping[str, Parameter]
) -> list[str]:
    """Returns the parameters that have gone, and for which that run had a chosen value."""
    if not (gone := [name for name in values if name not in declared and values[name] is not None]):
        return []
    had = parameters.inherited([spec.declared for spec in _specs_as_they_were(run_id)])
    usual = {name: it.checked(None) for name, it in had.items() if not it.must_be_given}
    return [name for name in gone if values[name] != usual.get(name)]


def _specs_as_they_were(run_id: int | None) -> list[JobSpec]:
    """Returns the specs of the run and of each box around it, even if it ran without its box."""
    around = list(members.outwards(run_id))
    specs = [spec_of(run) for run in around]
    seen = set()  # versions of different ages may form a cycle
    while specs and (box := specs[-1].in_box) and box not in seen:
        seen.add(box)
        then = sa.select(Version).filter_by(job_id=id_of(box)).order_by(Version.number.desc())
        if version := db.session.scalar(
            then.where(Version.created_at <= around[-1].due_at).limit(1)
        ):
            specs.append(version.spec)
    return specs


def _keeping_empty(values: Values, declared: Mapping[str, Parameter]) -> Values:
    """A value that was left empty must not become a default that has been added since."""
    with_default = (name for name, it in declared.items() if it.default is not None)
    return values | {name: "" for name in with_default if values.get(name, "") is None}


class Resolver:
    """Gives the runs of one batch their values. It reads each box only once."""

    def __init__(self) -> None:
        self._given_by = cache(lambda box: parameters.inherited(_of_boxes(box)))

    def resolve(self, run: RunRow, spec: JobSpec, of_parent: Values | None) -> Values:
        """Raises Invalid if the values do not suit the job, which may have been edited since."""
        if run.attempts:
            return run.parameters or {}
        inherited, declared = of_parent or {}, self._given_by(spec.in_box) | spec.declared
        own = _keeping_empty(run.parameters or {}, declared)
        # The parent run has checked its own values, against its job as it was when it started.
        trusted = inherited.keys() - spec.declared.keys()
        trusted -= set(_chosen_but_gone(run.box_run_id, inherited, declared))
        given = {name: it for name, it in inherited.items() if it is not None} | own
        checked = parameters.check(
            {name: it for name, it in declared.items() if name not in trusted},
            {name: it for name, it in given.items() if name not in trusted},
        )
        values = inherited | own | checked
        for name in values:
            if why := input_names.why_refused(name, spec.own_names):
                raise Invalid(f"{why} It is given a parameter of that name.")
        return values
