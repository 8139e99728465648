"""The audit trail: a page, a CSV file and an API list, with the same filters."""

import uuid
from collections.abc import Iterator
from itertools import chain
from typing import Any

import sqlalchemy as sa
from flask import Blueprint, Response

from portal.accounts import access, audit
from portal.accounts.audit import Entry
from portal.accounts.models import Right, Role
from portal.db import batches
from portal.fields import Moment
from portal.scheduler.jobs.job_access import own_job
from portal.text import iso
from portal.web.access import VIEWERS, actor, allow, viewers
from portal.web.api import Output, api_blueprint, list_of
from portal.web.downloads import csv_download
from portal.web.forms import Form
from portal.web.paging import Paging, paged

blueprint = Blueprint("audit", __name__)
api = api_blueprint("audit")

readers = allow(*VIEWERS, Role.MANAGER)


class AuditEntry(Output):
    id: int
    at: Moment
    actor: str
    action: str
    subject: str
    detail: str
    job_id: uuid.UUID | None


class AuditQuery(audit.Filter, Paging):
    pass


def _parse_filters(form: Form) -> AuditQuery:
    return form.parse(AuditQuery, since=form.moment("since"), until=form.last_moment("until"))


def _export(query: sa.Select[Entry]) -> Response:
    def rows() -> Iterator[list[str]]:
        for e in chain.from_iterable(batches(query, Entry.id)):
            yield [iso(e.at), e.actor, e.action, e.subject, e.detail]

    return csv_download("audit.csv", ["when", "who", "action", "subject", "detail"], rows())


@blueprint.get("/audit")
@readers
def index() -> Response:
    form, found = Form.from_query(), None
    with form.attempt():
        filters = _parse_filters(form)
        query = audit.search(actor(), filters)
        if form.text("export"):
            return _export(query)
        found = paged(query, filters, Entry.id)
    return form.page("accounts/audit.html", found=found, teams=access.teams_of(actor(), Right.READ))


@api.get("/audit")
@readers
@api.input(AuditQuery, location="query", arg_name="filters")
@api.output(list_of(AuditEntry))
def list_entries(filters: AuditQuery) -> dict[str, Any]:
    return paged(audit.search(actor(), filters), filters, Entry.id).json()


@api.get("/audit.csv")
@readers
@api.input(audit.Filter, location="query", arg_name="filters")
@api.file("text/csv")
def export_entries(filters: audit.Filter) -> Response:
    return _export(audit.search(actor(), filters))


@api.get("/jobs/<uuid:job_id>/audit")
@viewers
@api.input(Paging, location="query", arg_name="paging")
@api.output(list_of(AuditEntry))
def list_entries_of_job(job_id: uuid.UUID, paging: Paging) -> dict[str, Any]:
    job = own_job(actor(), job_id, Right.READ)
    return paged(audit.search(actor(), audit.Filter(job=job.id)), paging, Entry.id).json()
