"""Has the evaluator decide for some jobs whose conditions may have changed, and writes that."""

import uuid
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from graphlib import TopologicalSorter

import sqlalchemy as sa

from portal.db import db, insert_all, list_parameter, table
from portal.scheduler.jobs import conditions, references
from portal.scheduler.jobs.conditions import Term
from portal.scheduler.jobs.models import Dependency, Job, JobState, Mode
from portal.scheduler.jobs.spec import Overlap
from portal.scheduler.runs import business_dates, completion, creation, reasons
from portal.scheduler.runs.creation import NewRun
from portal.scheduler.runs.job_status import status_of
from portal.scheduler.runs.models import RunRow, RunState, Trigger, WaitsFor, runs
from portal.scheduler.runs.pending_dates import PendingDate
from portal.scheduler.runs.reasons import Reason, ReasonCode
from portal.scheduler.runs.run_date import RunDate
from portal.scheduler.runs.transitions import Transitions
from portal.scheduler.workflow import along
from portal.scheduler.workflow.evaluator import starts, waits
from portal.scheduler.workflow.evaluator.starts import Start
from portal.scheduler.workflow.evaluator.state import Along, Member, RunEnded, name_of
from portal.scheduler.workflow.evaluator.waits import Release, Skip, Wait
from portal.scheduler.workflow.snapshot import Events, Snapshot

_PAUSED = Reason(ReasonCode.JOB_CHANGED, "The job is paused, or not approved yet.")
_WAS_ON_HOLD = Reason(ReasonCode.ON_HOLD, "The job was on hold.")
_dependencies = table(Dependency)
_MARK_SEEN = _dependencies.update().where(
    _dependencies.c.job_id == sa.bindparam("job"),
    _dependencies.c.name == sa.bindparam("named"),
)
_OF_THE_JOBS = runs.select().where(runs.c.job_id.in_(list_parameter("ids")))
# The test for null is there so that SQLite uses the partial index of waiting runs.
_WAITING = _OF_THE_JOBS.where(
    runs.c.waits_for.is_not(None), runs.c.waits_for.in_([WaitsFor.CONDITION, WaitsFor.OPERATOR])
)
_UNSTARTED = _OF_THE_JOBS.where(
    runs.c.finished_at.is_(None),
    runs.c.started_at.is_(None),
    runs.c.trigger == Trigger.CONDITION,
    runs.c.box_run_id.is_(None),
)
_STILL_OPEN = sa.select(runs.c.id).where(
    runs.c.id.in_(list_parameter("ids")), runs.c.finished_at.is_(None)
)

Verdict = Release | Wait | Skip | Reason  # a reason is for a wait that no term explains


@dataclass
class Plan:
    verdicts: list[tuple[Job, RunRow, Verdict]] = field(default_factory=list)
    superseded: list[tuple[Job, RunRow, list[Term]]] = field(default_factory=list)
    starts: list[tuple[Job, Start]] = field(default_factory=list)
    seen: dict[uuid.UUID, dict[str, int]] = field(default_factory=lambda: defaultdict(dict))
    pending: dict[uuid.UUID, dict[date, RunDate]] = field(default_factory=dict)  # where it changes


def decide(jobs: Collection[Job], events: Events, now: datetime) -> Plan:
    """This writes nothing, so it also serves to preview an action."""
    return _Decider(jobs, events, now).plan


