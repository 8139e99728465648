"""Making, changing, rotating and deleting a job's trigger and ping URLs."""

import secrets
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

import sqlalchemy as sa
from pydantic import BeforeValidator, Field

from portal.accounts.models import User
from portal.db import db, settings, transaction
from portal.errors import Conflict, Invalid, NotFound
from portal.executor import exact_json
from portal.executor.field_types import VariableName
from portal.fields import AnyCase, Input, Line, Required
from portal.runtime.encryption import digest, encrypt
from portal.scheduler.hooks.models import Delivery, Hook, HookKind
from portal.scheduler.jobs import job_access, parameters
from portal.scheduler.jobs.models import Job, JobState
from portal.scheduler.runs.parameter_values import declared_for

MAX_HOOKS = 20
PATHS = {HookKind.TRIGGER: "/triggers", HookKind.PING: "/pings"}


def _as_texts(given: object) -> object:
    """A filter may give one value in place of a list, and true or 1 in place of text."""
    listed = given if isinstance(given, list) else [given]
    return [it if isinstance(it, str | list | dict) else exact_json.dumps(it) for it in listed]


FieldPath = Annotated[Line, Field(max_length=200), Required]
Patterns = Annotated[
    list[Annotated[Line, Field(max_length=500)]],
    Field(min_length=1, max_length=50),
    BeforeValidator(_as_texts, json_schema_input_type=list[str] | str | bool | int),
]


class HookSettings(Input):
    """A field is a dotted path in the body, such as `repository.name`, or `header:NAME`."""

    label: Annotated[Line, Field(max_length=100)] = ""
    secret: Annotated[Line, Field(min_length=4, max_length=1000)] | None = Field(
        None, description="If it is set, a delivery must be signed with it, or carry it."
    )
    parameters: dict[VariableName, FieldPath] = Field(
        {}, max_length=parameters.MAX_PARAMETERS, description="The field that gives each its value."
    )
    filter: dict[FieldPath, Patterns] = Field(
        {}, max_length=20, description="Each field must have one of its values. * is any text."
    )
    business_date: FieldPath | None = Field(None, description="The field that gives it.")
    release_dependants: bool = False


class NewHook(HookSettings):
    kind: Annotated[HookKind, AnyCase]


def kind_for(job: Job) -> HookKind:
    return HookKind.PING if job.spec.is_placeholder else HookKind.TRIGGER


def of_job(job: Job) -> Sequence[Hook]:
    query = sa.select(Hook).filter_by(job_id=job.id).order_by(Hook.id.desc())
    return db.session.scalars(query).all()


def find(job: Job, hook_id: int) -> Hook:
    hook = db.session.scalar(sa.select(Hook).filter_by(id=hook_id, job_id=job.id))
    if hook is None:
        raise NotFound("This job has no such URL. It may have been deleted already.")
    return hook


@transaction()
def create(actor: User, job: Job, given: NewHook, now: datetime) -> tuple[Hook, str]:
    """Returns the hook and its URL, which is never shown again."""
    job_access.authorize_and_lock(actor, job)
    if job.state is JobState.DELETED:
        raise Conflict("This job is deleted.")
    if given.kind is not kind_for(job):
        raise Invalid(
            "A placeholder runs elsewhere, so it takes a ping URL. Any other job takes a trigger URL.",
            "kind",
        )
    existing = of_job(job)
    if len(existing) >= MAX_HOOKS:
        raise Conflict(f"A job can have {MAX_HOOKS} URLs. Delete one first.")
    labels = (f"{given.kind.capitalize()} URL {number}" for number in range(1, MAX_HOOKS + 1))
    unused = next(label for label in labels if all(label != it.label for it in existing))
    hook = Hook(job_id=job.id, kind=given.kind, label=unused)
    _apply(job, hook, given, set(HookSettings.model_fields))
    url = _issue(actor, hook, now)
    db.session.add(hook)
    db.session.flush()
    _record_audit(actor, "added", job, hook, now, _describe(hook))
    return hook, url


@transaction()
def change(actor: User, job: Job, hook_id: int, given: HookSettings, now: datetime) -> bool:
    """Replaces each setting that is given, and returns whether anything changed."""
    job_access.authorize_and_lock(actor, job)
    hook = find(job, hook_id)
    before = (hook.label, hook.sealed, _describe(hook))
    _apply(job, hook, given, given.model_fields_set)
    if changed := (hook.label, hook.sealed, _describe(hook)) != before:
        new_secret = "; the secret is new" if given.secret else ""
        _record_audit(actor, "changed", job, hook, now, _describe(hook) + new_secret)
    return changed


def _apply(job: Job, hook: Hook, given: HookSettings, names: set[str]) -> None:
    for_triggers = list(given.model_dump(exclude_defaults=True, exclude={"kind", "label"}))
    if for_triggers and hook.kind is HookKind.PING:
        raise Invalid(f"Only a trigger URL has the setting {for_triggers[0]}.", for_triggers[0])
    # A job's version that waits for approval may bring the parameter.
    declared = declared_for(job) | job.current_spec.declared
    if name := min(given.parameters.keys() - declared.keys(), default=None):
        raise Invalid(f"{name}: {parameters.unknown(name, declared)}", "parameters")
    hook.label = given.label or hook.label
    for name in names - {"label", "secret"}:
        setattr(hook, name, getattr(given, name))
    if "secret" in names:
        hook.sealed = encrypt(given.secret) if given.secret else None


@transaction()
def rotate(actor: User, job: Job, hook_id: int, now: datetime) -> tuple[Hook, str]:
    """The old URL stops working at once. Its settings and its deliveries stay."""
    job_access.authorize_and_lock(actor, job)
    hook = find(job, hook_id)
    _record_audit(actor, "rotated", job, hook, now)
    return hook, _issue(actor, hook, now)


def _issue(actor: User, hook: Hook, now: datetime) -> str:
    key = secrets.token_urlsafe(32)
    hook.digest, hook.issued_by, hook.issued_at = digest(key), actor.email, now
    return f"{settings().address()}/api/v1{PATHS[hook.kind]}/{key}"


@transaction()
def delete(actor: User, job: Job, hook_id: int, now: datetime) -> Hook:
    job_access.authorize_and_lock(actor, job)
    hook = find(job, hook_id)
    _record_audit(actor, "deleted", job, hook, now)
    db.session.execute(sa.delete(Delivery).filter_by(hook_id=hook.id))
    db.session.delete(hook)
    return hook


def _describe(hook: Hook) -> str:
    if hook.kind is HookKind.PING:
        return ""
    names = ("has_secret", "parameters", "filter", "business_date", "release_dependants")
    return exact_json.dumps({name: getattr(hook, name) for name in names})


def _record_audit(
    actor: User, verb: str, job: Job, hook: Hook, now: datetime, detail: str = ""
) -> None:
    said = f"{hook.label}: {detail}" if detail else hook.label
    job_access.record_audit(actor, f"{hook.kind}_url_{verb}", job, now, said)
