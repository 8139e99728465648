"""A job's trigger and ping URLs and their deliveries, as pages and in the API."""

import uuid
from collections.abc import Callable, Sequence
from typing import Any

from flask import Blueprint, Response, jsonify, make_response, request
from pydantic import Field

from portal.accounts.models import Right
from portal.clock import utcnow
from portal.db import db
from portal.errors import NotFound
from portal.fields import Moment, parse
from portal.scheduler.hooks import deliveries, managing, triggers
from portal.scheduler.hooks.managing import HookSettings, NewHook
from portal.scheduler.hooks.models import Delivery, Hook, HookKind, Outcome
from portal.scheduler.jobs.job_access import own_job
from portal.scheduler.jobs.models import Job
from portal.scheduler.runs.parameter_values import declared_for
from portal.scheduler.views import typed_lists
from portal.web.access import actor, developers, viewers
from portal.web.api import Output, api_blueprint, list_of
from portal.web.edit_form import EditForm
from portal.web.forms import Form
from portal.web.idempotency import once_per_key_encrypted, takes_a_key
from portal.web.pages import redirect_to
from portal.web.paging import Paging, paged

blueprint = Blueprint("hooks", __name__, url_prefix="/jobs/<uuid:job_id>/hooks")
api = api_blueprint("hooks")


class HookInfo(Output):
    id: int
    kind: HookKind
    label: str
    has_secret: bool
    parameters: dict[str, str]
    filter: dict[str, list[str]]
    business_date: str | None
    release_dependants: bool
    issued_by: str
    issued_at: Moment


class IssuedHook(HookInfo):
    url: str = Field(description="It needs no token, and is not shown again.")


class DeliveryInfo(Output):
    id: int
    hook_id: int
    at: Moment
    event: str
    outcome: Outcome
    detail: str
    run_id: int | None


@blueprint.app_template_global()
def recent_deliveries(job: Job, count: int) -> Sequence[Delivery]:
    newest_first = deliveries.of_job(job.id).order_by(Delivery.id.desc())
    return db.session.scalars(newest_first.limit(count)).all()


def _to_text(hook: Hook) -> dict[str, object]:
    return {
        "label": hook.label,
        "filter": typed_lists.filter_text(hook.filter),
        "business_date": hook.business_date,
        "release_dependants": hook.release_dependants,
        **{f"parameters.{name}": path for name, path in hook.parameters.items()},
    }


def _from_text(form: Form) -> dict[str, object]:
    typed = {key: text for key in form.values if (text := form.text(key).strip())}
    paths = {k.partition(".")[2]: it for k, it in typed.items() if k.startswith("parameters.")}
    fields: dict[str, object] = {
        "label": form.text("label"),
        "parameters": paths,
        "filter": form.read("filter", typed_lists.filter_of) or {},
        "business_date": typed.get("business_date"),
        "release_dependants": "release_dependants" in typed,
    }
    # The form cannot show a secret back, so an empty field keeps the one that is set.
    if "secret" in typed or "no_secret" in typed:
        fields["secret"] = typed.get("secret")
    return fields


def _page(job: Job, form: Form, issued: tuple[Hook, str] | None = None) -> Response:
    paging = Form.from_query().parse(Paging, limit=20)
    return form.page(
        "hooks/index.html",
        job=job,
        kind=managing.kind_for(job),
        hooks=managing.of_job(job),
        declared=declared_for(job),
        mapping_of=triggers.mapping_of,
        found=paged(deliveries.of_job(job.id), paging, Delivery.id),
        issued=issued,
    )


@blueprint.route("", methods=["GET", "POST"])
@viewers
def index(job_id: uuid.UUID) -> Response:
    form = Form()
    job = own_job(actor(), job_id, Right.EDIT if form.posted else Right.READ)
    if form.posted:
        with form.attempt():
            given = parse(NewHook, _from_text(form) | {"kind": form.text("kind")})
            return _page(job, Form.blank(), managing.create(actor(), job, given, utcnow()))
    return _page(job, form)


