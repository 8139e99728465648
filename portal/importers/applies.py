"""Plans and applies a team's YAML files. An apply is all or nothing, and has one approval."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Annotated, Any, TypeVar

import sqlalchemy as sa
from pydantic import Field

from portal.accounts import access, audit
from portal.accounts.models import Right, Team, User
from portal.clock import utcnow
from portal.db import db, transaction
from portal.errors import Conflict, Invalid
from portal.fields import Input, Line, Required, Slug
from portal.importers import carrying_out, summary
from portal.importers.carrying_out import PreparedPlan
from portal.importers.drafts import Findings, Place, Reading
from portal.importers.models import Apply
from portal.importers.planner.plan import Plan
from portal.importers.planner.state import Request
from portal.importers.reading import MAX_FILES, File, read_yaml
from portal.importers.summary import Summary
from portal.importers.writing import is_recorded
from portal.runtime.garbage import collection_paused
from portal.scheduler.jobs import approvals
from portal.scheduler.jobs.approvals import Approval, Verdict

T = TypeVar("T")

KEPT = timedelta(days=90)  # the audit trail keeps what each did for longer
MAX_ERRORS = 50


class Definitions(Input):
    files: list[File] = Field(min_length=1, max_length=MAX_FILES)
    source: Annotated[Line, Field(max_length=1000), Required] = Field(
        description="A name for these files, such as their repository and folder."
    )
    commit: Annotated[Line, Field(max_length=100)] | None = None
    team: Slug | None = Field(None, description="For files that name no team.")
    prune: bool = Field(False, description="Delete what came from this source, and has left it.")
    overwrite: bool = Field(False, description="Replace drift, and take over from other sources.")
    fingerprint: Annotated[Line, Field(max_length=64)] | None = Field(
        None, description="A plan's fingerprint. The apply is refused if its plan differs."
    )

    def request(self, actor: User, now: datetime) -> Request:
        return Request(now, actor.email, actor.is_admin, self.overwrite, self.source, self.prune)


def _refuse_errors(found: Findings) -> None:
    if errors := found.refusals:
        lines = [f"{it.place}: {it.message}".removeprefix(": ") for it in errors[:MAX_ERRORS]]
        lines += [f"There are {len(errors) - MAX_ERRORS:,} more."] if errors[MAX_ERRORS:] else []
        raise Invalid("\n".join(lines), "files")


def _read(actor: User, given: Definitions, now: datetime, right: Right) -> tuple[Team, Reading]:
    reading = read_yaml(given.files, Reading(now.date()))
    # `rota export > file` leaves such a file when it fails.
    for file in (file for file in given.files if given.prune and not file.text.strip()):
        message = "This file is empty, so a prune would delete all that it had. Remove it, or write jobs: [] in it."
        reading.refuse(Place(file.name), message)
    _refuse_errors(reading)
    if given.team and reading.team not in (None, given.team):
        raise Invalid(f"The files are for the team {reading.team}, not {given.team}.", "team")
    return access.chosen_team(actor, given.team or reading.team, right), reading


@collection_paused()
def plan(actor: User, given: Definitions, now: datetime) -> Summary:
    team, reading = _read(actor, given, now, Right.READ)
    made = carrying_out.preview(team, reading, given.request(actor, now))
    _refuse_errors(made)
    return summary.summarize(made)


def _require_possible(made: Plan) -> None:
    _refuse_errors(made)
    if made.obstacles:
        raise Conflict("\n".join(["Nothing was applied.", *made.obstacles[:MAX_ERRORS]]))


@collection_paused()
def apply(
    actor: User,
    given: Definitions,
    now: datetime,
    answer: Callable[[Callable[[], tuple[Summary, Apply | None]]], T],
) -> T:
    """Plans the files and writes the plan, and returns what `answer` returns.

    `answer` is given the function that commits, so that it can store its reply in the same
    transaction. That function returns the plan's summary and the apply's record, which is None if
    nothing changed.
    """
    team, reading = _read(actor, given, now, Right.EDIT)

    def write(prepared: PreparedPlan) -> T:
        shown = summary.summarize(prepared.plan)
        stored = shown.model_dump(mode="json")
        return answer(lambda: (shown, _commit(actor, given, prepared, stored, now)))

    return carrying_out.carry_out(actor, team, reading, given.request(actor, now), write)


@transaction()
def _commit(
    actor: User, given: Definitions, prepared: PreparedPlan, shown: dict[str, Any], now: datetime
) -> Apply | None:
    made, team_id = prepared.plan, prepared.plan.team.id
    _require_possible(made)
    carrying_out.require_fingerprint(made, given.fingerprint, "Plan again.")
    prepared.lock()
    _withdraw_earlier(team_id, given.source, now)
    if not (made.changes or made.forgotten or any(is_recorded(made, it) for it in made.steps)):
        return None
    record = Apply(team_id=team_id, author_id=actor.id, source=given.source, commit=given.commit)
    record.created_at, record.counts, record.summary = now, shown["counts"], shown
    db.session.add(record)
    db.session.flush()
    if made.approval:
        record.definitions = given.model_dump()
        approvals.ask(actor, made.approval, now, team_id=team_id, apply_id=record.id)
        record_audit(actor, "proposed", record, now)
    else:
        take_effect(prepared, record)
    return record


def take_effect(prepared: PreparedPlan, record: Apply) -> None:
    now = utcnow()  # planning may have taken seconds, and the change must not reach into the past
    prepared.writer.write(now, commit=record.commit)
    record.applied_at, record.definitions = now, None
    record_audit(record.author, "applied", record, now)


def _withdraw_earlier(team_id: int, source: str, now: datetime) -> None:
    """An apply that still waits is outdated by a newer one from its source."""
    waits = sa.exists().where(Approval.apply_id == Apply.id, Approval.verdict == Verdict.PENDING)
    for each in db.session.scalars(
        sa.select(Apply).filter_by(team_id=team_id, source=source).where(waits)
    ).all():
        approvals.supersede(now, team_id=team_id, apply_id=each.id)
        each.definitions = None
    old = sa.delete(Apply).filter_by(team_id=team_id).where(Apply.created_at < now - KEPT, ~waits)
    db.session.execute(old.execution_options(synchronize_session=False))


def record_audit(actor: User, verb: str, record: Apply, now: datetime, reason: str = "") -> None:
    detail = [
        f"apply {record.id}",
        record.commit and f"commit {record.commit}",
        record.counts,
        reason,
    ]
    subject, said = record.source, "; ".join(filter(None, detail))
    audit.record(actor, f"definitions.{verb}", subject, now, said, team_id=record.team_id)
