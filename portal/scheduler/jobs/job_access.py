"""Who may read or change a job, and the audit entry for a change."""

import uuid
from collections.abc import Collection
from datetime import datetime

import sqlalchemy as sa

from portal.accounts import access, audit
from portal.accounts.models import Right, Team, User
from portal.db import db, get
from portal.scheduler.jobs.models import Job, lock_job


def own_job(user: User, job_id: uuid.UUID, right: Right = Right.EDIT) -> Job:
    job = get(Job, job_id, "job")
    access.require_team(user, job.team_id, right)
    return job


def authorize_and_lock(actor: User, job: Job, right: Right = Right.EDIT) -> None:
    """Every action on a job begins with this."""
    access.require_team(actor, job.team_id, right)
    lock_job(job)


def record_audit(actor: User | str, verb: str, job: Job, now: datetime, detail: str = "") -> None:
    audit.record(
        actor, f"job.{verb}", job.full_name, now, detail, team_id=job.team_id, job_id=job.id
    )


def record_audit_for_all(
    actor: User, verb: str, ids: Collection[uuid.UUID], now: datetime, detail: str = ""
) -> None:
    """Records an audit entry for each of these jobs, which must all belong to one team."""
    query = sa.select(Job.id, Job.name, Team.id, Team.name).join(Team).where(Job.id.in_(ids))
    rows = db.session.execute(query.order_by(Job.name_key)).all()
    subjects = [(job_id, f"{team}/{name}", detail) for job_id, name, _, team in rows]
    audit.record_for_jobs(actor, f"job.{verb}", rows[0][2], subjects, now)
