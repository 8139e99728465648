"""The import form and its preview, and the same in the API."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from flask import Blueprint, Response, request
from pydantic import Field, TypeAdapter, ValidationError

from portal.accounts import access
from portal.clock import utcnow
from portal.db import db
from portal.errors import Invalid
from portal.fields import decode
from portal.importers import imports, summary
from portal.importers.drafts import Finding
from portal.importers.imports import ImportOptions
from portal.importers.planner.plan import Action, Plan
from portal.importers.reading import MAX_SIZE, File
from portal.importers.summary import ShownStep
from portal.tasks.models import Task, TaskState
from portal.tasks.views.tasks import accepted
from portal.web.access import actor, developers, may_make_jobs, offered_if
from portal.web.api import Output, api_blueprint, may_be_a_task
from portal.web.forms import Form
from portal.web.idempotency import earlier_reply, once_per_key, takes_a_key
from portal.web.pages import redirect_to
from portal.web.security import accepts

blueprint = Blueprint("import_form", __name__, url_prefix="/import")
api = api_blueprint("import")

SHOWN = 200
_FILES = TypeAdapter(list[File])
_ORDER = [Action.UPDATE, Action.DELETE, Action.CREATE, Action.KEEP]


class ImportRequest(ImportOptions):
    dry_run: bool = False


class Previewed(Output):
    jobs: list[dict[str, Any]]
    findings: list[Finding]
    placeholders: list[str] = Field(description="The jobs and boxes that get a stand-in.")
    steps: list[ShownStep] = Field(description="All that the import changes.")
    fingerprint: str


def _take_uploads(form: Form) -> bool:
    """Moves uploaded files into the form's own fields, which the next request sends back."""
    uploads = [each for each in request.files.getlist("file") if each]
    files = []
    for upload in uploads:
        try:
            files.append({"name": upload.filename, "text": decode(upload.read())})
        except Invalid as refusal:
            raise Invalid(f"{upload.filename}: {refusal.message}", "file") from None
    if len(files) == 1:
        form.values["text"], form.values["source"] = files[0]["text"], files[0]["name"]
        form.values["kept"] = ""
    elif files:
        form.values["text"] = form.values["source"] = ""
        form.values["kept"] = TypeAdapter(Any).dump_json(files).decode()
    return bool(files)


def _kept_files(form: Form) -> list[File]:
    try:
        return _FILES.validate_json(form.text("kept") or "[]")
    except ValidationError:
        form.values["kept"] = ""
        message = f"Choose the files again. Together they may have {MAX_SIZE // 2**20} MB."
        raise Invalid(message, "file") from None


def _options(form: Form, files: Sequence[File]) -> ImportOptions:
    machines = {
        name.removeprefix("machine:"): pool
        for name, pool in form.values.items()
        if name.startswith("machine:") and pool
    }
    return form.parse(ImportOptions, machines=machines, files=files)


def _offer_earlier_mapping(form: Form, plan: Plan) -> bool:
    """Fills in what these jobs were imported with before. Returns whether that added anything."""
    before = form.values.copy()
    if plan.reading.lacks_a_zone and plan.earlier.timezone:
        form.values["timezone"] = plan.earlier.timezone
    for machine, pool in plan.earlier.machines.items():
        # A field that was sent empty was left so on purpose.
        form.values.setdefault(f"machine:{machine}" if machine else "pool", pool)
    if plan.earlier.owners and not form.text("fingerprint"):
        form.values.setlist(
            "owners", sorted({*form.values.getlist("owners"), *plan.earlier.owners})
        )
    return form.values != before


@blueprint.route("", methods=["GET", "POST"])
@developers
@offered_if(may_make_jobs)
@accepts(4 * MAX_SIZE)
def start() -> Response:
    form, plan, now = Form(), None, utcnow()
    files: list[File] = []
    if form.posted:
        with form.attempt():
            if is_new := _take_uploads(form):
                form.values["fingerprint"] = ""
            files = _kept_files(form)
            options = _options(form, files)
            if not options.all_files:
                raise Invalid("Choose a file, or paste one.", "text")
            if form.text("go") and not is_new:
                with form.attempt():
                    team, _ = imports.check(actor(), options, now)
                    task = imports.start(actor(), team, options, now)
                    return redirect_to("tasks.show", task_id=task.id)
            plan = imports.preview(actor(), options, now)
            if _offer_earlier_mapping(form, plan):
                plan = imports.preview(actor(), _options(form, files), now)
    done = sa.select(Task).filter_by(kind=imports.TASK, state=TaskState.DONE)
    mine = done if actor().is_admin else done.filter_by(owner_id=actor().id)
    return form.page(
        "importers/start.html",
        teams=access.teams_of(actor()),
        files=files,
        plan=plan,
        earlier=db.session.scalars(mine.order_by(Task.id.desc()).limit(20)).all(),
        **(_preview(plan) if plan else {}),
    )


def _preview(plan: Plan) -> dict[str, Any]:
    drafts = [draft for draft in plan.reading.jobs if "box" not in draft.body]
    # What changes an existing job comes first, so that it is never among those not shown.
    jobs = sorted(plan.jobs, key=lambda step: (_ORDER.index(step.action), not step.is_drift))
    changed = sum(step.action is Action.UPDATE for step in jobs)
    others = [step for step in (*plan.value_steps, *plan.alerts) if step.action is not Action.KEEP]
    return {
        "fingerprint": summary.fingerprint(plan, whatever_the_mapping=True),
        "counts": summary.counts(plan),
        "machines": list(dict.fromkeys(draft.machine for draft in drafts)),
        "owners": list(dict.fromkeys(draft.owner for draft in drafts if draft.owner)),
        "jobs": [
            (summary.shown(step), step, summary.when_words(plan, step))
            for step in jobs[: max(SHOWN, min(changed, 5 * SHOWN))]
        ],
        "others": [summary.shown(step) for step in others[:SHOWN]],
        "other_count": len(others),
    }


@api.post("/import")
@developers
@accepts(2 * MAX_SIZE)
@takes_a_key
@api.input(ImportRequest, arg_name="body")
@api.output(Previewed)
@may_be_a_task
def import_file(body: ImportRequest) -> Previewed | Response:
    if body.dry_run:
        plan = imports.preview(actor(), body, utcnow())
        return Previewed(
            **summary.of_import(plan),
            steps=[summary.shown(step) for step in plan.changes],
            fingerprint=summary.fingerprint(plan),
        )
    options = ImportOptions.model_construct(
        **{name: getattr(body, name) for name in ImportOptions.model_fields}
    )
    # A repeat of a call that has been acted on finds its plan stale, and must get the first reply.
    if reply := earlier_reply():
        return reply
    team, _ = imports.check(actor(), options, utcnow())
    return once_per_key(lambda: accepted(imports.start(actor(), team, options, utcnow())))
