"""How jobs stand against their deadlines, in the terms that their own teams may see."""

import logging
import uuid
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from enum import StrEnum
from functools import partial
from typing import NamedTuple

import sqlalchemy as sa

from portal.db import db
from portal.isolation import catch_failure
from portal.scheduler.jobs.references import id_of
from portal.scheduler.workflow.deadlines import wording
from portal.scheduler.workflow.deadlines.goals import Goal
from portal.scheduler.workflow.deadlines.judging import Judge
from portal.scheduler.workflow.deadlines.models import Deadline, Outcome
from portal.scheduler.workflow.deadlines.prediction import Prediction, Predictor
from portal.scheduler.workflow.evaluator.state import name_of

log = logging.getLogger(__name__)

# A time that has passed is shown until halfway to the next. One that was met gives way sooner.
MET_IS_SHOWN_FOR = timedelta(minutes=10)


class DeadlineState(StrEnum):
    ON_TRACK = "on_track"
    AT_RISK = "at_risk"
    MET = "met"
    MISSED = "missed"
    UNKNOWN = "unknown"


class PathStep(NamedTuple):
    """Another team's job has only its name."""

    name: str
    job_id: uuid.UUID
    starts_at: datetime | None = None
    ends_at: datetime | None = None
    is_running: bool = False
    has_overrun: bool = False


@dataclass(frozen=True)
class DeadlineReport:
    """How one time of a deadline stands."""

    at: datetime
    state: DeadlineState
    why: str
    business_date: date | None = None  # of the slot that it is for
    expected_at: datetime | None = None  # once the job has succeeded, when it did
    earliest: datetime | None = None  # this is known even where `expected_at` is not
    steps: Sequence[PathStep] = ()
    run_id: int | None = None  # of its success, in time or late
    may_be_later: bool = False  # some step's time is not known, and has been left out

    @property
    def slack(self) -> float | None:
        return round((self.at - self.expected_at).total_seconds(), 3) if self.expected_at else None

    @property
    def critical_path(self) -> list[str]:
        return [step.name for step in self.steps]


@dataclass
class Status:
    job_id: uuid.UUID
    coming: DeadlineReport | None = None
    passed: list[DeadlineReport] = field(default_factory=list)  # newest first
    set_at: datetime | None = None

    def shown(self, now: datetime) -> DeadlineReport | None:
        last = self.passed[0] if self.passed else None
        if last is None or (self.set_at and last.at < self.set_at):
            return self.coming
        if self.coming is None:
            return last
        shown_for = (self.coming.at - last.at) / 2
        if last.state is DeadlineState.MET:
            shown_for = min(shown_for, MET_IS_SHOWN_FOR)
        return last if now < last.at + shown_for else self.coming


class DeadlineReader:
    """Reads the state once, for any number of deadlines."""

    def __init__(self, job_ids: Collection[uuid.UUID], now: datetime) -> None:
        self._now, self.judge = now, Judge(job_ids, now)
        self._predictors: dict[Goal, Predictor] = {}

    def coming(self, deadline: Deadline) -> DeadlineReport | None:
        if (at := self.judge.next_time(deadline, self._now)) is None:
            return None
        found = DeadlineReport(at, DeadlineState.UNKNOWN, wording.INTERNAL_ERROR)
        with catch_failure(partial(log.error, "The prediction for %s failed. %s", deadline.job_id)):
            goal = self.judge.goal(deadline, at)
            outcome = self.judge.outcome(deadline.job_id, goal)
            found = of_outcome(outcome) if outcome.run_id else self._predict(deadline.job_id, goal)
        return found

    def passed(self, outcome: Outcome) -> DeadlineReport:
        """A miss that is not yet settled says what is still in the way."""
        report = of_outcome(outcome)
        if outcome.run_id is None:
            with catch_failure():
                if (settled := self.judge.with_late_success(outcome)).run_id:
                    return of_outcome(settled)
                predicted = self._predict(outcome.job_id, outcome.goal)
                why = f"{report.why} {predicted.why}".strip()
                report = replace(predicted, state=report.state, why=why)
                if report.may_be_later:  # that it will be late is no longer news
                    report = replace(report, expected_at=None)
        return report

    def _predict(self, job_id: uuid.UUID, goal: Goal) -> DeadlineReport:
        if goal not in self._predictors:
            self._predictors[goal] = Predictor(self.judge.state, self.judge.timetable, goal)
        prediction = self._predictors[goal].predict(name_of(job_id))
        state = DeadlineState.ON_TRACK if prediction.expected_at else DeadlineState.UNKNOWN
        steps, why = self._explain(name_of(job_id), prediction)
        return DeadlineReport(
            goal.at,
            DeadlineState.AT_RISK if prediction.is_at_risk else state,
            why,
            goal.due.newest.day if goal.due else None,
            prediction.expected_at,
            prediction.earliest,
            steps,
            may_be_later=prediction.note is not None,
        )

    def _explain(self, name: str, prediction: Prediction) -> tuple[list[PathStep], str]:
        jobs, note = self.judge.state.jobs, prediction.note
        team_id, steps = jobs[name].team_id, []
        for step in reversed(prediction.critical_path):
            job, job_id = jobs[step.job], id_of(step.job)
            if job.team_id != team_id:
                # What it waits for is that team's own business, so the path is shown from here.
                steps.append(PathStep(f"{job.team}/{job.name}", job_id))
                break
            times = (step.starts_at, step.ends_at, step.is_running, step.has_overrun)
            steps.append(PathStep(job.name, job_id, *times))
        steps.reverse()
        is_blocked = prediction.earliest is None
        why = [wording.overrun(step.name) for step in steps if step.has_overrun]
        if note and jobs[note.job].team_id == team_id:
            why.append(wording.of_cause(note.cause, jobs[note.job].name))
        elif note:
            named = steps[0].name if steps and "/" in steps[0].name else None
            why.append(wording.of_another_team(named, is_blocked))
        return steps, " ".join(why)


def of_outcome(outcome: Outcome) -> DeadlineReport:
    due = outcome.goal.due
    return DeadlineReport(
        outcome.at,
        DeadlineState.MET if outcome.is_met else DeadlineState.MISSED,
        wording.of_outcome(outcome.at, outcome.succeeded_at),
        due.newest.day if due else None,
        outcome.succeeded_at,
        run_id=outcome.run_id,
    )


def of_job(job_id: uuid.UUID, now: datetime, count: int) -> Status:
    """Includes the times that have passed with no scheduler to record them yet."""
    deadline = db.session.get(Deadline, job_id, populate_existing=True)
    if deadline is None:
        return Status(job_id)
    reader = DeadlineReader([job_id], now)
    recent = sa.select(Outcome).filter_by(job_id=job_id).order_by(Outcome.at.desc()).limit(count)
    outcomes = {each.at: each for each in reader.judge.passed(deadline, now)}
    outcomes |= {each.at: each for each in db.session.scalars(recent)}
    newest_first = [outcomes[at] for at in sorted(outcomes, reverse=True)[:count]]
    passed = [*map(reader.passed, newest_first[:1]), *map(of_outcome, newest_first[1:])]
    return Status(job_id, reader.coming(deadline), passed, deadline.set_at)
