"""Decides what a delivery to a trigger URL does, and starts its run."""

from datetime import date, datetime

from pydantic import BaseModel

from portal.db import transaction
from portal.errors import Invalid
from portal.fields import parse
from portal.scheduler.actions import outside_runs
from portal.scheduler.hooks import deliveries, webhooks
from portal.scheduler.hooks.models import Delivery, Hook, HookKind, Outcome
from portal.scheduler.hooks.webhooks import Fields
from portal.scheduler.jobs.parameters import describe_values
from portal.scheduler.runs.business_dates import BusinessDate
from portal.scheduler.runs.parameter_values import declared_for


class _Dated(BaseModel):
    business_date: BusinessDate


def mapping_of(hook: Hook) -> dict[str, str]:
    """The sender sets only the chosen parameters, and those without which the job cannot run."""
    needed = (name for name, it in declared_for(hook.job).items() if it.must_be_given)
    return {name: name for name in needed} | hook.parameters


def _values(hook: Hook, fields: Fields) -> dict[str, str | None]:
    declared, values = declared_for(hook.job), {}
    for name, path in mapping_of(hook).items():
        values[name] = fields.text(path)
        # With the default in its place, a misspelt path would deploy the wrong thing.
        its = declared.get(name)
        if values[name] is None and its and (its.required or its.default is not None):
            raise Invalid(f"There is no field {path}, which gives the parameter {name}.", path)
    return values


def _business_date(hook: Hook, fields: Fields) -> date | None:
    if not (path := hook.business_date):
        return None
    if (text := fields.text(path)) is None:
        raise Invalid(f"There is no field {path}, which gives the business date.", path)
    return parse(_Dated, {"business_date": text}).business_date


def _why_ignored(hook: Hook, fields: Fields) -> str | None:
    if fields.headers.get("x-github-event") == "ping":
        return "It is GitHub's test of the URL."
    return fields.why_filtered_out(hook.filter)


def deliver(
    hook: Hook, url_key: str, fields: Fields, delivery_key: str | None, now: datetime
) -> Delivery:
    """A delivery that was refused can be sent again with the same key."""
    event, ignored = webhooks.event_of(fields.headers), _why_ignored(hook, fields)
    # Reading a large body's fields is slow, so it is done before the transaction. Those of a repeat
    # are not read, as they may no longer suit the job.
    was_seen = deliveries.with_key(hook, delivery_key) is not None
    values, day = {}, None
    if not (ignored or was_seen):
        values, day = _values(hook, fields), _business_date(hook, fields)
    with transaction():
        hook = deliveries.lock_hook(HookKind.TRIGGER, url_key)
        first = deliveries.with_key(hook, delivery_key)
        if first or was_seen:
            detail, run_id = "This delivery has started a run already.", first and first.run_id
            return deliveries.record(hook, event, Outcome.REPEATED, detail, now, run_id)
        if ignored:
            return deliveries.record(hook, event, Outcome.IGNORED, ignored, now)
        by = f"trigger “{hook.label}”"
        run = outside_runs.request(by, hook.job, values, now, day, hook.release_dependants)
        detail = describe_values({name: (run.parameters or {})[name] for name in values})
        return deliveries.record(hook, event, Outcome.STARTED, detail, now, run.id, delivery_key)
