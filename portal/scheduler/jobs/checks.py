"""The rules for saving a job that depend on its team, on other jobs or on the time.

They include those that a stored version need not meet in order to be read and run. Every spec here
refers to other jobs by id.
"""

from datetime import datetime
from difflib import get_close_matches
from math import inf

from portal.errors import Forbidden, Invalid
from portal.scheduler.jobs import conditions, cycles, parameter_checks, team_values
from portal.scheduler.jobs.catalogue import Catalogue, KnownJob
from portal.scheduler.jobs.references import id_of
from portal.scheduler.jobs.spec import ITEMS, UNREADABLE, JobSpec, UnreadablePayload
from portal.scheduler.jobs.team_values import Global, Secret
from portal.timetable.words import listed


def check(
    catalogue: Catalogue,
    job: KnownJob,
    spec: JobSpec,
    before: JobSpec | None,
    now: datetime,
    *,
    is_mapped: bool = True,
    has_calendars: bool = True,
) -> None:
    """An import may keep a job that has no pool yet, or whose calendar is still to come."""
    if isinstance(spec.payload, UnreadablePayload):
        raise Invalid(UNREADABLE)
    if spec.payload.needs_grant and is_mapped and not catalogue.has_grant(spec.pool):
        raise Forbidden(
            f"The team {catalogue.team_name} may not run commands in the pool {spec.pool}. "
            "An admin can grant that under Teams.",
            "command",
        )
    _check_machine(catalogue, spec, before)
    parameter_checks.check(catalogue, job, spec, before)
    for name, field in spec.calendars.items() if has_calendars else ():
        catalogue.require_calendar(name, field)
    _check_exit_codes(catalogue, job, spec)
    _check_outputs(catalogue, job, spec)
    payload = spec.payload
    if missing := catalogue.missing(Secret, payload.secret_names):
        raise team_values.not_found(Secret, missing[0], payload.secrets_field)
    if missing := catalogue.missing(Global, payload.global_names):
        raise team_values.not_found(Global, missing[0], "globals")
    _check_box_and_repair_job(catalogue, job, spec)
    cycles.check(catalogue, job, spec, before)
    if has_calendars:
        _check_times(spec, before, now)


def _check_machine(catalogue: Catalogue, spec: JobSpec, before: JobSpec | None) -> None:
    """A job can still be edited while its machine is revoked, as it is during a rebuild."""
    if not spec.machine or (before and (before.machine, before.pool) == (spec.machine, spec.pool)):
        return
    pools = catalogue.pools_by_machine()
    if spec.machine not in pools:
        known = sorted(name for name, pool in pools.items() if pool == spec.pool)
        nearest = sorted(get_close_matches(spec.machine, known, n=10, cutoff=0))
        has = f"has {listed(nearest)}" + ", among others" * (len(known) > 10)
        raise Invalid(
            f"There is no machine {spec.machine}. The pool {spec.pool} {has if known else 'has none'}.",
            "machine",
        )
    if (pool := pools[spec.machine]) != spec.pool:
        raise Invalid(
            f"The machine {spec.machine} is in the pool {pool}, so give the job that pool.",
            "machine",
        )


def _check_exit_codes(catalogue: Catalogue, job: KnownJob, spec: JobSpec) -> None:
    for text in spec.conditions:
        for term in conditions.terms(conditions.parse_accepted(text)):
            if term.kind == "e" and catalogue.job(id_of(term.name)).team_id != job.team_id:
                raise Invalid(
                    "Another team's exit codes are private. Use s(), f() or d().", "condition"
                )


def _check_outputs(catalogue: Catalogue, job: KnownJob, spec: JobSpec) -> None:
    for variable, reference in spec.output_references.items():
        other = catalogue.job(id_of(reference.job))
        field = "for_each" if variable == ITEMS else "inputs"
        if other.team_id != job.team_id or other.id == job.id:
            raise Invalid("An output must come from another job of the same team.", field)
        known = other.current_spec.payload.output_names
        if known is not None and reference.output not in known:
            gives = f"only {', '.join(sorted(known))}" if known else "none"
            raise Invalid(
                f"{other.name} has no output {reference.output}. It gives {gives}.", field
            )


def _check_box_and_repair_job(catalogue: Catalogue, job: KnownJob, spec: JobSpec) -> None:
    for field in ("in_box", "repair_job"):
        if reference := getattr(spec, field):
            other = catalogue.job(id_of(reference))
            if other.team_id != job.team_id or other.id == job.id:
                raise Invalid("This must be another job of the same team.", field)
            if field == "in_box" and not other.current_spec.box:
                raise Invalid(f"{other.name} is not a box.", field)
    if job.is_box and not spec.box and catalogue.members(job.id):
        raise Invalid("This box still holds jobs. Move them out first.")


def _check_times(spec: JobSpec, before: JobSpec | None, now: datetime) -> None:
    if schedule := spec.schedule:
        if schedule.jitter and schedule.jitter >= (schedule.shortest_gap(now) or inf):
            message = "The jitter must be shorter than the gap between slots."
            raise Invalid(message, "schedule.jitter")
        unchanged = before and schedule.is_like(before.schedule)
        if not unchanged and not schedule.upcoming(now, now, 1):
            raise Invalid("This schedule has no time left in the future.", "schedule")
    if deadline := spec.deadline:
        unchanged = before and deadline.is_like(before.deadline)
        if not unchanged and not deadline.upcoming(now, now, 1):
            raise Invalid("This deadline has no time left in the future.", "deadline")
