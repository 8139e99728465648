"""Plans what an import's jobs name and no file defines, so that a later file can complete them."""

import uuid
from collections.abc import Sequence

from portal.fields import parse
from portal.importers.drafts import Format, Place
from portal.importers.planner import merging, values
from portal.importers.planner.catalogue import PlannedValues
from portal.importers.planner.matching import JIL
from portal.importers.planner.names import JobNames
from portal.importers.planner.new_versions import add_job, add_version, defaults
from portal.importers.planner.plan import Action, JobStep, Plan, Step
from portal.importers.planner.state import Fields, Kind, Origin, StoredJob
from portal.scheduler.jobs.body import JobBody, in_full
from portal.scheduler.jobs.models import Incomplete
from portal.timetable.words import plural


def for_jobs(
    plan: Plan, known: PlannedValues, names: JobNames, steps: Sequence[JobStep]
) -> list[JobStep]:
    """A job that runs elsewhere becomes a placeholder, and a box one that cannot be resumed."""
    defined = {step.job_id for step in steps}
    wanted: dict[uuid.UUID, tuple[Place, bool]] = {}
    for step in (step for step in steps if step.version):
        for job_id, field in step.named_jobs.items():
            as_box, job = field == "in_box", plan.team.jobs.get(job_id)
            is_needed = job is None or (as_box and _is_placeholder(plan, job))
            if is_needed and job_id not in defined and (as_box or job_id not in wanted):
                wanted[job_id] = (wanted.get(job_id, (step.place,))[0], as_box)
    return [
        _job(plan, known, job_id, names.name_of(job_id), *each) for job_id, each in wanted.items()
    ]


def _is_placeholder(plan: Plan, job: StoredJob) -> bool:
    origin = plan.team.origin_of(job)
    return bool(origin and origin.stand_in and job.current_spec.is_placeholder)


def _job(
    plan: Plan, known: PlannedValues, job_id: uuid.UUID, name: str, place: Place, as_box: bool
) -> JobStep:
    payload: Fields = {"box": {}} if as_box else {"placeholder": True}
    body = parse(JobBody, {"name": name} | payload)
    fields, job = body.model_dump(mode="json"), plan.team.jobs.get(job_id)
    earlier = job and plan.team.origin_of(job)
    its_name = earlier.name if earlier else name
    step = JobStep(name=name, place=place, job_id=job_id)
    step.origin = Origin(Kind.JOB, job_id.hex, Format.JIL, JIL, its_name, fields, stand_in=True)
    step.incomplete = Incomplete.BOX if as_box else None
    step.after = fields
    version = add_job(plan, known, step, body.spec(), fields)
    if job:
        step.action, step.pauses, version.detail = Action.UPDATE, True, "placeholder, box"
        step.changes = merging.differences(job.parsed.model_dump(mode="json"), fields)
    step.note = (
        f"The box {name} is not in the files or in Rota. Its members are kept in a stand-in, and "
        "do not run until you import its definition."
        if as_box
        else f"{name} is not in Rota, so it becomes a placeholder, whose status the API sets."
    )
    return step


def for_values(plan: Plan, known: PlannedValues, steps: Sequence[JobStep]) -> list[Step]:
    """Makes each missing resource, and in an import each missing global, that these jobs name."""
    resources: dict[str, tuple[Place, int]] = {}
    found = {}
    defined = {step.name for step in plan.value_steps if step.kind is Kind.RESOURCE}
    growing = {  # stand-ins from earlier imports, which nobody has set since
        name: units
        for name, units in (plan.team.resources.items() if plan.request.is_import else ())
        if (origin := plan.team.origins.get((Kind.RESOURCE, name))) and name not in defined
        if origin.stand_in and origin.definition == {"units": units}
    }
    for step in steps:
        if not step.version:
            continue
        spec = step.version.spec
        for name, units in spec.resources.items():
            if name not in known.resources or units > growing.get(name, units):
                place, most = resources.get(name, (step.place, 1))
                resources[name] = place, max(most, units) if plan.request.is_import else 1
        for name in spec.payload.global_names if plan.request.is_import else ():
            if name not in known.globals and name not in found:
                found[name] = values.stand_in(plan, Kind.GLOBAL, name, step.place, {"value": ""})
                found[name].note = (
                    f"No file sets the global {name}, so it is empty. Jobs that use it fail until "
                    "you import it, or set it under Globals."
                )
    made = [*found.values()]
    for name, (place, units) in resources.items():
        made.append(values.stand_in(plan, Kind.RESOURCE, name, place, {"units": units}))
        made[-1].note = f"No file defines the resource {name}, so it gets {plural(units, 'unit')}."
        if name in growing:
            made[-1].action, made[-1].changes = Action.UPDATE, {"units": (growing[name], units)}
    return made


def completions(
    plan: Plan, known: PlannedValues, names: JobNames, matched: set[uuid.UUID]
) -> list[JobStep]:
    """Returns a step for each job of an earlier import that now has the calendars that it lacked."""
    steps = []
    for job in plan.team.own_jobs.values():
        if job.incomplete is not Incomplete.CALENDAR or job.id in matched:
            continue
        if not known.missing_calendars(job.current_spec):
            step = JobStep(name=job.name, action=Action.UPDATE, job_id=job.id, after=job.body)
            step.unmapped, step.note = job.unmapped, "It now has all that it needs."
            stored = in_full(job.body)
            step.changes = names.readable(
                merging.differences(defaults(), stored), defaults(), stored
            )
            version = add_version(plan, known, step, job.current_spec, job.body)
            # It is not in these files, so whoever imports them has neither written nor approved it.
            version.detail, version.author_id = "completed", job.author_id
            steps.append(step)
    return steps
