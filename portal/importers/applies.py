"""Plans and applies a team's YAML files. An apply is all or nothing, and has one approval."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Annotated, TypeVar

import sqlalchemy as sa
from pydantic import Field

from portal.accounts import access, audit
from portal.accounts.models import Team, User
from portal.clock import utcnow
from portal.db import db, get, transaction
from portal.errors import Conflict, Invalid
from portal.fields import Input, Line, Required, Slug, parse
from portal.importers import carrying_out, summary
from portal.importers.carrying_out import Pending
from portal.importers.drafts import Finding, Reading
from portal.importers.models import Apply
from portal.importers.planner.plan import Plan
from portal.importers.planner.state import Request
from portal.importers.reading import MAX_FILES, File, read_yaml
from portal.importers.summary import Summary
from portal.importers.writing import is_recorded
from portal.runtime.garbage import collection_paused
from portal.scheduler.actions import approval_decisions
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
        None, description="That of a plan. The apply is refused if its plan is another."
    )

    def request(self, actor: User, now: datetime) -> Request:
        return Request(now, actor.email, actor.is_admin, self.overwrite, self.source, self.prune)


def _refuse_errors(findings: list[Finding]) -> None:
    if errors := [it for it in findings if it.level == "refused"]:
        lines = [f"{it.place}: {it.message}".removeprefix(": ") for it in errors[:MAX_ERRORS]]
        lines += [f"There are {len(errors) - MAX_ERRORS:,} more."] if errors[MAX_ERRORS:] else []
        raise Invalid("\n".join(lines), "files")


def _read(actor: User, given: Definitions, now: datetime) -> tuple[Team, Reading]:
    reading = read_yaml(given.files, Reading(now.date()))
    _refuse_errors(reading.findings)
    if given.team and reading.team not in (None, given.team):
        raise Invalid(f"The files are for the team {reading.team}, not {given.team}.", "team")
    return access.chosen_team(actor, given.team or reading.team), reading


@collection_paused()
def plan(actor: User, given: Definitions, now: datetime) -> Summary:
    team, reading = _read(actor, given, now)
    made = carrying_out.preview(team, reading, given.request(actor, now))
    _refuse_errors(made.findings)
    return summary.summarize(made)


def _require_possible(made: Plan) -> None:
    _refuse_errors(made.findings)
    if made.obstacles:
        raise Conflict("\n".join(["Nothing was applied.", *made.obstacles[:MAX_ERRORS]]))


@collection_paused()
def apply(
    actor: User,
    given: Definitions,
    now: datetime,
    answer: Callable[[Callable[[], tuple[Summary, Apply | None]]], T],
) -> T:
    """`answer` is handed the transaction to run, so that it can store its reply within it.

    That gives the plan and its record. An apply that changes nothing at all has no record.
    """
    team, reading = _read(actor, given, now)

    def write(pending: Pending) -> T:
        made = pending.plan
        shown = summary.summarize(made)
        stored = shown.model_dump(mode="json")

        @transaction()
        def commit() -> tuple[Summary, Apply | None]:
            _require_possible(made)
            carrying_out.require_fingerprint(made, given.fingerprint, "Plan again.")
            pending.lock()
            _withdraw_earlier(team, given.source, now)
            if not (
                made.changes or made.forgotten or any(is_recorded(made, it) for it in made.steps)
            ):
                return shown, None
            record = Apply(
                team_id=team.id,
                author_id=actor.id,
                source=given.source,
                commit=given.commit,
                created_at=now,
                counts=shown.counts,
                summary=stored,
            )
            db.session.add(record)
            db.session.flush()
            if made.required:
                record.definitions = given.model_dump() | {"team": None}
                approvals.ask(actor, made.required, now, team_id=team.id, apply_id=record.id)
                _record_audit(actor, "proposed", record, now)
            else:
                _take_effect(pending, record)
            return shown, record

        return answer(commit)

    return carrying_out.carry_out(actor, team, reading, given.request(actor, now), write)


def _take_effect(pending: Pending, record: Apply) -> None:
    now = utcnow()  # planning may have taken seconds, and the change must not reach into the past
    pending.writer.write(now, commit=record.commit)
    record.applied_at, record.definitions = now, None
    _record_audit(record.author, "applied", record, now)


def _withdraw_earlier(team: Team, source: str, now: datetime) -> None:
    """An apply that still waits is outdated by a newer one from its source."""
    waits = sa.exists().where(Approval.apply_id == Apply.id, Approval.verdict == Verdict.PENDING)
    for each in db.session.scalars(
        sa.select(Apply).filter_by(team_id=team.id, source=source).where(waits)
    ).all():
        approvals.supersede(now, team_id=team.id, apply_id=each.id)
        each.definitions = None
    old = sa.delete(Apply).filter_by(team_id=team.id).where(Apply.created_at < now - KEPT, ~waits)
    db.session.execute(old.execution_options(synchronize_session=False))


def _record_audit(actor: User, verb: str, record: Apply, now: datetime, reason: str = "") -> None:
    detail = [
        f"apply {record.id}",
        record.commit and f"commit {record.commit}",
        record.counts,
        reason,
    ]
    subject, said = record.source, "; ".join(filter(None, detail))
    audit.record(actor, f"definitions.{verb}", subject, now, said, team_id=record.team_id)


@collection_paused()
def approve(actor: User, approval: Approval, now: datetime) -> None:
    """Approves a request of any kind. An apply is planned again, and must still do what was shown."""
    if approval.apply_id is None:
        approval_decisions.approve(actor, approval, now)
        return
    approval_decisions.require_open(actor, approval)
    record = get(Apply, approval.apply_id, "apply")
    author, given = record.author, parse(Definitions, record.definitions)
    advice = f"Ask {author.name} to apply the files again."
    if not (author.active and access.acts_for(author, record.team_id)):
        raise Conflict(f"{author.name} has left the team. Someone else must apply the files again.")
    reading = read_yaml(given.files, Reading(now.date()))

    def write(pending: Pending) -> None:
        made = pending.plan
        if problems := [*(it.message for it in made.refusals), *made.obstacles]:
            raise carrying_out.Stale(f"{problems[0]} {advice}")
        why = f"The team's definitions have changed since it was made. {advice}"
        carrying_out.require_fingerprint(made, record.summary["fingerprint"], why)
        with transaction():
            pending.lock()
            approval_decisions.record_verdict(actor, approval, Verdict.APPROVED, now)
            _record_audit(actor, "approved", record, now)
            _take_effect(pending, record)

    carrying_out.carry_out(author, record.team, reading, given.request(author, now), write)


@transaction()
def reject(
    actor: User, approval: Approval, given: approval_decisions.Rejection, now: datetime
) -> None:
    """Rejects a request of any kind."""
    if approval.apply_id is None:
        approval_decisions.reject(actor, approval, given, now)
        return
    approval_decisions.record_verdict(actor, approval, Verdict.REJECTED, now, given.reason)
    record = get(Apply, approval.apply_id, "apply")
    record.definitions = None
    _record_audit(actor, "rejected", record, now, given.reason)
