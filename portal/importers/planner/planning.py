"""Makes the plan for some files. The same files and the same team always give the same plan."""

import uuid
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace

from portal.errors import Invalid
from portal.importers.drafts import Format, JobDraft, Reading
from portal.importers.planner import alerts, checking, merging, stand_ins, values
from portal.importers.planner.catalogue import PlannedValues
from portal.importers.planner.crontab_matching import match_crontabs
from portal.importers.planner.job_steps import JobPlanner
from portal.importers.planner.matching import Match, match_jil, match_yaml
from portal.importers.planner.names import Names
from portal.importers.planner.plan import Action, JobStep, Plan, Step
from portal.importers.planner.state import Kind, Request, TeamState
from portal.scheduler.jobs import approvals
from portal.scheduler.jobs.spec import JobSpec
from portal.timetable.words import plural

# Leaving one job out of an import can make another wrong. Real files settle in two or three rounds.
MAX_ROUNDS = 10


def make(reading: Reading, team: TeamState, request: Request) -> Plan:
    plan = Plan(request, reading, team, findings=list(reading.findings))
    calendars = values.plan_values(plan)
    matches = _match(plan)
    leftovers = _leftovers(plan, matches)
    names = Names(plan, matches, {it.job_id for it in leftovers if it.action is Action.DELETE})
    known = PlannedValues(plan)
    planner = JobPlanner(plan, names, known, calendars)
    steps = [step for match in matches if (step := planner.step(match))]
    drafts = {match.job_id: match.draft for match in matches}
    if request.is_import:
        steps += stand_ins.completions(plan, planner, {step.job_id for step in steps})
        _settle_import(plan, planner, names, known, steps, drafts)
        _note_earlier_mapping(plan, matches)
        alerts.plan_imported(plan, matches)
    elif not plan.refusals:  # or else a job that was refused would look like one that is missing
        _settle_apply(plan, known, [*steps, *leftovers], drafts)
        values.plan_leftovers(plan, lambda: _remaining_specs(plan))
        alerts.plan_rules(plan, names)
    _require_approval(plan)
    plan.findings.sort(key=lambda finding: finding.place)
    return plan


def _match(plan: Plan) -> list[Match]:
    if plan.request.source is not None:
        return match_yaml(plan, plan.request.source)
    drafts = plan.reading.jobs
    matches = match_jil(plan, [draft for draft in drafts if draft.format is Format.JIL])
    taken = {*plan.team.own_jobs, *(match.name.casefold() for match in matches)}
    lines = [draft for draft in drafts if draft.format is Format.CRONTAB]
    return matches + match_crontabs(plan, lines, taken)


def _leftovers(plan: Plan, matches: Sequence[Match]) -> list[JobStep]:
    """Returns the steps for the jobs that came from this source, and have left its files."""
    matched, steps = {match.job_id for match in matches}, []
    for job, origin in plan.team.jobs_from(Format.YAML):
        if job.id in matched or origin.pruned or not merging.is_own(origin, plan.request):
            continue
        step = JobStep(
            name=job.name, job_id=job.id, unmapped=job.unmapped, incomplete=job.incomplete
        )
        if job.is_deleted or plan.request.prune:
            # It is remembered, so that it comes back with its history if its file does.
            step.origin = replace(origin, pruned=True)
            step.action = Action.KEEP if job.is_deleted else Action.DELETE
        else:
            step.note = merging.describe_leftover()
        steps.append(step)
    return steps


def _with(known: PlannedValues, made: Sequence[Step]) -> PlannedValues:
    more = copy(known)
    more.globals = known.globals | {step.name for step in made if step.kind is Kind.GLOBAL}
    sizes = {step.name: step.after["units"] for step in made if step.kind is Kind.RESOURCE}
    more.resources = known.resources | sizes
    return more


def _settle_import(
    plan: Plan,
    planner: JobPlanner,
    names: Names,
    known: PlannedValues,
    steps: list[JobStep],
    drafts: dict[uuid.UUID, JobDraft],
) -> None:
    """Leaves out the jobs that would be refused, and adds stand-ins for what the rest name."""
    for _ in range(MAX_ROUNDS):
        extra = stand_ins.for_jobs(plan, planner, names, steps)
        made = stand_ins.for_values(plan, known, steps, set(drafts))
        refused = dict(_without_their_box(plan, steps, extra))
        checked = checking.refusals(plan, _with(known, made), [*steps, *extra])
        refused |= {step.job_id: f"{step.name}: {refusal.message}" for step, refusal in checked}
        if not refused:
            break
        for step in steps:
            if step.job_id in refused:
                plan.refuse(step.place, refused[step.job_id])
        steps = [step for step in steps if step.job_id not in refused]
    else:
        raise Invalid(
            f"Too many of these jobs are refused in turn. {min(refused.values())}", "text"
        )
    plan.jobs, plan.others = [*steps, *extra], [*plan.others, *made]
    for each in (*extra, *made):
        plan.approximate(each.place, each.note)
    for step in steps:
        if step.incomplete and step.incomplete != stand_ins.MISSING_BOX:
            plan.approximate(
                step.place, f"{step.name} is kept, and cannot run yet. {step.incomplete}"
            )


