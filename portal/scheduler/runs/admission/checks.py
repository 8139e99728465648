"""Decides whether each run that is ready starts, waits or ends without running."""

import uuid
from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from portal.db import db, list_parameter
from portal.errors import Invalid
from portal.scheduler.jobs.models import Job, Mode, why_closed_to_outsiders
from portal.scheduler.jobs.parameters import Values
from portal.scheduler.jobs.spec import UNREADABLE, JobSpec, Overlap, UnreadablePayload
from portal.scheduler.runs import inputs, parameter_values, reasons, signals
from portal.scheduler.runs.admission import (
    circuit_breakers,
    maintenance_windows,
    overlap,
    resources,
    run_windows,
)
from portal.scheduler.runs.admission.candidates import Candidate
from portal.scheduler.runs.admission.limits import Limits
from portal.scheduler.runs.admission.overlap import Action, StartedRun
from portal.scheduler.runs.admission.wait import Wait
from portal.scheduler.runs.backfills import is_in_a_backfill
from portal.scheduler.runs.models import (
    OUT_OF_THE_QUEUE,
    RunRow,
    RunState,
    Trigger,
    WaitsFor,
    begun,
    has_begun,
    is_manual,
    runs,
)
from portal.scheduler.runs.reasons import Reason, ReasonCode
from portal.scheduler.runs.resources.rules import Demand
from portal.scheduler.runs.transitions import RunUpdate, Transitions

_WAITS_FOR_CONDITION = Reason(ReasonCode.CONDITION, "Waits for its condition.")
_ON_HOLD = Reason(ReasonCode.ON_HOLD, "The job is on hold.")
_NO_EXEC = Reason(ReasonCode.NO_EXEC, "No-exec: it counts as a success.")
_OVERLAPS = Reason(ReasonCode.OVERLAP, "The previous run was still going.")
# Only the first run in a job's queue is woken, and that may not be the member of a box with units.
_MEMBER_LOOKS_AGAIN_AFTER = timedelta(seconds=5)

_STARTED = runs.select().where(has_begun(begun.c.job_id.in_(list_parameter("ids"))))


class Start(NamedTuple):
    """What a run that has been admitted starts with."""

    inputs: inputs.Inputs
    parameters: Values
    items: list[str] | None  # if it fans out, and so makes no attempt itself
    uses_resources: bool = False


def takes_room(run: RunRow, spec: JobSpec) -> bool:
    """Whether the run makes attempts on a worker. That of a box or a fan-out does not."""
    return spec.is_executable and (run.item is not None or run.attempts > 0 or not spec.fans_out)


def _why_outsiders_run_is_cancelled(run: RunRow) -> str | None:
    """Stopping a job also stops the runs that outsiders have asked for, and that still wait."""
    if not run.from_outside or run.trigger is not Trigger.AD_HOC or run.started_at or run.forced:
        return None
    return why_closed_to_outsiders(db.session.get_one(Job, run.job_id, populate_existing=True))


