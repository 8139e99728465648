"""Decides which of the team's jobs a draft is. This has the rule for JIL."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass

from portal.importers.drafts import Format, JobDraft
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
    # For a crontab, as in `Origin`.
    pool: str | None = None
    is_pasted: bool = False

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
        job, origin = known.get(key, (None, None))
        matches.append(Match(draft, JIL, draft.parsed.name, job, origin))
        for other in team.placeholders_elsewhere.get(key, ()) if key not in known else ():
            plan.approximate(
                draft.place,
                f"The team {other} has a placeholder for this job. Once this is "
                f"resumed, their conditions should name {team.name}/{draft.name}.",
            )
    return matches
