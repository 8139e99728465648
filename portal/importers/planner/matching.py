"""Decides which of the team's jobs each draft from JIL or YAML is."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass

from portal.importers.drafts import Format, JobDraft
from portal.importers.planner import merging
from portal.importers.planner.plan import Plan
from portal.importers.planner.state import Origin, StoredJob

JIL = "jil"  # the source of every JIL job, as AutoSys's names do not depend on the file
_MADE_BY = {
    Format.CRONTAB: "from a crontab",
    Format.JIL: "which has another name in AutoSys",
    Format.YAML: "from a YAML file",
}


@dataclass
class Match:
    draft: JobDraft
    source: str
    name: str  # the draft's own, except that a crontab's line may be given another
    job: StoredJob | None = None
    origin: Origin | None = None

    def __post_init__(self) -> None:
        self.job_id = self.job.id if self.job else uuid.uuid4()


def match_jil(plan: Plan, drafts: Sequence[JobDraft]) -> list[Match]:
    """A job is known by its name in the file, whatever it has been renamed to in Rota."""
    team, matches = plan.team, []
    known = {
        origin.name.casefold(): (job, origin)
        for job, origin in team.jobs_from(Format.JIL)
        if not job.is_deleted
    }
    for draft in drafts:
        key = draft.parsed.name.casefold()
        if key not in known and (holder := team.own_jobs.get(key)):
            its = team.origin_of(holder)
            made_by = _MADE_BY[its.format] if its else "which no import made"
            plan.refuse(draft.place, f"The team already has a job {holder.name}, {made_by}.")
            continue
        matches.append(Match(draft, JIL, draft.parsed.name, *known.get(key, ())))
        for other in team.placeholders_elsewhere.get(key, ()) if key not in known else ():
            plan.approximate(
                draft.place,
                f"The team {other} has a placeholder for this job. Once this is "
                f"resumed, their conditions should name {team.name}/{draft.name}.",
            )
    return matches


def match_yaml(plan: Plan, source: str) -> list[Match]:
    team, drafts = plan.team, plan.reading.jobs
    # A job that has a name now comes before a deleted one that had it.
    by_name = {
        key: job
        for job, origin in team.jobs_from(Format.YAML)
        if merging.is_related(origin, source)
        if (key := origin.name.casefold()) not in team.own_jobs or not job.is_deleted
    }
    for key, job in team.own_jobs.items():
        by_name.setdefault(key, job)

    chosen: dict[int, StoredJob] = {}
    claimed: dict[uuid.UUID, JobDraft] = {}

    def claim(draft: JobDraft, job: StoredJob) -> None:
        chosen[id(draft)], claimed[job.id] = job, draft

    for draft in drafts:
        old = by_name.get((draft.renamed_from or "").strip().casefold())
        same_name = by_name.get(draft.parsed.name.casefold())
        its = same_name and team.origin_of(same_name)
        is_done = its and its.details.get("renamed_from") == draft.renamed_from
        if old and not old.is_deleted and not is_done:
            if first := claimed.get(old.id):
                place = draft.place_of("renamed_from")
                plan.refuse(place, f"{draft.name}: {first.name} is renamed from {old.name} too.")
            else:
                claim(draft, old)

    def is_its_name_in_the_file(draft: JobDraft) -> bool:
        job = by_name.get(draft.parsed.name.casefold())
        origin = job and team.origin_of(job)
        return bool(origin and origin.name.casefold() == draft.parsed.name.casefold())

    for draft in sorted(drafts, key=is_its_name_in_the_file, reverse=True):
        found = by_name.get(draft.parsed.name.casefold())
        if found and id(draft) not in chosen and found.id not in claimed:
            claim(draft, found)
    jobs = [chosen.get(id(draft)) for draft in drafts]
    return [
        Match(draft, source, draft.parsed.name, job, team.origin_of(job) if job else None)
        for draft, job in zip(drafts, jobs, strict=True)
    ]
