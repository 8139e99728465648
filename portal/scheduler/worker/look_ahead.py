"""Reads runs before they are due, so that shells can be started for them.

What it finds is only a guess at what the claim will find, and decides nothing about any run.
"""

from collections.abc import Collection

import sqlalchemy as sa

from portal.accounts.models import Grant
from portal.db import db, list_parameter
from portal.executor.grants import SANDBOX
from portal.scheduler.jobs.body import shared_spec
from portal.scheduler.jobs.models import Version
from portal.scheduler.runs.admission import candidates
from portal.scheduler.runs.models import Run

_QUERY = (
    sa.select(Run.id, Grant.account, candidates.BODY)
    .join(Version, (Version.job_id == Run.job_id) & (Version.number == Run.version))
    .join(Grant, (Grant.team_id == Run.team_id) & (Grant.pool == Run.pool))
    .where(Run.id.in_(list_parameter("ids")))
)


def accounts_of(run_ids: Collection[int]) -> dict[int, str | None]:
    """Returns the account of each of these runs that would start a shell outside a sandbox.

    It also leaves their bodies parsed, which their claims would otherwise have to do.
    """
    return {
        run_id: account
        for run_id, account, body in db.session.connection().execute(_QUERY, {"ids": run_ids})
        if shared_spec(body).payload.needs_grant and account != SANDBOX
    }