@blueprint.route("/<int:hook_id>", methods=["GET", "POST"])
@developers
def edit(job_id: uuid.UUID, hook_id: int) -> Response:
    job = own_job(actor(), job_id)
    try:
        hook = managing.find(job, hook_id)
    except NotFound:
        if request.method != "POST":
            raise
        return _offer_to_make_again(job)
    form = EditForm(_to_text(hook))
    if form.posted:
        with form.attempt():
            given = parse(HookSettings, _from_text(form))
            form.require_current()
            changed = managing.change(actor(), job, hook_id, given, utcnow())
            notice = "Saved. The URL is the same." if changed else "Nothing was changed."
            return redirect_to(".index", notice, job_id=job.id)
    return form.page("hooks/edit.html", job=job, hook=hook, declared=declared_for(job))


def _offer_to_make_again(job: Job) -> Response:
    """Moves what was typed for a URL that has gone into the form for a new one."""
    form = Form()
    form.errors[""], form.status = "That URL has been deleted, so nothing was saved.", 404
    return _page(job, form)


@blueprint.get("/<int:_hook_id>/rotate")
@developers
def reload(job_id: uuid.UUID, _hook_id: int) -> Response:
    return redirect_to(".index", job_id=own_job(actor(), job_id).id)


@blueprint.post("/<int:hook_id>/rotate")
@developers
def rotate(job_id: uuid.UUID, hook_id: int) -> Response:
    job = own_job(actor(), job_id)
    return _page(job, Form.blank(), managing.rotate(actor(), job, hook_id, utcnow()))


@blueprint.post("/<int:hook_id>/delete")
@developers
def delete(job_id: uuid.UUID, hook_id: int) -> Response:
    hook = managing.delete(actor(), own_job(actor(), job_id), hook_id, utcnow())
    return redirect_to(".index", f"“{hook.label}” is deleted.", job_id=job_id)


def _issued(issue: Callable[[], tuple[Hook, str]], status: int) -> Response:
    def answer() -> Response:
        hook, url = issue()
        shown = IssuedHook(**dict(HookInfo.model_validate(hook)), url=url)
        return make_response(jsonify(shown.model_dump(mode="json")), status)

    return once_per_key_encrypted(answer)


@api.post("/jobs/<uuid:job_id>/hooks")
@developers
@takes_a_key
@api.input(NewHook, arg_name="body")
@api.output(IssuedHook, 201)
def create_hook(job_id: uuid.UUID, body: NewHook) -> Response:
    """A placeholder takes the kind `ping`, and any other job the kind `trigger`."""
    job = own_job(actor(), job_id)
    return _issued(lambda: managing.create(actor(), job, body, utcnow()), 201)


@api.get("/jobs/<uuid:job_id>/hooks")
@viewers
@api.output(list_of(HookInfo))
def list_hooks(job_id: uuid.UUID) -> dict[str, Any]:
    return {"items": managing.of_job(own_job(actor(), job_id, Right.READ))}


@api.patch("/jobs/<uuid:job_id>/hooks/<int:hook_id>")
@developers
@api.input(HookSettings, arg_name="body")
@api.output(HookInfo)
def change_hook(job_id: uuid.UUID, hook_id: int, body: HookSettings) -> Hook:
    managing.change(actor(), job := own_job(actor(), job_id), hook_id, body, utcnow())
    return managing.find(job, hook_id)


@api.post("/jobs/<uuid:job_id>/hooks/<int:hook_id>/rotate")
@developers
@takes_a_key
@api.output(IssuedHook)
def rotate_hook(job_id: uuid.UUID, hook_id: int) -> Response:
    job = own_job(actor(), job_id)
    return _issued(lambda: managing.rotate(actor(), job, hook_id, utcnow()), 200)


@api.delete("/jobs/<uuid:job_id>/hooks/<int:hook_id>")
@developers
@api.output({}, 204)
def delete_hook(job_id: uuid.UUID, hook_id: int) -> str:
    managing.delete(actor(), own_job(actor(), job_id), hook_id, utcnow())
    return ""


@api.get("/jobs/<uuid:job_id>/deliveries")
@viewers
@api.input(Paging, location="query", arg_name="paging")
@api.output(list_of(DeliveryInfo))
def list_deliveries(job_id: uuid.UUID, paging: Paging) -> dict[str, Any]:
    job = own_job(actor(), job_id, Right.READ)
    return paged(deliveries.of_job(job.id), paging, Delivery.id).json()