class Admission:
    """The checks for one batch of runs, whose jobs are locked.

    A run that is admitted counts as running when the later runs of the batch are checked.
    """

    def __init__(
        self, batch: Sequence[tuple[Candidate, JobSpec]], transitions: Transitions
    ) -> None:
        candidates = [run for run, _ in batch]
        self.transitions, self.now = transitions, transitions.now
        self.over_a_limit: list[int] = []  # the ids of runs that are left ready, as they were
        self.jobs_to_wake: set[uuid.UUID] = set()  # a run has left the queue of each
        self._parameters = parameter_values.Resolver()
        self._limits = Limits(candidates)
        self._resources = resources.Resources(batch, self.now)
        started: Sequence[RunRow] = ()
        if job_ids := [run.job_id for run in candidates if run.job_has_begun]:
            started = db.session.connection().execute(_STARTED, {"ids": job_ids}).all()
        self._replaceable = {run.id: run for run in started}
        self._started: dict[uuid.UUID, list[StartedRun]] = defaultdict(list)
        self._backfills_between_attempts: set[int] = set()
        for run in started:
            self._note_started(run)
            if run.state is RunState.WAITING and is_in_a_backfill(run):
                self._backfills_between_attempts.add(run.id)

    def admit(self, run: Candidate, spec: JobSpec) -> Start | None:
        """If this returns None, the run has been dealt with. Otherwise the caller must start it."""
        if self._has_nothing_to_start(run, spec) or self._is_kept_back(run, spec):
            return None
        decision, needs_room = self._overlap(run, spec), takes_room(run, spec)
        if decision.action is Action.SKIP:
            self.transitions.move(run, RunState.SKIPPED, _OVERLAPS)
        elif wait := (
            maintenance_windows.check(run.maintenance_window_id)
            or run_windows.check(run, spec, self.now)
        ):
            self._wait(run, wait)
        elif decision.action is not Action.START:
            if run.parent_uses_resources:
                decision = decision._replace(check_again_at=self.now + _MEMBER_LOOKS_AGAIN_AFTER)
            self._wait_for_previous(run, decision)
        elif needs_room and not self._limits.allow(run):
            self.over_a_limit.append(run.id)
        elif (start := self._gather_values(run, spec)) is None:
            return None
        elif (units := self._find_units(run, spec, start)) is None:
            pass
        elif needs_room and (wait := circuit_breakers.check(run, spec, self.now)):
            self._wait(run, wait)
        else:
            self._note_started(run)
            self._replaceable.pop(run.id, None)
            self._backfills_between_attempts.discard(run.id)
            if needs_room:
                self._limits.take(run)
            self._resources.take(run, units, not needs_room, spec.safe_to_repeat)
            return start._replace(uses_resources=bool(units.units))
        return None

    def keep_back(self, run: Candidate, spec: JobSpec) -> None:
        """Makes only the checks that hold whoever would start the run. If it passes, it stays ready."""
        if self._has_nothing_to_start(run, spec) or self._is_kept_back(run, spec):
            return
        if wait := maintenance_windows.check(run.maintenance_window_id):
            self._wait(run, wait)

    def finish(self) -> None:
        self._resources.finish()

    def _find_units(self, run: Candidate, spec: JobSpec, start: Start) -> Demand | None:
        """Returns the units to take, or None if the run waits or fails.

        Only a fan-out's items take any.
        """
        self._resources.leave_lines(run)
        if not resources.concerns(run, spec):
            return Demand(run.id, {})
        found = self._resources.check(run, spec.resources if start.items is None else {})
        if isinstance(found, Demand):
            return found
        if isinstance(found, Wait):
            self._wait(run, found)
        else:
            self._fail(run, found.why)
        return None

    def _fail(self, run: RunRow, why: str) -> None:
        self.transitions.move(run, RunState.FAILED, reasons.could_not_start(why))

    def _gather_values(self, run: Candidate, spec: JobSpec) -> Start | None:
        """Fails the run if an output that it needs is missing, or a parameter's value is wrong."""
        try:
            values = self._parameters.resolve(run, spec, run.parent_parameters)
            found = inputs.resolve(run, spec)
            fans_out = spec.fans_out and spec.is_executable and not takes_room(run, spec)
            items = inputs.items_of(spec, found, run.team_id) if fans_out else None
            return Start(found, values, items)
        except Invalid as missing:
            self._fail(run, missing.message)
            return None

    def _note_started(self, run: RunRow) -> None:
        slot = None if run.date_is_chosen else run.slot  # a reopened run clashes with no slot
        self._started[run.job_id].append(StartedRun(run.id, slot, run.started_at or self.now))

    def _has_nothing_to_start(self, run: Candidate, spec: JobSpec) -> bool:
        """Deals with a run whose job has changed, or whose box has ended, since it was created."""
        if isinstance(spec.payload, UnreadablePayload):
            reason = Reason(ReasonCode.UNREADABLE_JOB, UNREADABLE)
            self.transitions.move(run, RunState.FAILED, reason)
        elif run.parent_is_over and not (run.attempts or is_manual(run)):
            ended = reasons.BOX_ENDED if run.item is None else reasons.FAN_OUT_ENDED
            self.transitions.move(run, RunState.SKIPPED, ended)
        elif run.item is not None and not spec.is_executable:
            reason = Reason(ReasonCode.JOB_CHANGED, f"The job has become a {spec.payload.kind}.")
            self.transitions.move(run, RunState.CANCELLED, reason)
        elif why := _why_outsiders_run_is_cancelled(run):
            self.transitions.move(run, RunState.CANCELLED, Reason(ReasonCode.JOB_CHANGED, why))
        elif spec.is_placeholder and run.box_run_id:
            self._wait(run, Wait(WaitsFor.CONDITION, reasons.WAITS_FOR_STATUS))
        elif spec.is_placeholder:
            reason = Reason(ReasonCode.JOB_CHANGED, "The job has become a placeholder.")
            self.transitions.move(run, RunState.CANCELLED, reason)
        else:
            return False
        return True

    def _is_kept_back(self, run: Candidate, spec: JobSpec) -> bool:
        """Applies the job's mode and condition. A retry, an item and a manual run ignore both."""
        if run.attempts or run.item is not None or is_manual(run):
            return False
        if run.mode is Mode.HOLD:
            self._wait(run, Wait(WaitsFor.OPERATOR, _ON_HOLD))
            signals.reevaluate(run.job_id)
        elif spec.condition and not run.condition_met:
            self._wait(run, Wait(WaitsFor.CONDITION, _WAITS_FOR_CONDITION))
            signals.reevaluate(run.job_id)
        elif run.mode is Mode.ICE:
            self.transitions.move(run, RunState.SKIPPED, reasons.ON_ICE)
        elif run.mode is Mode.NO_EXEC:
            self.transitions.move(run, RunState.SUCCEEDED, _NO_EXEC, exit_code=0)
        else:
            return False
        return True

    def _overlap(self, run: Candidate, spec: JobSpec) -> overlap.Decision:
        policy, started = spec.overlap, self._started[run.job_id]
        if run.item is not None:
            policy = Overlap.ALLOW  # its fan-out has had its turn, and `max_parallel` limits it
        elif not is_in_a_backfill(run):
            policy = Overlap.ALLOW if run.attempts else policy  # a retry keeps its run's place
        elif not takes_room(run, spec):
            policy = Overlap.QUEUE  # or all of the backfill's boxes would open at once
        if run.attempts or not is_in_a_backfill(run):
            # Between its attempts, a backfill's run holds up only the rest of the backfill.
            started = [each for each in started if each.id not in self._backfills_between_attempts]
        is_behind = run.behind_another
        if policy is not Overlap.ALLOW and run.parent_uses_resources:
            # The job's other runs may be waiting for units that this member's box holds.
            stuck = self._resources.parents_waiting_for_box_of(run) if started else ()
            started, is_behind = [each for each in started if each.id not in stuck], False
        return overlap.decide(policy, run.slot, started, is_behind, run.busy_until, self.now)

    def _wait(self, run: RunRow, wait: Wait) -> None:
        waits_for, reason, until = wait
        if waits_for in OUT_OF_THE_QUEUE:
            self.jobs_to_wake.add(run.job_id)
        values = RunUpdate(waits_for=waits_for, ready_at=until)
        if waits_for is WaitsFor.RESOURCE:
            values["uses_resources"] = True
        else:
            self._resources.leave_lines(run)
        if run.state is RunState.WAITING and run.reason == reason.text:  # as its history says
            self.transitions.set(run, **values)
        else:
            self.transitions.move(run, RunState.WAITING, reason, **values)

    def _wait_for_previous(self, run: RunRow, decision: overlap.Decision) -> None:
        until = decision.check_again_at
        if decision.action is Action.REPLACE:
            if other := self._replaceable.pop(decision.other or 0, None):
                self.transitions.cancel(other, f"Replaced by the next slot's run, {run.id}.")
            else:  # the other run started in this same batch, so it is replaced in the next
                until = self.now
        self._wait(run, Wait(WaitsFor.PREVIOUS_RUN, overlap.waits_for(decision.other), until))
