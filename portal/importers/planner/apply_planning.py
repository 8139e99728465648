"""Plans an apply, in which any error or obstacle stops the whole."""

import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from portal.importers.drafts import Format
from portal.importers.planner import alerts, checking, merging, stand_ins, values
from portal.importers.planner.catalogue import PlannedValues
from portal.importers.planner.job_steps import JobPlanner
from portal.importers.planner.matching import Match
from portal.importers.planner.names import JobNames, ids_in
from portal.importers.planner.plan import Action, JobStep, Plan
from portal.importers.planner.yaml_matching import match_yaml
from portal.scheduler.jobs.body import in_full
from portal.scheduler.jobs.spec import JobSpec

NAMED = 10


def plan_apply(plan: Plan, source: str) -> None:
    values.plan_values(plan)
    matches = match_yaml(plan, source)
    leftovers = _leftovers(plan, matches)
    pruned = {step.job_id: step for step in leftovers if step.action is Action.DELETE}
    names, known = JobNames(plan, matches, pruned), PlannedValues(plan)
    planner = JobPlanner(plan, names, known, {})
    plan.jobs = [step for match in matches if (step := planner.step(match))] + leftovers
    if plan.refusals:  # from here on, a job that was refused would look like one that is missing
        return
    _check(plan, known, matches)
    if pruned:
        _describe_pruned(plan, names, pruned)
    values.plan_leftovers(plan, lambda: _remaining_specs(plan))
    alerts.plan_rules(plan, names, source)


def _leftovers(plan: Plan, matches: Sequence[Match]) -> list[JobStep]:
    """Returns the steps for the jobs that came from this source, and have left its files."""
    matched, steps = {match.job_id for match in matches}, []
    for job, origin in plan.team.jobs_from(Format.YAML):
        if job.id in matched or origin.pruned or not merging.is_own(origin, plan.request):
            continue
        step = JobStep(name=job.name, job_id=job.id)
        step.unmapped, step.incomplete = job.unmapped, job.incomplete
        if job.is_deleted or plan.request.prune:
            # It is remembered, so that it comes back with its history if its file does.
            step.origin = replace(origin, pruned=True)
            step.action = Action.KEEP if job.is_deleted else Action.DELETE
        else:
            step.note = merging.LEFTOVER
        steps.append(step)
    return steps


def _check(plan: Plan, known: PlannedValues, matches: Sequence[Match]) -> None:
    drafts = {match.job_id: match.draft for match in matches}
    confirmed = [step for step in plan.jobs if step.version and drafts[step.job_id].confirm]
    made = stand_ins.for_values(plan, known, confirmed)
    plan.value_steps += made
    for step in plan.jobs:
        if step.version:
            plan.missing_secrets |= step.version.spec.payload.secret_names - known.secrets
    if plan.missing_secrets:
        plan.obstacles.append(
            f"These secrets are missing: {', '.join(sorted(plan.missing_secrets))}. "
            "Add them under Secrets."
        )
    known = known.including(made, plan.missing_secrets)
    for step, refusal in checking.refusals(plan, known, plan.jobs):
        if draft := drafts.get(step.job_id):
            place = draft.place_of(next(iter(refusal.fields), ""))
            plan.refuse(place, f"{step.name}: {refusal.message}")
        else:
            plan.refuse(step.place, f"{step.name} cannot be deleted: {refusal.message}")


def _describe_pruned(plan: Plan, names: JobNames, pruned: dict[uuid.UUID, JobStep]) -> None:
    """Shows each one's drift and, as the page that deletes a job does, what still depends on it."""
    versions = {step.job_id: step.version for step in plan.jobs if step.version}
    dependants = defaultdict(set)
    for job in plan.team.jobs.values():
        if not job.is_deleted and job.id not in pruned:
            new = versions.get(job.id)
            named = ids_in(new.body) if new else [*job.upstream, *ids_in(job.body)]
            for job_id in pruned.keys() & named:
                dependants[job_id].add(job.full_name)
    for job_id, step in pruned.items():
        job, notes = plan.team.jobs[job_id], []
        if step.origin and step.origin.definition != job.body:
            earlier, stored = in_full(step.origin.definition), in_full(job.body)
            step.drift = names.readable(merging.differences(earlier, stored), earlier, stored)
            step.is_drift = bool(step.drift)
            notes += ["It was edited in Rota."] * step.is_drift
        if others := sorted(dependants[job_id]):
            more = " and more" if others[NAMED:] else ""
            notes.append(f"These jobs still depend on it: {', '.join(others[:NAMED])}{more}.")
        step.note = " ".join(notes)


def _remaining_specs(plan: Plan) -> Iterator[JobSpec]:
    changed = {step.job_id for step in plan.jobs if step.action is not Action.KEEP}
    yield from (step.version.spec for step in plan.jobs if step.version)
    for job in plan.team.own_jobs.values():
        if job.id not in changed:
            yield from (job.spec, job.current_spec)
