"""Turns a draft into a step. `job_updates.py` goes on from here for a job that Rota has already."""

from dataclasses import replace

from portal.errors import Invalid
from portal.importers.drafts import Format
from portal.importers.planner import mapping, merging
from portal.importers.planner.catalogue import PlannedValues
from portal.importers.planner.job_updates import JobUpdate
from portal.importers.planner.matching import Match
from portal.importers.planner.names import JobNames
from portal.importers.planner.new_versions import add_job
from portal.importers.planner.plan import JobStep, Plan
from portal.importers.planner.state import Fields, Kind, Origin
from portal.scheduler.jobs.body import JobBody


class JobPlanner:
    def __init__(
        self, plan: Plan, names: JobNames, values: PlannedValues, calendars: dict[str, str]
    ) -> None:
        """`calendars` has the name in Rota of each calendar that has another in the files."""
        self._plan, self._names, self._values, self._calendars = plan, names, values, calendars

    def step(self, match: Match) -> JobStep | None:
        """Returns None, with a refusal in the plan, if the draft has to be left out."""
        plan, draft = self._plan, match.draft
        step = JobStep(name=match.name, place=draft.place, job_id=match.job_id)
        readable = draft.parsed
        if plan.request.is_import:
            pool, step.unmapped = mapping.choose_pool(match, plan.request, plan.team)
            readable = self._as_named_in_rota(match, pool)
        try:
            body, step.named_jobs = self._names.with_ids(readable, match.job)
        except Invalid as refusal:
            place = draft.place_of(next(iter(refusal.fields), ""))
            plan.refuse(place, f"{match.name}: {refusal.message}")
            return None
        given = body.model_dump(mode="json")
        step.origin = _origin(match, given)
        if plan.request.is_import:
            step.body = self._as_imported(match, readable, step)
        if match.job:
            return JobUpdate(plan, self._names, self._values, match, step, body, given).decide()
        step.after = given if body is readable else readable.model_dump(mode="json")
        add_job(plan, self._values, step, body.spec(), given, draft.mode)
        return step

    def _as_named_in_rota(self, match: Match, pool: str) -> JobBody:
        body = match.draft.parsed
        update: Fields = {"name": match.name, "pool": pool}
        for field in ("schedule", "deadline", "window") if self._calendars else ():
            if part := getattr(body, field):
                named = {key: getattr(part, key, None) for key in ("only_on", "except_on")}
                renamed = {key: self._calendars.get(it, it) for key, it in named.items() if it}
                update[field] = part.model_copy(update=renamed)
        return body.model_copy(update=update)

    def _as_imported(self, match: Match, readable: JobBody, step: JobStep) -> Fields:
        """Returns the draft's own fields, with the names that its job and others have in Rota."""
        body = match.draft.body | {"name": match.name, "pool": readable.pool}
        if self._calendars or any(map(self._names.is_another_teams, step.named_jobs)):
            body |= self._names.as_in_rota(readable).model_dump(mode="json", include=set(body))
        return body


def _origin(match: Match, given: Fields) -> Origin:
    draft, key = match.draft, match.job_id.hex
    origin = Origin(Kind.JOB, key, draft.format, match.source, match.name, given, draft.place.file)
    if draft.format is Format.YAML:
        source = merging.source_for(match.origin, match.source)
        return replace(origin, source=source, renamed_from=draft.renamed_from)
    return replace(
        origin,
        pool=match.pool,
        is_pasted=match.is_pasted,
        is_update=draft.is_update,
        owner=draft.owner,
        alerts=draft.alerts,
    )
