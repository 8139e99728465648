"""Checks a plan's jobs by the form's own rules, against the team as it would be afterwards."""

import uuid
from collections.abc import Iterator, Sequence

from portal.errors import Invalid, Refusal
from portal.importers.planner.catalogue import PlannedCatalogue, PlannedJob, PlannedValues
from portal.importers.planner.plan import Action, JobStep, Plan
from portal.scheduler.actions.lifecycle import holds_jobs
from portal.scheduler.jobs import checks, cycles, job_names, resources


def refusals(
    plan: Plan, values: PlannedValues, steps: Sequence[JobStep]
) -> Iterator[tuple[JobStep, Refusal]]:
    team = plan.team
    deleted = {job.id for job in team.jobs.values() if job.is_deleted}
    deleted -= {step.job_id for step in steps if step.undeletes}
    deleted |= {step.job_id for step in steps if step.action is Action.DELETE}
    planned = {}
    for step in steps:
        if step.version:
            spec, stored = step.version.spec, team.jobs.get(step.job_id)
            is_box = bool(spec.box or (stored and stored.is_box))
            full_name = f"{team.name}/{spec.name}"
            planned[step.job_id] = PlannedJob(step.job_id, team.id, full_name, spec, is_box)
    catalogue = PlannedCatalogue(plan, values, planned, deleted)
    holders = {key: job.id for key, job in team.own_jobs.items() if job.id not in planned}
    holders = {key: job_id for key, job_id in holders.items() if job_id not in deleted}
    in_a_cycle: dict[uuid.UUID, Refusal] = {}
    for step in steps:
        try:
            if step.action is Action.DELETE and (members := catalogue.members(step.job_id)):
                raise holds_jobs([member.name for member in members])
            if job := planned.get(step.job_id):
                if holders.setdefault(job.name.casefold(), job.id) != job.id:
                    raise job_names.taken(team.name, job.name)
                if job.id in in_a_cycle:  # one search serves all of its jobs
                    raise in_a_cycle[job.id]
                _check_deleted(plan, step, deleted)
                _check(plan, catalogue, step, job)
        except Refusal as refusal:
            if isinstance(refusal, cycles.Cycle) and step.job_id not in in_a_cycle:
                in_a_cycle |= dict.fromkeys(refusal.ring, refusal)
            yield step, refusal.with_traceback(None)


def _check_deleted(plan: Plan, step: JobStep, deleted: set[uuid.UUID]) -> None:
    stored = plan.team.jobs.get(step.job_id)
    for job_id, field in step.named_jobs.items():
        is_known = stored and not stored.is_deleted and job_id in stored.upstream
        if job_id in deleted and (field == "in_box" or not is_known):
            raise Invalid(f"{plan.team.jobs[job_id].name} has been deleted in Rota.", field)


def _check(plan: Plan, catalogue: PlannedCatalogue, step: JobStep, job: PlannedJob) -> None:
    assert step.version
    stored = plan.team.jobs.get(job.id)
    # An incomplete job's times have never been checked.
    before = stored.current_spec if stored and not stored.incomplete else None
    checks.check(
        catalogue,
        job,
        job.spec,
        before,
        plan.request.now,
        is_mapped=not step.unmapped,
        has_calendars=step.version.can_go_live,
    )
    if missing := resources.check(catalogue, job, job.spec, before):
        raise Invalid(
            f"The team has no resource {missing[0]}.{resources.suggestion(catalogue, missing[0])} "
            "Define it under `resources`.",
            "resources",
        )
