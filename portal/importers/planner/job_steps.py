"""Decides what becomes of one job, by merging its draft with what Rota has."""

from dataclasses import replace
from functools import cache

from pydantic import ValidationError

from portal.errors import Invalid
from portal.importers.drafts import Format
from portal.importers.planner import mapping, merging
from portal.importers.planner.catalogue import PlannedValues
from portal.importers.planner.matching import Match
from portal.importers.planner.names import Names
from portal.importers.planner.plan import Action, Differences, JobStep, Plan
from portal.importers.planner.state import Fields, Kind, Origin, StoredJob
from portal.scheduler.actions.saving import InitialState, NewVersion
from portal.scheduler.jobs.body import JobBody
from portal.scheduler.jobs.models import JobState, Mode
from portal.scheduler.jobs.spec import JobSpec

PAUSE_REASON = "Imported."


@cache
def _defaults() -> Fields:
    return JobBody.model_construct(name="").model_dump(mode="json")


def own_fields(body: Fields) -> Fields:
    """Leaves out the fields that have their default values."""
    defaults = _defaults()
    return {name: value for name, value in body.items() if value != defaults[name]}


class JobPlanner:
    def __init__(
        self, plan: Plan, names: Names, values: PlannedValues, calendars: dict[str, str]
    ) -> None:
        """`calendars` has the name in Rota of each calendar that has another in the files."""
        self._plan, self._request = plan, plan.request
        self._names, self._values, self._calendars = names, values, calendars

    def step(self, match: Match) -> JobStep | None:
        """Returns None, with a refusal in the plan, if the draft has to be left out."""
        draft, job = match.draft, match.job
        step = JobStep(name=match.name, place=draft.place, job_id=match.job_id)
        placed = self._place(match)
        readable = self._as_named_in_rota(match, placed)
        try:
            body, step.names = self._names.with_ids(readable, job)
        except Invalid as refusal:
            place = draft.place_of(next(iter(refusal.fields), ""))
            self._plan.refuse(place, f"{match.name}: {refusal.message}")
            return None
        given = body.model_dump(mode="json")
        step.origin, step.unmapped = self._origin(match, given), placed and placed.unmapped
        if placed:
            step.body = self._as_imported(match, readable, step)
        if job is None:
            named = given if body is readable else readable.model_dump(mode="json")
            self.create(step, body, given, named, draft.mode)
            return step
        return step if self._update(step, match, job, body, given) else None

    def create(
        self, step: JobStep, body: JobBody, stored: Fields, named: Fields, mode: str | None = None
    ) -> None:
        step.action, step.after = Action.CREATE, named
        step.changes = {
            name: (None, value) for name, value in own_fields(named).items() if name != "name"
        }
        step.version = self.version(step, body.spec(), stored)
        if self._request.is_import and not step.version.spec.is_placeholder:
            step.version.initial = InitialState(
                state=JobState.PAUSED,
                paused_by=self._request.email,
                pause_reason=PAUSE_REASON,
                mode=Mode(mode) if mode else None,
                unmapped=step.unmapped,
                incomplete=step.incomplete,
            )

    def version(self, step: JobStep, spec: JobSpec, stored: Fields) -> NewVersion:
        for schedule in filter(None, (spec.schedule, spec.deadline)):
            schedule.use_calendars(self._values.any_days)
        missing = self.missing_calendars(spec) if self._request.is_import else []
        if missing:
            step.incomplete = describe_missing_calendars(missing)
        return NewVersion(step.job_id, spec, stored, can_go_live=not missing)

    def missing_calendars(self, spec: JobSpec) -> list[str]:
        return [name for name in spec.calendars if name not in self._values.calendars]

    def _place(self, match: Match) -> mapping.Placed | None:
        if not self._request.is_import:
            return None
        placed = mapping.place(match.draft, self._request, self._plan.team)
        job, origin = match.job, match.origin
        if not job or not origin or origin.stand_in or job.unmapped:
            return placed
        # A job keeps its pool when its mapping is left out. `_update` then lets nothing change.
        is_left_out = placed.unmapped or not placed.is_chosen
        return placed._replace(pool=origin.said.get("pool", placed.pool)) if is_left_out else placed

    def _as_named_in_rota(self, match: Match, placed: mapping.Placed | None) -> JobBody:
        body = match.draft.parsed
        if placed is None:
            return body
        update: Fields = {"name": match.name, "pool": placed.pool}
        for field in ("schedule", "deadline", "window") if self._calendars else ():
            if part := getattr(body, field):
                named = {key: getattr(part, key, None) for key in ("only_on", "except_on")}
                renamed = {key: self._calendars.get(it, it) for key, it in named.items() if it}
                update[field] = part.model_copy(update=renamed)
        return body.model_copy(update=update)

    def _as_imported(self, match: Match, readable: JobBody, step: JobStep) -> Fields:
        """Returns the draft's own fields, with the names that its job and others have in Rota."""
        body = match.draft.body | {"name": match.name, "pool": readable.pool}
        if self._calendars or any(map(self._names.is_foreign, step.names)):
            body |= self._names.as_in_rota(readable).model_dump(mode="json", include=set(body))
        return body

    def _origin(self, match: Match, given: Fields) -> Origin:
        draft, source = match.draft, match.source
        details: Fields = {"alerts": draft.alerts, "owner": draft.owner}
        if draft.format is Format.YAML:
            source = merging.source_for(match.origin, source)
            details = {"renamed_from": draft.renamed_from} if draft.renamed_from else {}
        key, file = match.job_id.hex, draft.place.file
        return Origin(Kind.JOB, key, draft.format, source, match.name, given, file, details)

    def _update(
        self, step: JobStep, match: Match, job: StoredJob, body: JobBody, given: Fields
    ) -> bool:
        """Returns whether the step stays in the plan."""
        plan, request, origin = self._plan, self._request, match.origin
        stored = _in_full(job, given)
        unmapped, step.unmapped, step.incomplete = step.unmapped, job.unmapped, job.incomplete
        step.name = job.name
        if job.is_deleted and origin and not origin.pruned and not request.overwrite:
            step.is_drift, step.origin = True, None
            step.note = merging.describe_deleted(request)
            return True
        is_foreign = request.source is not None and merging.is_foreign(origin, request.source)
        if origin and is_foreign and not request.overwrite:
            step.origin, step.note = None, f"It stays with its source, {origin.source}."
            if stored != given:
                plan.obstruct(step.place, merging.describe_foreign(job.name, origin))
            return True

        earlier = _earlier(match, job, given)
        merged = merging.merge(earlier, stored, given, request.overwrite)
        conflicts = merged.conflicts
        if merged.fields is not given and not conflicts and merged.fields != stored:
            try:
                body = JobBody.stored(merged.fields)
            except ValidationError:  # each is right by itself, and together they are not
                conflicts = merged.edited
        if merged.edited:
            plan.overwritable = True
            step.is_drift, step.note = True, merging.describe_drift(request)
            step.drift = self._differences(given, stored, merged.edited)
        if conflicts:
            plan.obstruct(step.place, merging.describe_conflict(job.name, conflicts, request))
            return not request.is_import

        after = merged.fields
        step.after = after
        is_stand_in = bool(origin and origin.stand_in)
        if request.is_import and after["pool"] == given["pool"] and (job.unmapped or is_stand_in):
            step.unmapped = unmapped
        elif after["pool"] != stored["pool"]:
            step.unmapped = None
        if after == stored:
            body = job.parsed
        can_be_completed = job.incomplete and not self.missing_calendars(body.spec())
        if after == stored and not (job.rejected or job.is_deleted or can_be_completed):
            if job.is_pending:
                step.note = step.note or "It waits for approval."
            elif not origin or origin.format is not match.draft.format:
                step.note = "From now on it comes from these files."
            return True
        if job.is_pending and earlier != stored and not request.overwrite:
            plan.overwritable = True
            plan.obstruct(
                step.place,
                f"{job.name} has an edit that waits for approval. "
                f"Have that decided first, or {merging.how_to_overwrite(request)}.",
            )
            return not request.is_import

        step.incomplete = None
        step.version = self.version(step, body.spec(), after)
        # It may be running, and something that was forgotten must not stop it.
        is_in_use = not (job.unmapped or is_stand_in)
        if why := (is_in_use and unmapped) or (is_in_use and job.is_live and step.incomplete):
            plan.refuse(step.place, f"{job.name} is left as it is, as {why}")
            return False
        step.action = Action.CREATE if job.is_deleted else Action.UPDATE
        step.undeletes, step.name = job.is_deleted, after["name"]
        step.pauses = request.is_import and job.current_spec.is_placeholder and is_stand_in
        step.mode = Mode(match.draft.mode) if is_stand_in and match.draft.mode else None
        # Against what runs now, since an earlier version may never have been approved.
        running = _live_in_full(job) if job.is_pending else stored
        step.changes = self._differences(running, after, list(after))
        step.version.detail = ", ".join(step.changes) or (
            "completed" if job.incomplete else "asked again"
        )
        step.note = step.note or _describe_update(step, match, job)
        if request.is_import and step.origin and origin and job.is_live:
            said = origin.approved if job.is_pending else origin.said
            step.origin = replace(step.origin, approved=said)
        return True

    def _differences(self, old: Fields, new: Fields, names: list[str]) -> Differences:
        changed = [name for name in names if old.get(name) != new[name]]
        old, new = (self._names.readable(each, changed) for each in (old, new))
        return {name: (old.get(name), new[name]) for name in changed}


