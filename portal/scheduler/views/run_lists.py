"""The list of runs, as a page and for the API."""

import uuid
from contextlib import suppress
from dataclasses import replace

import sqlalchemy as sa
from flask import Response, make_response
from pydantic import Field

from portal.accounts.models import Team
from portal.clock import utcnow
from portal.db import db
from portal.machines.models import pools_by_machine
from portal.runtime import heartbeats
from portal.scheduler.actions.available import RunActions
from portal.scheduler.jobs.models import Job
from portal.scheduler.runs import filters, history, listing
from portal.scheduler.runs.admission.wait_reasons import WaitReasons
from portal.scheduler.runs.attempts import output_search
from portal.scheduler.runs.models import FAILURES, OPEN, Run, RunState
from portal.search.words import SearchText
from portal.web.access import actor
from portal.web.forms import Form
from portal.web.pages import polled_part
from portal.web.paging import Paging, cursor_after, last_shown
from portal.web.searching import Results, searched

ANY_FAILURE, NOT_OVER = (
    ",".join(state for state in RunState if state in group) for group in (FAILURES, OPEN)
)
_STATES = {ANY_FAILURE: "Any failure", NOT_OVER: "Not over yet"}
_STATES |= {state.value: state.replace("_", " ").capitalize() for state in RunState}


class RunQuery(filters.Filters, Paging):
    q: SearchText = Field(
        "",
        description="Whole words that a run's output must all have. Only your teams' runs are "
        f"searched, and at most {output_search.SEARCHED // 1000} kB of each, from the start and the "
        "end. The highest id comes first.",
    )


def runs_matching(
    asked: RunQuery, rows: sa.Select[Run], *also: sa.ColumnElement[bool]
) -> Results[Run]:
    """One page of the runs that meet the filters and `also`. `rows` says how they are loaded."""
    criteria = filters.select(actor(), asked)
    criteria = replace(criteria, where=[*criteria.where, *also])
    if asked.q:
        search = output_search.for_words(actor(), asked.q, criteria.where, criteria.narrowing())
        return searched(search, asked, rows)
    keys = (Run.due_at, Run.id)
    found = listing.find(criteria, asked, last_shown(asked, *keys), asked.limit)
    in_order = rows.where(Run.id.in_(found.ids)).order_by(*(key.desc() for key in keys))
    cursor = found.go_on_before and cursor_after(found.go_on_before, *keys)
    return Results(db.session.scalars(in_order).all(), cursor, {}, found.out_of_time)


def list_page() -> Response:
    form, found, now = Form.from_query(), None, utcnow()
    with form.attempt():
        with form.gathering():
            times = {"since": form.moment("since"), "until": form.last_moment("until")}
        asked = form.parse(RunQuery, state=",".join(form.values.getlist("state")), **times)
        shown = [] if RunState.SCHEDULED in asked.state else [history.is_not_just_planned(now)]
        found = runs_matching(asked, history.WITH_THEIR_JOBS, *shown)
        form.values["state"], form.values["team"] = ",".join(asked.state), asked.team
        _name_the_job(form)
    if form.errors and polled_part():  # what a filter names has been renamed since
        return make_response("", 204, {"HX-Refresh": "true"})
    runs = found.rows if found else []
    states = form.text("state")
    return form.page(
        "runs/index.html",
        found=found,
        reason=WaitReasons(now),
        can=RunActions(actor(), runs),
        teams=db.session.scalars(sa.select(Team.name).order_by(Team.name)).all(),
        states=_STATES | ({states: states} if states and states not in _STATES else {}),
        machines=sorted({*pools_by_machine(), *(each.host for each in heartbeats.executors())}),
        searched_kb=output_search.SEARCHED // 1000,
    )


def _name_the_job(form: Form) -> None:
    """A link gives a job's id, which outlasts a rename. The field shows its name."""
    with suppress(ValueError):
        if job := db.session.get(Job, uuid.UUID(form.text("job"))):
            form.values["job"] = job.full_name
