"""Approving and rejecting requests for approval."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from portal.accounts import audit
from portal.accounts.models import User
from portal.db import db, transaction
from portal.errors import Conflict, Forbidden
from portal.fields import Input, Line, Required
from portal.runtime.encryption import decrypt
from portal.scheduler.actions import editing, lifecycle, manual_runs, set_values
from portal.scheduler.jobs import job_access, versions
from portal.scheduler.jobs.approvals import Approval, Verdict
from portal.scheduler.jobs.models import JobState
from portal.scheduler.jobs.team_values import Global, Secret, TeamValue


class Rejection(Input):
    reason: Annotated[Line, Field(max_length=500), Required]


@transaction()
def approve(actor: User, approval: Approval, now: datetime) -> None:
    sealed = _decide(actor, approval, Verdict.APPROVED, now)
    if approval.job and approval.version:
        editing.approve(approval.job, versions.version_of(approval.job, approval.version), now)
    elif approval.job and approval.deletes:
        lifecycle.delete_as_approved(approval.asker, actor, approval.job, now)
    elif approval.run_id:
        manual_runs.approve(approval.run_id, actor, now)
    elif sealed:
        kind, name = _value_of(approval)
        set_values.store(approval.asker, kind, approval.team_id, name, decrypt(sealed), now)


@transaction()
def reject(actor: User, approval: Approval, given: Rejection, now: datetime) -> None:
    """Whoever asked for a delete may reject it too, which withdraws it."""
    _decide(actor, approval, Verdict.REJECTED, now, given.reason)
    if approval.job and approval.version:
        if approval.job.live_version:
            versions.make_current(approval.job, approval.job.live_version)
        else:
            approval.job.rejected = True
    elif approval.run_id:
        manual_runs.stop(approval.run_id, f"Rejected by {actor.email}: {given.reason}", now)


def require_open(actor: User, approval: Approval, verdict: Verdict) -> None:
    """Refuses unless this person may give it that verdict now."""
    withdraws = verdict is Verdict.REJECTED and approval.can_be_withdrawn_by(actor)
    if not (withdraws or approval.open_to(actor)):
        who = "an admin" if approval.admin_only else "a developer of the team or an admin"
        if actor.is_service:
            raise Forbidden(f"This needs {who}. A service account approves nothing.")
        if approval.asker.is_service and approval.team.second_approval:
            raise Forbidden(f"This needs {who}, other than whoever made the token that asked.")
        raise Forbidden(f"This needs {who}, other than the person who asked.")
    if approval.verdict is not Verdict.PENDING:
        newer = approval.verdict is Verdict.SUPERSEDED
        state = (
            "out of date, as there has been a newer change"
            if newer
            else f"already {approval.verdict}"
        )
        raise Conflict(f"This request is {state}.")


def record_verdict(
    actor: User, approval: Approval, verdict: Verdict, now: datetime, reason: str = ""
) -> None:
    require_open(actor, approval, verdict)
    if approval.job:
        job_access.authorize_and_lock(actor, approval.job)
    else:
        set_values.lock_values(approval.team_id)
    db.session.refresh(approval)
    # Someone else may have decided it during the wait for the lock.
    require_open(actor, approval, verdict)
    if approval.job and approval.job.state is JobState.DELETED:
        raise Conflict("This job is deleted.")
    approval.verdict, approval.reason = verdict, reason
    approval.decided_by, approval.decided_at = actor.email, now


def _decide(
    actor: User, approval: Approval, verdict: Verdict, now: datetime, reason: str = ""
) -> bytes | None:
    """Records the verdict. Returns any proposed value, which the request no longer keeps."""
    assert approval.apply_id is None, "importers/apply_approvals.py decides on an apply"
    record_verdict(actor, approval, verdict, now, reason)
    sealed, approval.sealed = approval.sealed, None
    if approval.job:
        what = f"version {approval.version}" if approval.version else f"run {approval.run_id}"
        what = "the delete" if approval.deletes else what
        job_access.record_audit(
            actor, verdict, approval.job, now, f"{what}: {reason}" if reason else what
        )
    else:
        kind, name = _value_of(approval)
        audit.record(actor, f"{kind.noun}.{verdict}", name, now, reason, team_id=approval.team_id)
    return sealed


def _value_of(approval: Approval) -> tuple[type[TeamValue], str]:
    if approval.secret_name:
        return Secret, approval.secret_name
    return Global, approval.variable_name or ""
