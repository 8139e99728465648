"""The job form: new, copy and edit."""

import re
import uuid
from typing import Any

import sqlalchemy as sa
from flask import Blueprint, Response, request

from portal.accounts import access
from portal.accounts.models import Grant
from portal.calendars import editing as calendars
from portal.clock import utcnow
from portal.db import db
from portal.errors import Invalid
from portal.fields import parse
from portal.machines.models import pools_by_machine
from portal.scheduler.actions import editing
from portal.scheduler.jobs import diffs, job_search, preview, versions
from portal.scheduler.jobs.body import JobBody
from portal.scheduler.jobs.job_access import own_job
from portal.scheduler.jobs.models import Job
from portal.scheduler.views import job_form, parameter_editor, schedule_form
from portal.scheduler.views.typed_lists import unix_lines
from portal.web.access import actor, developers
from portal.web.forms import Form
from portal.web.pages import page, reader_zone, redirect_to

blueprint = Blueprint("job_editor", __name__, url_prefix="/jobs")


def _text(body: JobBody) -> dict[str, Any]:
    return job_form.to_text(body, reader_zone().key)


def _page(form: Form, job: Job | None = None, **context: Any) -> Response:
    teams = access.teams_of(actor())
    granted = set(db.session.scalars(sa.select(Grant.team_id)))
    return form.page(
        "jobs/form.html",
        job=job,
        teams=teams,
        barred=[team.name for team in ([job.team] if job else teams) if team.id not in granted],
        parameter_rows=len(parameter_editor.rows_of(form)),
        machines=pools_by_machine(),
        calendars=[each.name for each in calendars.all_calendars()],
        **_preview(form),
        **context,
    )


def _saved(job: Job, changed: bool = True) -> Response:
    if not changed:
        notice = "Nothing was changed, so there is no new version."
    elif job.version != job.live_version:
        notice = f"Version {job.version} waits for approval."
    else:
        notice = "Saved."
    return redirect_to("jobs.show", notice, job_id=job.id)


@blueprint.route("/new", methods=["GET", "POST"])
@developers
def new() -> Response:
    own_team = next((team.name for team in access.usual_teams(actor())), None)
    if source := request.args.get("copy", type=uuid.UUID):
        job = own_job(actor(), source)
        initial = _text(versions.readable(job)) | {
            "name": f"{job.name} copy",
            "team": job.team.name,
        }
    else:
        initial = _text(JobBody.model_construct(name="")) | {"schedule": "cron", "team": own_team}
    form = Form(initial)
    if form.posted:
        with form.attempt():
            with form.gathering():
                body = parse(JobBody, job_form.from_text(form))
            team = access.chosen_team(actor(), form.text("team") or None)
            return _saved(editing.create(actor(), team, body, utcnow(), bool(form.text("confirm"))))
    return _page(form)


@blueprint.route("/<uuid:job_id>/edit", methods=["GET", "POST"])
@developers
def edit(job_id: uuid.UUID) -> Response:
    job = own_job(actor(), job_id)
    form = Form(_text(versions.readable(job)) | {"version": job.version})
    if not form.posted:
        return _page(form, job)
    number = min(abs(form.values.get("version", job.version, int)), 2**31)
    base = versions.readable(job, versions.version_of(job, number))
    with form.attempt():
        # A field that was not touched keeps its value exactly, even where the form's text
        # cannot show all of it, such as a time's seconds.
        untouched = job_form.from_text(Form(_text(base), posted=False))
        with form.gathering():
            typed = job_form.from_text(form)
        changes = {name: typed[name] for name in typed if typed[name] != untouched.get(name, ...)}
        confirm = bool(form.text("confirm"))
        try:
            changed = editing.edit(
                actor(), job, changes, utcnow(), based_on=number, confirm=confirm
            )
        except editing.Stale:
            _merge_their_changes(form, _text(base), _text(versions.readable(job)))
            form.values["version"], form.status = job.version, 409
            return _page(form, job, theirs=diffs.between(base, versions.readable(job)))
        return _saved(job, changed)
    return _page(form, job)


def _merge_their_changes(form: Form, base: dict[str, Any], theirs: dict[str, Any]) -> None:
    """After a conflict, puts the other person's text into each field that this person left alone."""
    before, after = Form(base, posted=False).values, Form(theirs, posted=False).values
    # Rows can move, so the parameters are taken from one person or the other as a whole.
    if parameter_editor.rows_of(form) == parameter_editor.rows_of(Form(base, posted=False)):
        parameter_editor.set_rows(form, parameter_editor.rows_of(Form(theirs, posted=False)))

    def is_untouched(name: str) -> bool:
        typed, shown = (" ".join(values.getlist(name)) for values in (form.values, before))
        return unix_lines(typed) == unix_lines(shown)

    # So is the schedule's time, whose fields mean something only together.
    when = schedule_form.CLOCK_FIELDS
    kept = () if all(map(is_untouched, when)) else when
    for name in theirs:
        if is_untouched(name) and name not in kept and not parameter_editor.is_field(name):
            form.values.setlist(name, after.getlist(name))


@blueprint.post("/preview")
@developers
def schedule_preview() -> Response:
    return page("jobs/_preview.html", **_preview(Form()))


def _preview(form: Form) -> dict[str, Any]:
    now = utcnow()
    try:
        given = parse(JobBody, {"name": "-", "box": {}, "schedule": schedule_form.from_text(form)})
        coming = given.schedule and preview.annotated(
            given.schedule, given.schedule.upcoming(now, now, 3)
        )
    except Invalid as refusal:
        typed_nothing = all(name in form.values and not form.text(name) for name in refusal.fields)
        return {"problem": None if typed_nothing else next(iter(refusal.fields.values()))}
    if given.schedule is None:
        return {"words": "It runs when someone asks, or when its condition or its box starts it."}
    if not coming:
        return {"problem": "This schedule has no time left in the future."}
    return {
        "words": given.schedule.describe(),
        "coming": coming,
        "cost": preview.cost(given.schedule, now),
    }


@blueprint.get("/names")
@developers
def complete_names() -> Response:
    """Offers the condition typed so far, with its last name completed to each job that matches."""
    typed = request.args.get("condition", "")[:2000]
    unfinished = re.search(r"(?<=[A-Za-z]\()[^()]*$", typed)
    if not unfinished:
        return page("jobs/_names.html", options=[])
    team, _, name = unfinished[0].strip().rpartition("/")
    jobs = (
        job_search.search(parse(job_search.Filter, {"q": name[:100], "team": team[:50]}))
        .order_by(Job.name_key)
        .limit(10)
    )
    own = request.args.get("team")
    names = [
        job.name if job.team.name == own else job.full_name for job in db.session.scalars(jobs)
    ]
    return page(
        "jobs/_names.html", options=[f"{typed[: unfinished.start()]}{each})" for each in names]
    )
