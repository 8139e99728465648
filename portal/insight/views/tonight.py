"""The first page, which answers “is tonight all right?”."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Annotated, Any

import sqlalchemy as sa
from flask import Blueprint, Response
from pydantic import BaseModel, Field

from portal.accounts import access
from portal.accounts.models import Right
from portal.alerts import acknowledging, dead_letters
from portal.alerts.models import DeadLetter, DeadLetterState, Incident
from portal.clock import utcnow
from portal.db import db
from portal.fields import AnyCase, Line
from portal.insight import predictions
from portal.insight.tonight import attention, timeline
from portal.scheduler.actions import manual_runs, rerun_failures
from portal.scheduler.runs.admission.wait_reasons import WaitReasons
from portal.scheduler.runs.attempts import output
from portal.web.access import actor, viewers
from portal.web.forms import Form
from portal.web.pages import polled_part

blueprint = Blueprint("tonight", __name__)

SHOWN_CAUSES = 3
CHECKED_FOR_OVERRUNS = 100  # of the runs that have gone on longest


class _View(BaseModel):
    team: Annotated[Line, AnyCase] = ""
    hours: int = Field(12, ge=1, le=48)


@blueprint.get("/tonight")
@viewers
def show() -> Response:
    form, now, part = Form.from_query(), utcnow(), polled_part()
    view, own = form.parse(_View), access.teams_of(actor(), Right.READ)
    teams = [team.id for team in own]
    if view.team:
        teams = [access.chosen_team(actor(), view.team, Right.READ).id]
    context: dict[str, Any] = {"view": view, "teams": [team.name for team in own]}
    if part in (None, "live_now"):
        context |= _as_things_stand(teams, bool(view.team), now)
    if part in (None, "live_timeline"):
        context["timeline"] = timeline.build(teams, now, timedelta(hours=view.hours))
    return form.page("tonight/show.html", **context)


def _as_things_stand(teams: Collection[int], is_narrowed: bool, now: datetime) -> dict[str, Any]:
    failures, late = attention.failures(teams), attention.late(teams, now)
    failed = [run for it in failures.shown for run in (it.run, *it.causes[:SHOWN_CAUSES])]
    running = attention.running(teams, CHECKED_FOR_OVERRUNS)
    usual = predictions.expectations(list({run.job_id for run in running.shown}))
    alerts, letters = acknowledging.open_for(actor()), dead_letters.visible_to(actor())
    if is_narrowed:
        alerts = alerts.where(Incident.team_id.is_(None) | Incident.team_id.in_(teams))
        letters = DeadLetter.team_id.in_(teams)
    open_letters = sa.select(sa.func.count()).where(
        letters, DeadLetter.state == DeadLetterState.OPEN
    )
    return {
        "failures": failures,
        "shown_causes": SHOWN_CAUSES,
        "last_lines": output.last_lines([run.id for run in failed]),
        "from_failures": {
            each.run.id
            for each in failures.shown
            if each.causes or rerun_failures.applies_to(each.run)
        },
        "being_rerun": manual_runs.reruns_under_way(failed),
        "followers": attention.followers({it.job_id for it in (*failed, *dict(late.shown))}),
        "late": late,
        "overruns": [
            run for run in running.shown if (its := usual.get(run.job_id)) and its.is_overrun(run)
        ],
        "at_risk": attention.alerts(alerts, of_deadlines=True),
        "alerts": attention.alerts(alerts, of_deadlines=False),
        "running": running,
        "usual": usual,
        "waiting": attention.count_waiting(teams),
        "dead_letters": db.session.scalar(open_letters),
        "reason": WaitReasons(now),
        "shown": attention.SHOWN,
    }
