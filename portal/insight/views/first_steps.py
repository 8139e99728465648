"""The checklist that guides the first admin through setting Rota up."""

from typing import NamedTuple

import sqlalchemy as sa
from flask import Blueprint

from portal.accounts.models import Role, Team, User
from portal.db import db
from portal.desk.models import Query
from portal.desk.staffing_models import Advisor
from portal.outbox import mail
from portal.scheduler.jobs.models import Job
from portal.web.access import actor, may_open

blueprint = Blueprint("first_steps", __name__)


class Step(NamedTuple):
    label: str
    endpoint: str
    done: bool


@blueprint.app_template_global()
def first_steps() -> list[Step]:
    """The list is empty once there is a colleague and a job or query, as the rest is optional."""
    if not actor().is_admin:
        return []
    others = (User.id != actor().id) & ~User.is_service
    job, colleague, team, no_grant, rota, query = db.session.execute(
        sa.select(
            sa.select(Job.id).exists(),
            sa.select(User.id).where(others).exists(),
            sa.select(Team.id).offset(1).exists(),
            sa.select(Team.id).where(~Team.grants.any()).exists(),
            sa.select(Advisor.user_id)
            .join(User)
            .where(User.active_with_role(Role.ADVISOR))
            .exists(),
            sa.select(Query.number).exists(),
        )
    ).one()
    if colleague and (job or query):
        return []
    steps = [
        Step("Add a team", "teams.index", team),
        Step("Let each team run scripts", "teams.index", team and not no_grant),
        Step("Set a mail server", "mail.show", mail.is_configured()),
        Step("Invite a colleague", "people.invite", colleague),
        Step("Give an advisor a rota", "rotas.index", rota),
        Step("Schedule a job", "job_editor.new", job),
    ]
    return [step for step in steps if may_open(step.endpoint)]
