"""Who may read or change a job, and the audit entry for a change."""

import uuid
from datetime import datetime

from portal.accounts import access, audit
from portal.accounts.models import User
from portal.db import get
from portal.scheduler.jobs.models import Job, lock_job


def own_job(user: User, job_id: uuid.UUID) -> Job:
    job = get(Job, job_id, "job")
    access.require_team(user, job.team_id)
    return job


def authorize_and_lock(actor: User, job: Job) -> None:
    """Every action on a job begins with this."""
    access.require_team(actor, job.team_id)
    lock_job(job)


def record_audit(actor: User | str, verb: str, job: Job, now: datetime, detail: str = "") -> None:
    audit.record(
        actor, f"job.{verb}", job.full_name, now, detail, team_id=job.team_id, job_id=job.id
    )
