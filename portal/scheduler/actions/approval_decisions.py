"""Approving and rejecting."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from portal.accounts import audit
from portal.accounts.models import User
from portal.db import db, lock, transaction
from portal.errors import Conflict, Forbidden
from portal.fields import Input, Line, Required
from portal.runtime.encryption import decrypt
from portal.scheduler.actions import editing, manual_runs
from portal.scheduler.jobs import job_access, secrets, variables, versions
from portal.scheduler.jobs.approvals import Approval, Verdict
from portal.scheduler.jobs.models import JobState


class Rejection(Input):
    reason: Annotated[Line, Field(max_length=500), Required]


@transaction()
def approve(actor: User, approval: Approval, now: datetime) -> None:
    sealed = _decide(actor, approval, Verdict.APPROVED, now)
    if approval.job and approval.version:
        editing.approve(approval.job, versions.version_of(approval.job, approval.version), now)
    elif approval.variable_name and sealed:
        variables.store(
            approval.asker, approval.team_id, approval.variable_name, decrypt(sealed), now
        )
    elif approval.run_id:
        manual_runs.release(approval.run_id, actor, now)
    elif approval.secret_name and sealed:
        secrets.store(approval.asker, approval.team_id, approval.secret_name, sealed, now)


@transaction()
def reject(actor: User, approval: Approval, given: Rejection, now: datetime) -> None:
    _decide(actor, approval, Verdict.REJECTED, now, given.reason)
    if approval.job and approval.version:
        if approval.job.live_version:
            editing.show(approval.job, approval.job.live_version)
        else:
            approval.job.rejected = True
        approval.job.imported_as = None  # so that importing it again asks again
    elif approval.run_id:
        manual_runs.refuse(approval.run_id, f"Rejected by {actor.email}: {given.reason}", now)


def _decide(
    actor: User, approval: Approval, verdict: Verdict, now: datetime, reason: str = ""
) -> bytes | None:
    """Returns a secret's proposed value, which is kept no longer."""
    if not approval.open_to(actor):
        who = "an admin" if approval.admin_only else "a member of the team or an admin"
        raise Forbidden(f"This needs {who}, other than the person who asked.")
    if approval.job:
        job_access.authorize_and_lock(actor, approval.job)
    else:
        lock(f"team values {approval.team_id}")
    db.session.refresh(approval)
    if approval.verdict is not Verdict.PENDING:
        newer = approval.verdict is Verdict.SUPERSEDED
        said = (
            "out of date, as there has been a newer change"
            if newer
            else f"already {approval.verdict}"
        )
        raise Conflict(f"This request is {said}.")
    if approval.job and approval.job.state is JobState.DELETED:
        raise Conflict("This job is deleted.")
    sealed, approval.sealed = approval.sealed, None
    approval.verdict, approval.reason = verdict, reason
    approval.decided_by, approval.decided_at = actor.email, now
    if approval.job:
        what = f"version {approval.version}" if approval.version else f"run {approval.run_id}"
        job_access.record_audit(
            actor, verdict, approval.job, now, f"{what}: {reason}" if reason else what
        )
    else:
        kind, name = (
            ("secret", approval.secret_name)
            if approval.secret_name
            else ("global", approval.variable_name or "")
        )
        audit.record(actor, f"{kind}.{verdict}", name, now, reason, team_id=approval.team_id)
    return sealed