class _Decider:
    def __init__(self, jobs: Collection[Job], events: Events, now: datetime) -> None:
        self.plan, self._now = Plan(), now
        waiting: dict[uuid.UUID, list[RunRow]] = defaultdict(list)
        in_boxes: dict[int, set[uuid.UUID]] = defaultdict(set)
        for run in _waiting_runs([job.id for job in jobs]):
            waiting[run.job_id].append(run)
            if run.box_run_id:
                in_boxes[run.box_run_id].add(run.job_id)
        jobs = [job for job in jobs if job.id in waiting or (job.live and job.spec.condition)]
        self._snapshot, self._requests = Snapshot(jobs, events, now), along.Requests()
        self._within = {key: self._snapshot.within(key, ids) for key, ids in in_boxes.items()}
        self._open_boxes = set(
            db.session.scalars(_STILL_OPEN, {"ids": list(in_boxes)}) if in_boxes else ()
        )
        for job in _upstream_first(jobs):
            self._decide_members(job, [run for run in waiting[job.id] if run.box_run_id])
            own = self._decide_own(job, [run for run in waiting[job.id] if not run.box_run_id])
            if job.state is JobState.ACTIVE and job.live and job.spec.condition:
                self._decide_starts(job, job.spec.condition, own)

    def _decide_members(self, job: Job, waiting: Sequence[RunRow]) -> None:
        for run in waiting:
            if run.waits_for is not WaitsFor.CONDITION or run.box_run_id not in self._open_boxes:
                continue
            if job.spec.is_placeholder:
                self._note(job, run, reasons.WAITS_FOR_STATUS)
            elif job.state is JobState.PAUSED or not job.live:
                self._note(job, run, _PAUSED)
            else:
                self._note(job, run, self._verdict(job, run, self._within[run.box_run_id or 0]))

    def _decide_own(self, job: Job, waiting: Sequence[RunRow]) -> RunRow | None:
        """Decides the job's runs outside any box.

        Returns the one that still waits for its condition.
        """
        if not waiting or not job.live:
            return None
        by_date = any(term.by_date for term in job.spec.terms)
        dropped = waits.superseded(waiting, by_date)
        still = None
        for run in waiting:
            verdict = self._verdict(job, run) if run.waits_for is WaitsFor.CONDITION else None
            if run in dropped and not (by_date and isinstance(verdict, Release)):
                unmet = verdict.terms if isinstance(verdict, Wait) else []
                self.plan.superseded.append((job, run, unmet))
            elif verdict is not None:
                self._note(job, run, verdict)
                still = run if isinstance(verdict, Wait) else still
        return still

    def _verdict(
        self, job: Job, run: RunRow, within: Mapping[str, Member] | None = None
    ) -> Release | Wait | Skip:
        if not (condition := job.spec.condition):
            return waits.decide(None)
        is_repeat = within is not None and run.sources is not None
        reader = self._snapshot.reader(job, condition, RunDate.of(run), within, is_repeat)
        return waits.decide(reader, only_for_order=run.condition_met)

    def _note(self, job: Job, run: RunRow, verdict: Verdict) -> None:
        self.plan.verdicts.append((job, run, verdict))
        if isinstance(verdict, Release):
            self._snapshot.state.note_start(
                name_of(job.id), RunDate.of(run), job.mode is Mode.HOLD, run.id
            )
            self.plan.seen[job.id] |= verdict.seen if run.counts_for_dependants else {}

    def _decide_starts(self, job: Job, condition: str, waiting: RunRow | None) -> None:
        def taken_along(its: RunDate, event: RunEnded | None) -> Along | None:
            request = its.along_from and self._requests.get(its.along_from, its.day)
            if not request or (job.box_id and event and event.was_in_a_box):
                return None
            return request if along.may_be_started(job, job.team_id, request.box_id) else None

        dependant, state = self._snapshot.dependant(job), self._snapshot.state
        lookups = starts.Lookups(
            lambda: business_dates.at(job, self._now),
            lambda day: _has_had_its_slots(job, day),
            taken_along,
        )
        decided = starts.decide(conditions.parse_accepted(condition), dependant, state, lookups)
        released = {each.date.day for each in state.starting.get(name_of(job.id), ())}
        for day, start in decided.runs.items():
            if waiting and RunDate.of(waiting).day == day:  # its slot's own run does the work
                self.plan.verdicts = [each for each in self.plan.verdicts if each[1] is not waiting]
                self._note(job, waiting, Release(start.sources, {}, start.date.along_from))
            elif day not in released:
                self.plan.starts.append((job, start))
                state.note_start(name_of(job.id), start.date, job.mode is Mode.HOLD)
        self.plan.seen[job.id] |= decided.seen
        if decided.pending != dependant.pending:
            self.plan.pending[job.id] = decided.pending


def _waiting_runs(job_ids: Sequence[uuid.UUID]) -> Sequence[RunRow]:
    rows: Sequence[RunRow] = db.session.execute(_WAITING, {"ids": job_ids}).all() if job_ids else []
    return sorted(rows, key=lambda run: (run.due_at, run.id))


def _upstream_first(jobs: Collection[Job]) -> list[Job]:
    """A job that starts counts as running for those that follow it, so it is decided first."""
    by_name = {name_of(job.id): job for job in sorted(jobs, key=lambda job: job.name_key)}
    order = TopologicalSorter[str](dict.fromkeys(by_name, ()))
    for name, job in by_name.items():
        order.add(name, *(t.name for t in job.spec.terms if t.tests_a_result and t.name in by_name))
    return [by_name[name] for name in order.static_order()]


def _has_had_its_slots(job: Job, day: date) -> bool:
    slots = sa.select(runs.c.id).where(
        runs.c.job_id == job.id, runs.c.business_date == day, runs.c.slot.is_not(None)
    )
    unstarted = runs.c.started_at.is_(None) & runs.c.finished_at.is_(None)
    had, to_start = (
        db.session.scalar(slots.where(*where).limit(1)) for where in ((), (unstarted,))
    )
    coming = status_of(job).next_slot_at
    is_last = coming is None or business_dates.of_slot(job.spec, coming).day > day
    return bool(had and not to_start and is_last)


