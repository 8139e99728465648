"""Reruns or cancels several runs at once. The preview and the action read the same plan."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Annotated, Literal, NamedTuple

import sqlalchemy as sa
from pydantic import Field

from portal.accounts import access
from portal.accounts.models import Right, User
from portal.db import db, transaction
from portal.fields import Input, RowId
from portal.isolation import isolated
from portal.scheduler.actions import manual_runs, rerun_failures
from portal.scheduler.jobs.models import lock_jobs, tree_of, with_their_boxes
from portal.scheduler.runs import history, members, reruns
from portal.scheduler.runs.models import Run, RunState
from portal.tasks.models import MAX_INLINE_ITEMS
from portal.tasks.runner import describe_refusals
from portal.timetable.words import plural

Verb = Literal["rerun", "cancel"]
_DONE = {"rerun": "Asked for a rerun of", "cancel": "Cancelled"}


class Chosen(Input):
    ids: Annotated[list[RowId], Field(min_length=1, max_length=MAX_INLINE_ITEMS)]
    repeat_succeeded: list[RowId] = Field(
        [],
        max_length=MAX_INLINE_ITEMS,
        description="Those of `ids` to rerun although they have succeeded. Any other run that has "
        "succeeded, or whose work a later run has done, is refused.",
    )


class Step(NamedTuple):
    run: Run
    only_failures: bool  # of a box or a fan-out, so that what has succeeded is not done twice


@dataclass
class Plan:
    steps: list[Step] = field(default_factory=list)
    left_out: dict[int, str] = field(default_factory=dict)  # the reason, by the run's id


def plan(actor: User, verb: Verb, chosen: Chosen) -> Plan:
    """Runs come oldest first, so that a box is planned before its members, and days in order."""
    query = history.WITH_THEIR_JOBS.where(Run.id.in_(chosen.ids))
    runs = db.session.scalars(query.order_by(Run.id)).all()
    found = Plan(
        left_out=dict.fromkeys(sorted(set(chosen.ids) - {run.id for run in runs}), "It is gone.")
    )
    taken: dict[int, int] = {}  # the chosen run for each original
    for run in runs:
        if why := _why_not(actor, verb, run, chosen, taken):
            found.left_out[run.id] = why
        else:
            taken[run.id] = taken[run.replay_of or run.id] = run.id
            found.steps.append(Step(run, verb == "rerun" and rerun_failures.applies_to(run)))
    return found


def _why_not(
    actor: User, verb: Verb, run: Run, chosen: Chosen, taken: dict[int, int]
) -> str | None:
    if not access.acts_for(actor, run.team_id, Right.OPERATE):
        return "You are not an operator or a developer of its team."
    if why := manual_runs.why_no_rerun(run) if verb == "rerun" else manual_runs.why_no_cancel(run):
        return why
    is_meant = run.state is RunState.SUCCEEDED and run.id in chosen.repeat_succeeded
    if verb == "rerun" and not is_meant and (why := reruns.why_none_is_needed(run)):
        return why
    for parent in members.outwards(run.box_run_id):
        if taken.get(parent.id) == parent.id:
            return f"It is part of run {parent.id}, which is chosen too."
    if verb == "rerun" and run.replay_of in taken:
        return f"It did the same work as run {taken[run.replay_of]}, which is chosen too."
    return None


@dataclass
class Outcome:
    ids: list[int] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)  # each message names its run

    def refuse(self, run_id: int, why: str) -> None:
        self.refused.append(f"Run {run_id}: {why}")

    def describe(self, verb: Verb) -> str:
        done = f"{_DONE[verb]} {plural(len(self.ids), 'run')}."
        return f"{done if self.ids else 'Nothing was changed.'} {describe_refusals(self.refused)}"


@transaction()
def carry_out(actor: User, verb: Verb, chosen: Chosen, now: datetime) -> Outcome:
    """A run that is refused stops no other."""
    teams = [team.id for team in access.teams_of(actor, Right.OPERATE)]
    jobs = sa.select(Run.job_id).where(Run.id.in_(chosen.ids), Run.team_id.in_(teams))
    boxes = with_their_boxes(db.session.scalars(jobs).all())
    lock_jobs(tree_of(db.session.scalars(boxes).all()))  # all at once, so that two cannot deadlock
    found, outcome = plan(actor, verb, chosen), Outcome()
    for run_id, why in found.left_out.items():
        outcome.refuse(run_id, why)
    for run_id, (run, only_failures) in [(step.run.id, step) for step in found.steps]:
        with isolated(partial(outcome.refuse, run_id)):
            if verb == "cancel":
                manual_runs.cancel(actor, run, now)
            elif only_failures:
                rerun_failures.rerun_failures(actor, run, manual_runs.Rerun(), now)
            else:
                manual_runs.rerun(actor, run, manual_runs.RunOptions(), now)
            outcome.ids.append(run_id)
    return outcome
