"""Explains to a person why each false term of a condition is false."""

from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from portal.db import db
from portal.scheduler.jobs import references
from portal.scheduler.jobs.conditions import Term
from portal.scheduler.jobs.models import Job, JobState
from portal.scheduler.runs.models import Run, RunState
from portal.scheduler.runs.run_date import RunDate
from portal.scheduler.workflow.evaluator.state import Stage
from portal.scheduler.workflow.evaluator.terms import Reader
from portal.scheduler.workflow.snapshot import Events, Snapshot


class FalseTerm(NamedTuple):
    term: str
    why: str
    run_id: int | None = None  # a run of the team's own that the explanation is about


class Explanation(NamedTuple):
    terms: list[FalseTerm]  # the first few; none if the condition holds
    total: int


def explain(job: Job, its: RunDate, box_run_id: int | None, now: datetime) -> Explanation:
    """`box_run_id` is the run of its box in which the job waits, if it does."""
    if not (condition := job.spec.condition):
        return Explanation([], 0)
    snapshot = Snapshot([job], Events(), now)
    within = snapshot.within(box_run_id, [job.id]) if box_run_id else None
    reader = snapshot.reader(job, condition, its, within)
    unmet = list(dict.fromkeys(reader.unmet))
    return Explanation(
        [
            FalseTerm(references.in_words([term], job.team_id), *_why(reader, term))
            for term in unmet[: references.NAMED]
        ],
        len(unmet),
    )


def _why(reader: Reader, term: Term) -> tuple[str, int | None]:
    if term.kind == "v":
        value = reader.value(term.name)
        return f"It is “{value.text[:100]}”." if value else "It is not set.", None
    if term.name in (reader.members or ()):
        return "It has yet to end in this run of the box.", None
    other = db.session.get_one(Job, references.id_of(term.name))
    stages = reader.stages(term, term.by_date)
    if term.kind == "n" or Stage.RUNNING in stages:
        return "It is running.", None
    if Stage.HELD in stages:
        return "It is on hold, with a run due.", None
    if other.state is JobState.DELETED:
        return "It has been deleted.", None
    why, run_id = _about_its_result(reader, term, other)
    return why, run_id if other.team_id == reader.job.team_id else None


def _about_its_result(reader: Reader, term: Term, other: Job) -> tuple[str, int | None]:
    upstream, day = reader.state.jobs[term.name], reader.date.day
    result = reader.state.results_on[day].get(term.name) if term.by_date else upstream.current
    ended = sa.select(Run).where(
        Run.job_id == other.id, Run.finished_at.is_not(None), Run.item.is_(None)
    )
    ended = ended.where(Run.business_date == day) if term.by_date else ended
    last = db.session.scalar(ended.order_by(Run.due_at.desc(), Run.id.desc()).limit(1))
    is_newer = last and last.finished_at and (result is None or last.finished_at > result.at)
    if last and is_newer and last.state is RunState.SUCCEEDED:
        if not last.counts_for_dependants:
            return (
                "Its last run succeeded, but was an extra run, which starts no dependants.",
                last.id,
            )
        if (
            not term.by_date
            and (result is None or last.id != result.run_id)
            and last.date_is_chosen
        ):
            return f"Its last run was for another day, {last.business_date}.", last.id
    if upstream.is_iced:
        return "It is on ice.", None
    if result is None:
        return f"It has no result for {day}." if term.by_date else "It has no result yet.", None
    if term.max_age and reader.state.now - result.at > term.max_age:
        return "Its last result is too old.", result.run_id
    if term.since_last_run and upstream.results <= reader.job.seen.get(term.name, 0):
        return "It has had no new result since this job last ran.", result.run_id
    return f"Its result is {result.state.replace('_', ' ')}.", result.run_id
