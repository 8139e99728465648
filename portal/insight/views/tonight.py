"""The first page, which answers “is tonight all right?”."""

from datetime import timedelta
from typing import Annotated, Any

from flask import Blueprint, Response
from pydantic import BaseModel, Field

from portal.accounts import access
from portal.accounts.models import Right
from portal.clock import utcnow
from portal.fields import AnyCase, Line
from portal.insight.tonight import overview, timeline
from portal.runtime import heartbeats
from portal.scheduler.runs.admission.wait_reasons import WaitReasons
from portal.web.access import actor, viewers
from portal.web.forms import Form
from portal.web.pages import polled_part

blueprint = Blueprint("tonight", __name__)
blueprint.add_app_template_filter(heartbeats.machine_of)


class _View(BaseModel):
    team: Annotated[Line, AnyCase] = ""
    hours: int = Field(12, ge=1, le=48)


@blueprint.get("/tonight")
@viewers
def show() -> Response:
    form, now, part = Form.from_query(), utcnow(), polled_part()
    view, own = form.parse(_View), access.teams_of(actor(), Right.READ)
    if view.team not in [team.name for team in own]:  # it may have been renamed meanwhile
        view.team = ""
    teams = [team.id for team in own if view.team in ("", team.name)]
    context: dict[str, Any] = {"view": view, "teams": [team.name for team in own]}
    if part in (None, "live_now"):
        context["night"] = overview.read(actor(), teams, bool(view.team), now)
        context["reason"] = WaitReasons(now)
    if part in (None, "live_timeline"):
        context["timeline"] = timeline.build(teams, now, timedelta(hours=view.hours))
    return form.page("tonight/show.html", **context)