def describe_missing_calendars(names: list[str]) -> str:
    return (
        f"Rota has no calendar {' and no '.join(names)}. "
        "Import its file, or add it under Calendars and import this job again."
    )


def _describe_update(step: JobStep, match: Match, job: StoredJob) -> str:
    if job.is_deleted:
        return "It was deleted, and comes back with its history."
    if match.origin and match.origin.stand_in:
        return "It takes the place of its stand-in."
    if job.incomplete and not step.incomplete:
        return "It now has all that it needs."
    if not match.origin or match.origin.format is not match.draft.format:
        return "From now on it comes from these files."
    return ""


def _in_full(job: StoredJob, like: Fields) -> Fields:
    """A body that an earlier release stored lacks the newer fields. Most need no parsing."""
    return job.body if job.body == like else job.parsed.model_dump(mode="json")


def _live_in_full(job: StoredJob) -> Fields:
    return JobBody.stored(job.live_body).model_dump(mode="json") if job.live_body else _defaults()


def _earlier(match: Match, job: StoredJob, given: Fields) -> Fields | None:
    """Returns what this file said of the job last time, or None if there is nothing to go by."""
    origin = match.origin
    if not origin or origin.format is not match.draft.format or origin.pruned:
        return None
    if origin.details.get("is_a_guess"):  # so any difference may be an edit, and is a conflict
        return dict.fromkeys(given, ...)
    if origin.said == job.body:
        return _in_full(job, given)
    if not job.parsed.kind:  # it cannot be read, so the file's is the only definition
        return None
    return given if origin.said == given else JobBody.stored(origin.said).model_dump(mode="json")
