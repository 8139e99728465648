"""Finds the values of a run's parameters: those that it was given, its box's, and the defaults.

A run that someone asks for has them from its creation. Any other gets them as it starts, so that it
follows an edit of its job until then. From its start they never change.
"""

from collections.abc import Mapping
from functools import cache

from portal.db import db
from portal.errors import Invalid
from portal.executor import input_names
from portal.scheduler.jobs import parameters
from portal.scheduler.jobs.models import Job, Version, boxes_around
from portal.scheduler.jobs.parameters import Parameter, Values
from portal.scheduler.jobs.references import id_of
from portal.scheduler.jobs.spec import JobSpec
from portal.scheduler.runs import members
from portal.scheduler.runs.models import RunRow


def _given_by(box_reference: str | None) -> dict[str, Parameter]:
    if box_reference is None:
        return {}
    box = db.session.get_one(Job, id_of(box_reference))
    outermost_first = reversed([box, *boxes_around(box)])
    return {name: it for each in outermost_first for name, it in each.spec.declared.items()}


def declared_for(job: Job) -> dict[str, Parameter]:
    """Returns the parameters of the job's boxes, and then its own."""
    return {} if job.spec.is_placeholder else _given_by(job.spec.in_box) | job.spec.declared


def of_parent(parent_id: int | None, job: Job) -> Values:
    """Returns what a parent run passes to this job. A box that has not opened has no values yet."""
    declared = declared_for(job)
    around = members.outwards(parent_id) if declared else ()
    values = next((run.parameters for run in around if run.parameters), {})
    return {name: value for name, value in values.items() if name in declared}


def checked(job: Job, given: Mapping[str, object]) -> Values | None:
    """Returns the values to store with a run that is asked for, or raises Invalid."""
    return parameters.check(declared_for(job), given) or None


def to_repeat(past: RunRow, job: Job) -> Values:
    """Returns the values of a run, for its job as it is now."""
    if past.parameters is None:  # it never started
        return of_parent(past.box_run_id, job)
    had = db.session.get_one(Version, (past.job_id, past.version)).spec.declared
    return _carried_over(past.parameters, had, declared_for(job))


def _carried_over(
    values: Values, before: Mapping[str, Parameter], after: Mapping[str, Parameter]
) -> Values:
    """Drops the values of parameters that have gone, unless somebody chose them for this job.

    Those stay, and so are refused, or the run of a job whose parameter was renamed would quietly
    get the new one's default.
    """

    def was_chosen(name: str) -> bool:
        its = before.get(name)
        return its is not None and (its.must_be_given or values[name] != its.checked(None))

    return {name: it for name, it in values.items() if name in after or was_chosen(name)}


class Resolver:
    """Gives the runs of one batch their values. It reads each box only once."""

    def __init__(self) -> None:
        self._given_by = cache(_given_by)

    def resolve(self, run: RunRow, spec: JobSpec, inherited: Values | None) -> Values:
        """Raises Invalid if the values do not suit the job, which may have been edited since."""
        if run.attempts:
            return run.parameters or {}
        own, inherited = run.parameters or {}, inherited or {}
        # The box's run has checked its own values, against the box as it was when it opened.
        of_boxes = self._given_by(spec.in_box)
        declared = {name: it for name, it in of_boxes.items() if name not in inherited}
        declared |= spec.declared
        given: Values = {
            name: it for name, it in inherited.items() if name in declared and it is not None
        }
        given |= {name: it for name, it in own.items() if name in declared or name not in inherited}
        values = inherited | own | parameters.check(declared, given)
        for name in values:
            if why := input_names.why_refused(name, spec.own_names):
                raise Invalid(f"{why} It is given a parameter of that name.")
        return values
