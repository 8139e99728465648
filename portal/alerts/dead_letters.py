"""Replaying and dismissing dead letters, which are the work that Rota has given up on."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

import sqlalchemy as sa

from portal.accounts import access, audit
from portal.accounts.models import Right, User
from portal.alerts import step_replays
from portal.alerts.models import DeadLetter, DeadLetterState
from portal.clock import utcnow
from portal.db import db, get, lock, transaction
from portal.errors import Conflict, Forbidden, Refusal
from portal.isolation import isolated
from portal.outbox import queueing
from portal.outbox.models import OutgoingMessage
from portal.scheduler.actions import manual_runs
from portal.scheduler.runs.failed_steps import FailedStep
from portal.scheduler.runs.models import Run, RunState
from portal.scheduler.runs.resources import release
from portal.tasks import models as tasks
from portal.tasks.runner import Progress, describe_refusals
from portal.timetable.words import plural

TASK = "dead letters"
Verb = Literal["replay", "dismiss"]


def visible_to(user: User) -> sa.ColumnElement[bool]:
    return (
        sa.true()
        if user.reads_every_team
        else DeadLetter.team_id.in_(access.readable_team_ids(user))
    )


def open_to(user: User) -> sa.ColumnElement[bool]:
    """Selects those that this person may replay or dismiss."""
    operated = [team.id for team in access.teams_of(user, Right.OPERATE)]
    return sa.true() if user.is_admin else DeadLetter.team_id.in_(operated)


@transaction()
def replay_or_dismiss(actor: User, dead_letter: DeadLetter, verb: Verb, now: datetime) -> None:
    if dead_letter.team_id:
        access.require_team(actor, dead_letter.team_id, Right.OPERATE)
    elif not actor.is_admin:
        raise Forbidden("This dead letter belongs to no team, so it needs an admin.")
    lock("alerts")
    db.session.refresh(dead_letter)
    if dead_letter.state is not DeadLetterState.OPEN:
        raise Conflict(f"This dead letter is already {dead_letter.state}.")
    if verb == "replay":
        _replay(actor, dead_letter, now)
    elif dead_letter.step_id:
        db.session.execute(sa.delete(FailedStep).filter_by(id=dead_letter.step_id))
    elif dead_letter.run_id:
        release.settle([dead_letter.run_id], now)
    dead_letter.state = DeadLetterState.REPLAYED if verb == "replay" else DeadLetterState.DISMISSED
    dead_letter.note = f"By {actor.email}."
    detail = f"run {dead_letter.run_id}" if dead_letter.run_id else ""
    audit.record(
        actor,
        f"dead_letter.{dead_letter.state}",
        dead_letter.title,
        now,
        detail,
        team_id=dead_letter.team_id,
        job_id=dead_letter.job_id,
    )


def _replay(actor: User, dead_letter: DeadLetter, now: datetime) -> None:
    if dead_letter.run_id:
        run = db.session.get_one(Run, dead_letter.run_id)
        if run.state is RunState.SUCCEEDED:
            raise Conflict("This run needs no replay: its worker came back and reported a success.")
        dead_letter.replay_run_id = manual_runs.rerun(actor, run, manual_runs.RunOptions(), now).id
    elif dead_letter.step_id:
        step_replays.replay(actor, get(FailedStep, dead_letter.step_id, "step any more"), now)
    elif dead_letter.message_id:
        queueing.enqueue(get(OutgoingMessage, dead_letter.message_id, "message any more"), now)
    else:
        task = get(tasks.Task, dead_letter.task_id, "request any more")
        task.tries = 0
        tasks.queue(task, now)


@dataclass
class Settled:
    ids: list[int] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)  # each message names its dead letter


def _settle_one_of_many(actor: User, dead_letter_id: int, verb: Verb, now: datetime) -> None:
    dead_letter = get(DeadLetter, dead_letter_id, "dead letter")
    name = (
        f"{dead_letter.title}, run {dead_letter.run_id}"
        if dead_letter.run_id
        else dead_letter.title
    )
    try:
        replay_or_dismiss(actor, dead_letter, verb, now)
    except Refusal as refusal:
        raise Conflict(f"{name}: {refusal.message}") from None


def describe_outcome(verb: Verb, count: int, refused: list[str]) -> str:
    done = f"{verb.capitalize()}ed {plural(count, 'dead letter')}."
    return f"{done if count else 'Nothing was changed.'} {describe_refusals(refused)}".strip()


@transaction()
def replay_or_dismiss_group(
    actor: User, cause: str, verb: Verb, now: datetime
) -> Settled | tasks.Task:
    """Replays or dismisses the open dead letters with this cause, or starts a task if they are many.

    A dead letter that is refused stays open, and the rest go on.
    """
    group = sa.select(DeadLetter.id).where(
        open_to(actor), DeadLetter.state == DeadLetterState.OPEN, DeadLetter.cause == cause
    )
    ids = db.session.scalars(group.order_by(DeadLetter.id)).all()
    if len(ids) > tasks.MAX_INLINE_ITEMS:
        title = f"{verb.capitalize()} {plural(len(ids), 'dead letter')}"
        return tasks.submit(
            actor,
            TASK,
            title,
            {"ids": ids, "verb": verb},
            now,
            total=len(ids),
            link="/dead-letters",
        )
    settled = Settled()
    for each in ids:
        with isolated(settled.refused.append):
            _settle_one_of_many(actor, each, verb, now)
            settled.ids.append(each)
    return settled


def work(progress: Progress) -> str:
    """The handler of the task that `replay_or_dismiss_group` starts."""
    args, owner = progress.task.args, progress.task.owner
    refused = progress.each(
        args["ids"], lambda each: _settle_one_of_many(owner, each, args["verb"], utcnow())
    )
    return describe_outcome(args["verb"], len(args["ids"]) - len(refused), refused)
