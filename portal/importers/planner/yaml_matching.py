"""Decides which of the team's jobs each job in YAML is, through renames on either side."""

import uuid

from portal.importers.drafts import Format, JobDraft
from portal.importers.planner import merging
from portal.importers.planner.matching import Match
from portal.importers.planner.plan import Plan
from portal.importers.planner.state import StoredJob
from portal.scheduler.jobs.references import REFERRING


def match_yaml(plan: Plan, source: str) -> list[Match]:
    team = plan.team
    drafts = {draft.parsed.name.casefold(): draft for draft in plan.reading.jobs}
    by_name = _by_name_in_the_files(plan, drafts)
    renamed = _renamed(plan, drafts, by_name)
    taken = {job.id for job in renamed.values()}
    matches = []
    for key, draft in drafts.items():
        job = by_name.get(key)
        job = renamed.get(key) or (job if job and job.id not in taken else None)
        matches.append(
            Match(draft, source, draft.parsed.name, job, team.origin_of(job) if job else None)
        )
    return matches


def _by_name_in_the_files(plan: Plan, drafts: dict[str, JobDraft]) -> dict[str, StoredJob]:
    """Gives each job one name, with its case folded: its own, or its name before a rename in Rota."""
    team, found = plan.team, {}
    for job, origin in team.jobs_from(Format.YAML):
        earlier = origin.name.casefold()
        if not merging.is_related(origin, plan.request):
            continue
        if job.is_deleted:
            if earlier not in team.own_jobs:
                found[earlier] = job
        elif not _has_its_new_name(plan, job, drafts, earlier):
            found[earlier] = job
    named = {job.id for job in found.values()}
    return {key: job for key, job in team.own_jobs.items() if job.id not in named} | found


def _has_its_new_name(
    plan: Plan, job: StoredJob, drafts: dict[str, JobDraft], earlier: str
) -> bool:
    """Whether the files have followed a rename in Rota, as they do after a fresh export."""
    new, old = drafts.get(job.name.casefold()), drafts.get(earlier)
    if new is None or old is None or new is old:
        return new is not None and old is None
    # The files have both names. The closer draft wins. In a tie, the rename counts as followed
    # only if another job now has the old name.
    from_new, from_old = _distance(new, job), _distance(old, job)
    return from_new < from_old or (from_new == from_old and earlier in plan.team.own_jobs)


def _distance(draft: JobDraft, job: StoredJob) -> int:
    """Counts the fields that differ. Of a reference to another job, only its presence counts."""
    given, stored = draft.parsed.model_dump(), job.parsed.model_dump()
    return sum(
        bool(value) != bool(stored[name]) if name in REFERRING else value != stored[name]
        for name, value in given.items()
        if name != "name"
    )


def _renamed(
    plan: Plan, drafts: dict[str, JobDraft], by_name: dict[str, StoredJob]
) -> dict[str, StoredJob]:
    """Returns the job of each draft whose `renamed_from` is still to be carried out."""
    olds = {
        key: it.renamed_from.strip().casefold() for key, it in drafts.items() if it.renamed_from
    }
    given_up = set(olds.values())
    found: dict[str, StoredJob] = {}
    taken_by: dict[uuid.UUID, JobDraft] = {}
    for key, old_key in olds.items():
        draft, old, holder = drafts[key], by_name.get(old_key), by_name.get(key)
        if old is None or ((its := plan.team.origin_of(old)) and its.pruned):
            continue
        if holder and not holder.is_deleted:
            origin = plan.team.origin_of(holder)
            is_recorded = origin and origin.renamed_from == draft.renamed_from
            # If the files define both jobs and both exist, the old name has passed to a new job.
            if is_recorded or old.is_deleted or (old_key in drafts and key not in given_up):
                continue
        if (first := taken_by.setdefault(old.id, draft)) is draft:
            found[key] = old
        else:
            message = f"{draft.name}: {first.name} is renamed from {old.name} too."
            plan.refuse(draft.place_of("renamed_from"), message)
    return found
