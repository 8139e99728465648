"""The search box, which finds pages, jobs, runs and tickets. Each finds only what its reader may see."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import sqlalchemy as sa
from flask import Blueprint, Response
from pydantic import BaseModel
from sqlalchemy.orm import joinedload

from portal.accounts import access
from portal.db import db
from portal.desk.models import Query
from portal.desk.queries import search as ticket_search
from portal.scheduler.jobs import job_search, shares
from portal.scheduler.jobs.models import Job
from portal.scheduler.runs.attempts import output_search
from portal.scheduler.runs.models import Run
from portal.search.words import SearchText
from portal.web import navigation
from portal.web.access import actor, may_open, signed_in
from portal.web.forms import Form
from portal.web.pages import htmx
from portal.web.paging import Paging
from portal.web.searching import searched

blueprint = Blueprint("search", __name__)

SUGGESTED, LISTED = 4, 10  # of each kind: under the box, and on the page
SECONDS_WHILE_TYPING = 0.3


class _Asked(BaseModel):
    q: SearchText = ""


@blueprint.get("/search")
@signed_in
def show() -> Response:
    form, text = Form.from_query(), ""
    with form.attempt():
        text = form.parse(_Asked).q
    found = _find(text, SUGGESTED if htmx else LISTED) if text else {}
    return form.page("search/_found.html" if htmx else "search/show.html", text=text, **found)


def _find(text: str, limit: int) -> dict[str, Any]:
    seconds, paging = SECONDS_WHILE_TYPING if htmx else None, Paging(limit=limit)
    found: dict[str, Any] = {"pages": navigation.pages_matching(text)[:limit], "limit": limit}
    if may_open("jobs.index"):
        runs = sa.select(Run).options(joinedload(Run.job).joinedload(Job.team))
        search = replace(output_search.for_words(actor(), text), seconds=seconds)
        found["jobs"] = _jobs(text, limit + 1, sa.true())
        found["run"] = _run_by_number(text, runs)
        found["output"] = searched(search, paging, runs)
    else:
        found["shared"] = _jobs(text, limit, Job.id.in_(shares.shared_with(actor())))
    if may_open("queries.index"):
        search = ticket_search.for_words(actor(), ticket_search.Filters(q=text))
        found["tickets"] = searched(replace(search, seconds=seconds), paging, sa.select(Query))
    return found


def _jobs(text: str, limit: int, allowed: sa.ColumnElement[bool]) -> Sequence[Job]:
    """A job with exactly that name comes first, and then those of the reader's own teams."""
    team, _, name = text.rpartition("/")
    query = job_search.search(job_search.Filter(q=name, team=team)).where(allowed)
    is_own = Job.team_id.in_([team.id for team in actor().teams])
    best = query.order_by(Job.name_key != name.casefold(), ~is_own, Job.name_key).limit(limit)
    ids = db.session.scalars(best.with_only_columns(Job.id)).all()
    return db.session.scalars(best.where(Job.id.in_(ids))).all()


def _run_by_number(text: str, runs: sa.Select[Run]) -> Run | None:
    if number := re.fullmatch(r"(?:run )?#?([0-9]{1,18})", text.lower()):
        is_readable = Run.team_id.in_(access.readable_team_ids(actor()))
        return db.session.scalar(runs.where(Run.id == int(number[1]), is_readable))
    return None