def write(plan: Plan, now: datetime) -> None:
    transitions = Transitions(now)
    named = [*plan.superseded, *_with_terms(plan.verdicts)]
    names = references.Names(term for _, _, terms in named for term in terms[: references.NAMED])
    for job, run, unmet in plan.superseded:
        if run.waits_for is WaitsFor.OPERATOR:
            transitions.move(run, RunState.SKIPPED, _WAS_ON_HOLD)
        else:
            still = f" Still false: {names.in_words(unmet, job.team_id)}." if unmet else ""
            text = f"Its next slot came before its condition held.{still}"
            transitions.move(run, RunState.MISSED, Reason(ReasonCode.CONDITION, text))
    for job, run, verdict in plan.verdicts:
        _apply(transitions, job, run, verdict, names)
    new_runs = _new_runs(transitions, plan.starts)
    completion.apply(transitions)
    creation.create_all(new_runs, now)
    mark_seen(plan.seen)
    for job_id, pending in plan.pending.items():
        forget_pending([job_id])
        insert_all(PendingDate, [{"job_id": job_id, **each.columns} for each in pending.values()])


def mark_seen(seen: Mapping[uuid.UUID, Mapping[str, int]]) -> None:
    rows = [
        {"job": job_id, "named": name, "seen": count}
        for job_id, counts in seen.items()
        for name, count in counts.items()
    ]
    if rows:
        db.session.connection().execute(_MARK_SEEN, rows)


def forget_pending(job_ids: Sequence[uuid.UUID] | sa.Select[uuid.UUID]) -> None:
    db.session.execute(table(PendingDate).delete().where(PendingDate.job_id.in_(job_ids)))


def _with_terms(
    verdicts: list[tuple[Job, RunRow, Verdict]],
) -> list[tuple[Job, RunRow, list[Term]]]:
    return [(job, run, it.terms) for job, run, it in verdicts if isinstance(it, Wait | Skip)]


def _apply(
    transitions: Transitions, job: Job, run: RunRow, verdict: Verdict, names: references.Names
) -> None:
    now = transitions.now
    if isinstance(verdict, Release):
        sources = {**(run.sources or {}), **verdict.sources}
        if job.mode is Mode.ICE and run.due_at <= now:
            transitions.move(
                run, RunState.SKIPPED, reasons.ON_ICE, condition_met=True, sources=sources
            )
        else:
            transitions.move(
                run,
                RunState.WAITING,
                None,
                "Its condition holds.",
                condition_met=True,
                sources=sources,
                along_from=verdict.along_from or run.along_from,
                ready_at=max(run.due_at, now),
            )
    elif isinstance(verdict, Skip):
        terms = names.in_words(verdict.terms, job.team_id)
        text = f"Its condition can no longer hold in this run of the box: {terms}."
        transitions.move(run, RunState.SKIPPED, Reason(ReasonCode.CONDITION_UNREACHABLE, text))
    elif (reason := _reason(job, verdict, names)).text != run.reason:
        if run.reason and isinstance(verdict, Wait) and len(verdict.terms) > references.NAMED:
            transitions.reword(run, reason)  # or its history would get a row for each upstream
        else:
            transitions.move(run, RunState.WAITING, reason, waits_for=WaitsFor.CONDITION)


def _reason(job: Job, verdict: Wait | Reason, names: references.Names) -> Reason:
    if isinstance(verdict, Reason):
        return verdict
    terms = names.in_words(verdict.terms, job.team_id)
    if verdict.for_newer_results:
        return Reason(ReasonCode.CONDITION, f"Waits for a newer result, having run on {terms}.")
    return Reason(ReasonCode.CONDITION, f"Waits for {terms}.")


def _new_runs(transitions: Transitions, decided: Sequence[tuple[Job, Start]]) -> list[NewRun]:
    now, new_runs = transitions.now, []
    unstarted = {
        (run.job_id, run.business_date): run
        for run in (_unstarted([job.id for job, _ in decided]) if decided else ())
    }
    for job, (its, sources, trigger) in decided:
        run = NewRun(
            job,
            Trigger.CONDITION,
            now,
            date=its,
            ready_at=now,
            condition_met=True,
            sources=sources,
            correlation=trigger and trigger.correlation,
            backfill_id=trigger.backfill_id if trigger and its.along_from else None,
        )
        other = unstarted.get((job.id, its.day))
        if job.mode is Mode.ICE:
            run.skip(reasons.ON_ICE)
        elif other and job.spec.overlap in (Overlap.SKIP, Overlap.REPLACE):
            text = f"Its condition held again before run {other.id} had started."
            run.skip(Reason(ReasonCode.OVERLAP, text))
            # That run now does the work for the newer results.
            slot = max(filter(None, (its.origin_slot, other.origin_slot)), default=None)
            transitions.set(
                other,
                sources={**(other.sources or {}), **sources},
                origin_slot=slot,
                along_from=its.along_from or other.along_from,
            )
        new_runs.append(run)
    return new_runs


def _unstarted(job_ids: Sequence[uuid.UUID]) -> Sequence[RunRow]:
    return db.session.execute(_UNSTARTED, {"ids": job_ids}).all()