def _without_their_box(
    plan: Plan, steps: Sequence[JobStep], extra: Sequence[JobStep]
) -> Iterator[tuple[uuid.UUID, str]]:
    """A job that may be running must not be moved into a box that cannot."""
    boxes = {step.job_id: step.name for step in extra if step.incomplete}
    defined = {step.job_id for step in steps}
    for box in plan.team.own_jobs.values():
        if box.incomplete == stand_ins.MISSING_BOX and box.id not in defined:
            boxes[box.id] = box.name
    for step in steps:
        job = plan.team.jobs.get(step.job_id)
        if (
            job
            and step.version
            and job.is_live
            and not (job.unmapped or job.incomplete or step.pauses)
        ):
            for box_id, field in step.names.items():
                if field == "in_box" and box_id in boxes and box_id != job.box_id:
                    why = f"its new box, {boxes[box_id]}, is not in the files or in Rota"
                    yield job.id, f"{job.name} is left as it is, as {why}."


def _settle_apply(
    plan: Plan, known: PlannedValues, steps: list[JobStep], drafts: dict[uuid.UUID, JobDraft]
) -> None:
    confirmed = {job_id for job_id, draft in drafts.items() if draft.confirm}
    made = stand_ins.for_values(plan, known, steps, confirmed)
    plan.jobs, plan.others = steps, [*plan.others, *made]
    for step in steps:
        if step.version:
            plan.missing_secrets |= step.version.spec.payload.secret_names - known.secrets
    if plan.missing_secrets:
        plan.obstacles.append(
            f"These secrets are missing: {', '.join(sorted(plan.missing_secrets))}. "
            "Add them under Secrets."
        )
    known = _with(known, made)
    known.secrets = known.secrets | plan.missing_secrets
    for step, refusal in checking.refusals(plan, known, steps):
        draft = drafts.get(step.job_id)
        place = draft.place_of(next(iter(refusal.fields), "")) if draft else step.place
        cannot = "" if draft else " cannot be deleted"
        plan.refuse(place, f"{step.name}{cannot}: {refusal.message}")
    _note_dependants(plan)


def _note_dependants(plan: Plan) -> None:
    """As the page that deletes a job does, this names the jobs that would go on waiting for it."""
    deleted = {step.job_id: step for step in plan.jobs if step.action is Action.DELETE}
    changed = {step.job_id for step in plan.jobs if step.action is not Action.KEEP}
    dependants: dict[uuid.UUID, list[str]] = {}
    for job in plan.team.jobs.values() if deleted else ():
        if not job.is_deleted and job.id not in changed:
            for job_id in deleted.keys() & job.names:
                dependants.setdefault(job_id, []).append(job.full_name)
    for job_id, names in dependants.items():
        more = " and more" if names[10:] else ""
        deleted[
            job_id
        ].note = f"These jobs still depend on it: {', '.join(sorted(names)[:10])}{more}."


def _remaining_specs(plan: Plan) -> Iterator[JobSpec]:
    changed = {step.job_id for step in plan.jobs if step.action is not Action.KEEP}
    yield from (step.version.spec for step in plan.jobs if step.version)
    for job in plan.team.own_jobs.values():
        if job.id not in changed:
            yield from (job.spec, job.current_spec)


def _note_earlier_mapping(plan: Plan, matches: Sequence[Match]) -> None:
    earlier = plan.earlier
    for match in matches:
        draft, job, origin = match.draft, match.job, match.origin
        if not job or not origin or origin.stand_in:
            continue
        schedule = draft.parsed.schedule
        if schedule and schedule.timezone == "UTC" and origin.said.get("schedule"):
            earlier.timezone = earlier.timezone or origin.said["schedule"].get("timezone")
        if draft.needs_a_machine and not job.unmapped and plan.team.has_grant(origin.said["pool"]):
            earlier.machines.setdefault(draft.machine, origin.said["pool"])
            if draft.owner and origin.details.get("owner", draft.owner) == draft.owner:
                earlier.owners.add(draft.owner)


def _require_approval(plan: Plan) -> None:
    """An import's jobs each wait, to be approved together. An apply waits as a whole."""
    request, team = plan.request, plan.team
    risky, needs_one = [], any(step.action is Action.DELETE for step in plan.jobs)
    for step in plan.jobs:
        if step.version and step.version.can_go_live:
            needs_one, risks = True, approvals.concerns(step.version.spec, request.now)
            risky += [(step.name, risks)] if risks else []
            if request.is_import:
                step.version.required = approvals.requirement(
                    request.is_admin, team.second_approval, risks
                )
            elif risks:
                step.note = " ".join([step.note, *risks]).strip()
    for risks in values.risks_of_globals(plan):
        needs_one = True
        risky += [("A job that is given a new global", risks)] if risks else []
    if needs_one:
        reasons = [f"{name}: {' '.join(risks)}" for name, risks in risky[:3]]
        reasons += (
            [f"There are risks in {plural(len(risky) - 3, 'other job')}."] if risky[3:] else []
        )
        plan.required = approvals.requirement(request.is_admin, team.second_approval, reasons)
