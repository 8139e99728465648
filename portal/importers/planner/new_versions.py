"""Gives a job's step the version that is to be saved."""

from functools import cache

from portal.importers.planner.catalogue import PlannedValues
from portal.importers.planner.plan import Action, JobStep, Plan
from portal.importers.planner.state import Fields
from portal.scheduler.actions.saving import InitialState, NewVersion
from portal.scheduler.jobs.body import JobBody
from portal.scheduler.jobs.models import Incomplete, JobState, Mode
from portal.scheduler.jobs.spec import JobSpec

PAUSE_REASON = "Imported."


@cache
def defaults() -> Fields:
    return JobBody.model_construct(name="").model_dump(mode="json")


def add_version(
    plan: Plan, values: PlannedValues, step: JobStep, spec: JobSpec, stored: Fields
) -> NewVersion:
    """An import keeps a job whose calendar is missing, and does not make that version live."""
    for schedule in filter(None, (spec.schedule, spec.deadline)):
        schedule.use_calendars(values.any_days)
    lacks_a_calendar = plan.request.is_import and bool(values.missing_calendars(spec))
    if lacks_a_calendar:
        step.incomplete = Incomplete.CALENDAR
    step.version = NewVersion(step.job_id, spec, stored, can_go_live=not lacks_a_calendar)
    return step.version


def add_job(
    plan: Plan,
    values: PlannedValues,
    step: JobStep,
    spec: JobSpec,
    stored: Fields,
    mode: str | None = None,
) -> NewVersion:
    """The step must have its `after`, with other jobs by name."""
    default = defaults() | {"name": step.name}
    step.action = Action.CREATE
    step.changes = {name: (None, it) for name, it in step.after.items() if it != default[name]}
    version = add_version(plan, values, step, spec, stored)
    if plan.request.is_import and not spec.is_placeholder:
        version.initial = InitialState(
            state=JobState.PAUSED,
            paused_by=plan.request.email,
            pause_reason=PAUSE_REASON,
            mode=Mode(mode) if mode else None,
            unmapped=step.unmapped,
            incomplete=step.incomplete,
        )
    return version
