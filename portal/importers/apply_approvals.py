"""Approving and rejecting an apply that waits."""

from datetime import datetime

from portal.accounts import access
from portal.accounts.models import User
from portal.db import get, transaction
from portal.errors import Conflict
from portal.fields import parse
from portal.importers import applies, carrying_out
from portal.importers.applies import Definitions
from portal.importers.carrying_out import PreparedPlan, StalePlan
from portal.importers.drafts import Reading
from portal.importers.models import Apply
from portal.importers.reading import read_yaml
from portal.runtime.garbage import collection_paused
from portal.scheduler.actions.approval_decisions import Rejection, record_verdict, require_open
from portal.scheduler.jobs.approvals import Approval, Verdict


@collection_paused()
def approve(actor: User, approval: Approval, now: datetime) -> None:
    """The files are planned again, as their author, and must still do what was shown."""
    require_open(actor, approval, Verdict.APPROVED)
    record = get(Apply, approval.apply_id, "apply")
    author, given = record.author, parse(Definitions, record.definitions)
    if not (author.active and access.acts_for(author, record.team_id)):
        raise Conflict(f"{author.name} has left the team. Someone else must apply the files again.")
    advice = f"Ask {author.name} to apply the files again."

    def write(prepared: PreparedPlan) -> None:
        plan = prepared.plan
        if problems := [*(each.message for each in plan.refusals), *plan.obstacles]:
            raise StalePlan(f"{problems[0]} {advice}")
        why = f"The team's definitions have changed since it was made. {advice}"
        carrying_out.require_fingerprint(plan, record.summary["fingerprint"], why)
        with transaction():
            prepared.lock()
            record_verdict(actor, approval, Verdict.APPROVED, now)
            applies.record_audit(actor, "approved", record, now)
            applies.take_effect(prepared, record)

    reading = read_yaml(given.files, Reading(now.date()))
    with author.limited_as(approval):
        request = given.request(author, now)
    carrying_out.carry_out(author, record.team, reading, request, write)


@transaction()
def reject(actor: User, approval: Approval, given: Rejection, now: datetime) -> None:
    record_verdict(actor, approval, Verdict.REJECTED, now, given.reason)
    record = get(Apply, approval.apply_id, "apply")
    record.definitions = None
    applies.record_audit(actor, "rejected", record, now, given.reason)
