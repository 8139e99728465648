"""Open alerts, and acknowledging one, in the pages and in the API."""

import uuid
from collections.abc import Sequence
from typing import Any

from flask import Blueprint, Response
from pydantic import Field

from portal.accounts.models import Role, Scope
from portal.alerts import acknowledging
from portal.alerts.acknowledging import Acknowledgement
from portal.alerts.models import Incident, IncidentKind
from portal.alerts.views.alerts import rule_readers
from portal.clock import utcnow
from portal.db import db, get
from portal.fields import Moment
from portal.scheduler.jobs.models import Job
from portal.web.access import OPERATORS, actor, allow
from portal.web.api import Output, api_blueprint, list_of
from portal.web.forms import Form
from portal.web.pages import redirect_to
from portal.web.paging import Paging, paged

blueprint = Blueprint("incidents", __name__, url_prefix="/alerts/open")
api = api_blueprint("incidents")

responders = allow(*OPERATORS, Role.MANAGER, scope=Scope.RUN)


class IncidentInfo(Output):
    id: int
    kind: IncidentKind
    job_id: uuid.UUID | None
    title: str
    detail: str
    count: int
    opened_at: Moment
    withheld: bool = Field(description="Nobody has been told of it, as its job was silenced.")
    acknowledged_by: str | None
    acknowledged_at: Moment | None
    acknowledgement: str | None = Field(description="The reason that they gave.")


@blueprint.app_template_global()
def open_incidents(limit: int, job: Job | None = None) -> Sequence[Incident]:
    """Incidents that nobody has acknowledged come first."""
    query = acknowledging.open_for(actor())
    query = query.where(Incident.job_id == job.id) if job else query
    order = (Incident.acknowledged_by.is_not(None), Incident.withheld, Incident.id.desc())
    return db.session.scalars(query.order_by(*order).limit(limit)).all()


@blueprint.app_template_global()
def may_acknowledge(incident: Incident) -> bool:
    return acknowledging.may_acknowledge(actor(), incident)


@blueprint.route("/<int:incident_id>/acknowledge", methods=["GET", "POST"])
@responders
def acknowledge(incident_id: int) -> Response:
    incident, form = get(Incident, incident_id, "alert"), Form()
    acknowledging.require_may_acknowledge(actor(), incident)
    if form.posted:
        with form.attempt():
            acknowledging.acknowledge(actor(), incident, form.parse(Acknowledgement), utcnow())
            return redirect_to("alerts.index", "Acknowledged. It stays open until it recovers.")
    return form.page("alerts/acknowledge.html", incident=incident)


@api.get("/alerts")
@rule_readers
@api.input(Paging, location="query", arg_name="paging")
@api.output(list_of(IncidentInfo))
def list_open_alerts(paging: Paging) -> dict[str, Any]:
    return paged(acknowledging.open_for(actor()), paging, Incident.id).json()


@api.post("/alerts/<int:incident_id>/acknowledge")
@responders
@api.input(Acknowledgement, arg_name="body")
@api.output(IncidentInfo)
def acknowledge_alert(incident_id: int, body: Acknowledgement) -> Incident:
    incident = get(Incident, incident_id, "alert")
    acknowledging.acknowledge(actor(), incident, body, utcnow())
    return incident
