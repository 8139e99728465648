"""Decides what becomes of a job that both the files and Rota have."""

from dataclasses import replace

from pydantic import ValidationError

from portal.importers.planner import merging
from portal.importers.planner.catalogue import PlannedValues
from portal.importers.planner.matching import Match
from portal.importers.planner.names import JobNames
from portal.importers.planner.new_versions import add_version, defaults
from portal.importers.planner.plan import Action, JobStep, Plan
from portal.importers.planner.state import Fields
from portal.scheduler.actions.editing import describe_changes
from portal.scheduler.jobs.body import JobBody, in_full
from portal.scheduler.jobs.models import Incomplete, Mode

_TAKEN_OVER = "From now on it comes from these files."


class JobUpdate:
    def __init__(
        self,
        plan: Plan,
        names: JobNames,
        values: PlannedValues,
        match: Match,
        step: JobStep,
        body: JobBody,
        given: Fields,
    ) -> None:
        """`body` is the file's, with other jobs by id, and `given` is the same as JSON."""
        assert match.job
        self._plan, self._request, self._names, self._values = plan, plan.request, names, values
        self._draft, self._job, self._origin = match.draft, match.job, match.origin
        self._step, self._body, self._given = step, body, given
        self._stored = (
            given if match.job.body == given else match.job.parsed.model_dump(mode="json")
        )
        self._has_a_stand_in = bool(match.origin and match.origin.stand_in)
        self._is_taken_over = not match.origin or match.origin.format is not match.draft.format
        self._why_unmapped = step.unmapped  # by this request
        step.name, step.after = match.job.name, self._stored
        step.unmapped, step.incomplete = match.job.unmapped, match.job.incomplete

    def decide(self) -> JobStep | None:
        """Returns None for a job that an import has to leave out."""
        plan, step, job = self._plan, self._step, self._job
        differs = self._stored != self._given
        if self._stays_deleted() or merging.stays_with_its_source(
            plan, step, self._origin, differs
        ):
            return step
        if self._would_lose_keys():
            return None
        earlier = self._earlier()
        after = merging.merge(plan, step, earlier, self._stored, self._given, _is_valid)
        step.drift = self._names.readable(step.drift, self._given, self._stored)
        if after is not None:
            self._follow_pool(after)
            if after == self._stored and not self._must_be_saved_again():
                return self._keep()
            is_unapproved = (job.is_pending and earlier != self._stored) or (
                job.rejected and step.is_drift
            )
            if not (is_unapproved and self._protects_pending_edit()):
                return self._change(after)
        # An obstacle stops a whole apply, so there the step stays, to show its drift.
        return None if self._request.is_import else step

    def _stays_deleted(self) -> bool:
        was_pruned = self._origin and self._origin.pruned
        if not self._job.is_deleted or was_pruned or self._request.overwrite:
            return False
        self._step.is_drift, self._step.origin = True, None
        self._step.note = merging.describe_deleted(self._request)
        return True

    def _would_lose_keys(self) -> bool:
        """An update_job is a whole definition only where the job has never had another."""
        was_inserted = self._origin and not (self._origin.is_update or self._origin.stand_in)
        if not (self._draft.is_update and was_inserted) or self._request.overwrite:
            return False
        self._plan.overwritable = True
        self._plan.refuse(
            self._step.place,
            f"{self._job.name} is left as it is, as this update_job may be only a part of it. Import "
            f"it together with the insert_job or, if it is whole, {merging.how_to_overwrite(self._request)}.",
        )
        return True

    def _earlier(self) -> Fields | None:
        """Returns what this file said of the job last time, or None if there is nothing to go by."""
        origin, job = self._origin, self._job
        if origin is None or self._is_taken_over:
            return self._live() if job.is_pending and job.is_live else None
        if origin.is_a_guess:
            return {}
        if origin.definition == job.body:
            return self._stored
        if origin.pruned or not job.parsed.kind:  # a job that cannot be read has no edit to keep
            return None
        return self._given if origin.definition == self._given else in_full(origin.definition)

    def _live(self) -> Fields:
        return in_full(self._job.live_body) if self._job.live_body else defaults()

    def _follow_pool(self, after: Fields) -> None:
        is_the_files = self._request.is_import and after["pool"] == self._given["pool"]
        if is_the_files and (self._job.unmapped or self._has_a_stand_in):
            self._step.unmapped = self._why_unmapped
        elif after["pool"] != self._stored["pool"]:
            self._step.unmapped = None

    def _must_be_saved_again(self) -> bool:
        job = self._job
        if job.incomplete is Incomplete.CALENDAR:
            return not self._values.missing_calendars(job.current_spec)
        defines_the_box = job.incomplete is Incomplete.BOX and self._request.is_import
        return (job.rejected and not self._step.is_drift) or job.is_deleted or defines_the_box

    def _keep(self) -> JobStep:
        step = self._step
        if self._has_a_stand_in:  # an export has it too, and its real definition is still to come
            step.origin = None
        elif self._job.is_pending:
            step.note = step.note or "It waits for approval."
        elif self._is_taken_over:
            step.note = _TAKEN_OVER
        return step

    def _protects_pending_edit(self) -> bool:
        """A new version would withdraw that edit or, if an admin applied it, approve it unseen."""
        if self._request.overwrite or self._job.is_deleted:
            return False
        self._plan.overwritable = True
        self._plan.obstruct(
            self._step.place,
            f"{self._job.name} has an edit that waits for approval, or was rejected. "
            f"Have that approved first, or {merging.how_to_overwrite(self._request)}.",
        )
        return True

    def _change(self, after: Fields) -> JobStep | None:
        step, job, origin = self._step, self._job, self._origin
        body = self._body if after is self._given else JobBody.stored(after)
        step.after, step.incomplete = after, None
        version = add_version(self._plan, self._values, step, body.spec(), after)
        if why := self._why_it_would_stop():
            self._plan.refuse(step.place, f"{job.name} is left as it is, as {why}")
            return None
        step.action = Action.CREATE if job.is_deleted else Action.UPDATE
        step.undeletes, step.name = job.is_deleted, after["name"]
        step.pauses = self._request.is_import and job.spec.is_placeholder
        if self._has_a_stand_in and self._request.is_import:
            step.mode = Mode(self._draft.mode) if self._draft.mode else None
        # Whoever approves it must see all that differs from what runs now.
        running = self._stored if job.live_body is job.body else self._live()
        step.changes = self._names.readable(merging.differences(running, after), running, after)
        version.detail = describe_changes(step.changes, bool(job.incomplete))
        step.note = step.note or self._describe_change()
        if self._request.is_import and step.origin and origin and job.is_live:
            approved = origin.approved if job.is_pending else origin.definition
            step.origin = replace(step.origin, approved=approved)
        return step

    def _why_it_would_stop(self) -> str | None:
        """A job that may be running must not be stopped by a mapping or a file that was left out."""
        step, job = self._step, self._job
        if job.unmapped or self._has_a_stand_in:
            return None
        if step.version and step.incomplete and job.is_live:
            missing = self._values.missing_calendars(step.version.spec)
            return f"Rota has no calendar {' and no '.join(missing)}."
        return self._why_unmapped

    def _describe_change(self) -> str:
        if self._job.is_deleted:
            return "It was deleted, and comes back with its history."
        if self._has_a_stand_in:
            return "It takes the place of its stand-in."
        if self._job.incomplete and not self._step.incomplete:
            return "It now has all that it needs."
        return _TAKEN_OVER if self._is_taken_over else ""


def _is_valid(fields: Fields) -> bool:
    try:
        JobBody.stored(fields)
    except ValidationError:
        return False
    return True
