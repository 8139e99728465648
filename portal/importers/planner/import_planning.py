"""Plans an import, which leaves out what would be refused and goes on with the rest."""

import uuid
from collections.abc import Iterator, Sequence

from portal.errors import Invalid
from portal.importers.drafts import Format
from portal.importers.planner import (
    checking,
    imported_alerts,
    mapping,
    sandbox_paths,
    stand_ins,
    values,
)
from portal.importers.planner.catalogue import PlannedValues
from portal.importers.planner.crontab_matching import match_crontabs
from portal.importers.planner.job_steps import JobPlanner
from portal.importers.planner.matching import Match, match_jil
from portal.importers.planner.names import JobNames
from portal.importers.planner.plan import JobStep, Plan
from portal.scheduler.jobs.models import DependencyKind, Incomplete
from portal.scheduler.jobs.references import named_by

# Leaving one job out can make another wrong. Real files settle in two or three rounds.
MAX_ROUNDS = 10


def plan_import(plan: Plan) -> None:
    calendars = values.plan_values(plan)
    matches = _match(plan)
    names, known = JobNames(plan, matches, ()), PlannedValues(plan)
    planner = JobPlanner(plan, names, known, calendars)
    steps = [step for match in matches if (step := planner.step(match))]
    steps += stand_ins.completions(plan, known, names, {step.job_id for step in steps})
    _settle(plan, names, known, steps)
    for step in plan.jobs:
        if step.incomplete is Incomplete.CALENDAR:
            spec = step.version.spec if step.version else plan.team.jobs[step.job_id].current_spec
            plan.approximate(
                step.place,
                f"{step.name} is kept, and cannot run yet, as Rota has no calendar "
                f"{' and no '.join(known.missing_calendars(spec))}. Import its file, or add it "
                "under Calendars and import this job again.",
            )
    _hold_back_boxes(plan, matches)
    _note_unset_globals(plan, known)
    sandbox_paths.note(plan)
    plan.earlier = mapping.earlier_mapping(matches, plan.team)
    imported_alerts.plan_rules(plan, matches)


def _hold_back_boxes(plan: Plan, matches: Sequence[Match]) -> None:
    """A box whose member was left out would run, and succeed, without it."""
    planned = {step.job_id for step in plan.jobs if not step.is_stand_in}
    in_rota = {
        match.name: match
        for match in matches
        if match.job_id in planned or (match.origin and not match.origin.stand_in)
    }
    for member, box_name in plan.reading.members.items():
        box = in_rota.get(box_name)
        if box and member not in in_rota:
            plan.held_back.add(box.job_id)
            plan.approximate(
                box.draft.place,
                f"The box {box_name} lacks its member {member}, so it is not resumed with the "
                "rest. Supply that job, and then resume the box.",
            )


def _note_unset_globals(plan: Plan, known: PlannedValues) -> None:
    seen = known.including(plan.value_steps).globals
    for step in plan.jobs:
        for named in named_by(step.version.spec) if step.version else ():
            if named.use is DependencyKind.VARIABLE and named.name not in seen:
                seen.add(named.name)
                plan.approximate(
                    step.place,
                    f"A condition tests the global {named.name}, which no file sets. "
                    "Import it, or set it under Globals.",
                )


def _match(plan: Plan) -> list[Match]:
    drafts = plan.reading.jobs
    matches = match_jil(plan, [draft for draft in drafts if draft.format is Format.JIL])
    taken = {*plan.team.own_jobs, *(match.name.casefold() for match in matches)}
    lines = [draft for draft in drafts if draft.format is Format.CRONTAB]
    return matches + match_crontabs(plan, lines, taken)


def _settle(plan: Plan, names: JobNames, known: PlannedValues, steps: list[JobStep]) -> None:
    """Leaves out the jobs that would be refused, and adds stand-ins for what the rest name."""
    for _ in range(MAX_ROUNDS):
        jobs = stand_ins.for_jobs(plan, known, names, steps)
        made = stand_ins.for_values(plan, known, steps)
        refused = dict(_moved_into_a_stand_in(plan, steps, jobs))
        checked = checking.refusals(plan, known.including(made), [*steps, *jobs])
        refused |= {step.job_id: f"{step.name}: {refusal.message}" for step, refusal in checked}
        if not refused:
            plan.jobs, plan.value_steps = [*steps, *jobs], [*plan.value_steps, *made]
            for each in (*jobs, *made):
                plan.approximate(each.place, each.note)
            return
        for step in steps:
            if step.job_id in refused:
                plan.refuse(step.place, refused[step.job_id])
        steps = [step for step in steps if step.job_id not in refused]
    raise Invalid(
        "Each job that is left out makes another wrong. Fix this first, and import again: "
        f"{plan.refusals[0].message}",
        "text",
    )


def _moved_into_a_stand_in(
    plan: Plan, steps: Sequence[JobStep], stand_ins: Sequence[JobStep]
) -> Iterator[tuple[uuid.UUID, str]]:
    """A job that may be running must not be moved into a box that cannot run."""
    defined = {step.job_id for step in steps}
    boxes = {step.job_id: step.name for step in stand_ins if step.incomplete}
    for box in plan.team.own_jobs.values():
        if box.incomplete is Incomplete.BOX and box.id not in defined:
            boxes[box.id] = box.name
    for step in steps:
        job = plan.team.jobs.get(step.job_id)
        if not job or not job.is_live or job.unmapped or job.incomplete or step.pauses:
            continue
        for box_id, field in step.named_jobs.items() if step.version else ():
            if field == "in_box" and box_id in boxes and box_id != job.box_id:
                why = f"its new box, {boxes[box_id]}, is not in the files or in Rota"
                yield job.id, f"{job.name} is left as it is, as {why}."
