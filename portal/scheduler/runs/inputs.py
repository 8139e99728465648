"""Finds the values of a run's inputs: which upstream run each comes from, and its output."""

import json
from datetime import date

import sqlalchemy as sa

from portal.db import db
from portal.errors import Invalid
from portal.executor import exact_json
from portal.executor.field_types import MAX_ENV
from portal.machines import models as machines
from portal.scheduler.jobs import references
from portal.scheduler.jobs.output_references import OutputReference, as_items
from portal.scheduler.jobs.spec import ITEMS, JobSpec
from portal.scheduler.runs import members
from portal.scheduler.runs.models import RecordedInput, RunRow, RunState, Trigger, run_rows, runs
from portal.scheduler.runs.reasons import ReasonCode
from portal.scheduler.runs.run_date import RunDate

Inputs = dict[str, RecordedInput]


def resolve(run: RunRow, spec: JobSpec) -> Inputs:
    """Returns the inputs for a run's next attempt. Raises Invalid, naming any that is missing."""
    wanted = spec.output_references
    recorded = run.inputs or {}
    if run.item is not None:
        wanted.pop(ITEMS, None)
        # An item gets its fan-out's values. They are copied only as it starts, as they may be large.
        if wanted and not recorded and (parent := _by_id(run.box_run_id)):
            recorded = parent.inputs or {}
    found = {
        name: _resolve(run, spec, name, reference, recorded.get(name))
        for name, reference in wanted.items()
    }
    if (size := sum(len(text.encode()) for text in values_of(found).values())) > MAX_ENV:
        raise Invalid(f"Its inputs come to {size:,} bytes, and the limit is {MAX_ENV:,}.")
    return found


def values_of(inputs: Inputs) -> dict[str, str]:
    return {name: each["value"] for name, each in inputs.items() if name != ITEMS}


def items_of(spec: JobSpec, inputs: Inputs, team_id: int) -> list[str]:
    """Returns the list that a fan-out runs over. Raises Invalid if there is none."""
    if spec.on_every_machine:
        if not (names := machines.names_in(spec.pool)):
            raise Invalid(f"The pool {spec.pool} has no machines. Only an agent's counts as one.")
        return names
    if not isinstance(spec.for_each, str):
        return spec.for_each or []
    name = _in_words(spec.output_references[ITEMS], team_id)
    try:
        listed = exact_json.loads(inputs[ITEMS]["value"])
    except (ValueError, RecursionError):
        listed = None
    if not isinstance(listed, list):
        raise Invalid(f'The output {name} is not a JSON list, such as ["eu", "us"].')
    try:
        return as_items(listed)
    except ValueError as error:
        raise Invalid(f"It cannot fan out over {name}. {error}") from None


def _in_words(reference: OutputReference, team_id: int) -> str:
    return f"{references.name_of(reference.job, team_id)}.{reference.output}"


def _resolve(
    run: RunRow,
    spec: JobSpec,
    name: str,
    reference: OutputReference,
    recorded: RecordedInput | None,
) -> RecordedInput:
    if recorded and recorded["reference"] == str(reference):
        first = _by_id(recorded["run_id"]) if run.replay_of and not run.attempts else None
        if not (source := first and (_replacement(first) or first)):
            return recorded
    else:
        source = _source(run, spec, reference.job)
    value = _output(source, reference.output) if source else None
    if source is None or value is None:
        job = references.name_of(reference.job, run.team_id)
        why = (
            f"run {source.id} of {job} gave no output {reference.output}"
            if source
            else f"{job} has no success for {RunDate.of(run).day}"
        )
        needs = "Its list" if name == ITEMS else f"Its input {name}"
        raise Invalid(f"{needs} needs {_in_words(reference, run.team_id)}, but {why}.")
    return RecordedInput(reference=str(reference), run_id=source.id, value=value)


def _by_id(run_id: int | None) -> RunRow | None:
    return next(iter(run_rows(runs.c.id == run_id)), None) if run_id else None


def _output(source: RunRow, name: str) -> str | None:
    """A fan-out's output is the JSON list of its items' outputs, in the order of the items."""
    if source.reason_code is ReasonCode.MARKED and not source.outputs:
        source = _fan_out_made_up_for(source) or source
    if source.item_count is None:
        return (source.outputs or {}).get(name)
    items = sa.select(runs.c.outputs[name].as_string()).where(
        runs.c.box_run_id == source.id, members.IS_LATEST
    )
    values = db.session.scalars(items.order_by(runs.c.item_index)).all()
    return None if None in values else json.dumps(values, ensure_ascii=False)


def _fan_out_made_up_for(mark: RunRow) -> RunRow | None:
    same_work = sa.func.coalesce(runs.c.replay_of, runs.c.id) == mark.replay_of
    found = run_rows(
        runs.c.job_id == mark.job_id,
        runs.c.business_date == mark.business_date,
        runs.c.item_count.is_not(None),
        same_work,
    )
    return max(found, key=lambda run: run.id, default=None)


def _source(run: RunRow, spec: JobSpec, job: str) -> RunRow | None:
    job_id, day = references.id_of(job), RunDate.of(run).day
    place = members.find(run.box_run_id, [job_id]).get(job_id) if run.box_run_id else None
    if place:
        if place.run and _has_run(place.run):
            return place.run
    elif source := _what_met_the_condition(run, job):
        return (run.replay_of and _replacement(source)) or source
    may_be_earlier = any(term.name == job and term.has_age for term in spec.terms)
    dated = runs.c.business_date <= day if may_be_earlier else runs.c.business_date == day
    return _newest_success(runs.c.job_id == job_id, dated)


def _has_run(run: RunRow) -> bool:
    return bool(run.finished_at and (run.started_at or run.state is RunState.SUCCEEDED))


def _what_met_the_condition(run: RunRow, job: str) -> RunRow | None:
    """Looks at the run's own condition, and then at those of its boxes."""
    for each in (run, *members.outwards(run.box_run_id)):
        source = _by_id((each.sources or {}).get(job, (None, 0))[0])
        if source and _has_run(source) and _may_read(RunDate.of(run), RunDate.of(source).day):
            return source
    return None


def _may_read(own: RunDate, source: date) -> bool:
    """A run for a chosen date reads no later date's output, even one that met its condition."""
    return not own.is_chosen or source <= own.day


def _replacement(source: RunRow) -> RunRow | None:
    """Returns the run that has since done the source's work again, if there is one.

    The job's other slots of the same date do not count, and nor do their reruns.
    """
    repeats_it = runs.c.replay_of == (source.replay_of or source.id)
    releases = (runs.c.trigger == Trigger.AD_HOC) & runs.c.counts_for_dependants
    other_slot = (runs.c.origin_slot != source.origin_slot) if source.origin_slot else sa.false()
    redoes_the_date = (runs.c.date_is_chosen | releases) & sa.func.coalesce(~other_slot, True)
    return _newest_success(
        runs.c.job_id == source.job_id,
        runs.c.business_date == source.business_date,
        runs.c.id > source.id,
        runs.c.started_at.is_not(None),
        repeats_it | redoes_the_date,
    )


def _newest_success(*where: sa.ColumnElement[bool]) -> RunRow | None:
    found = runs.select().where(runs.c.state == RunState.SUCCEEDED, runs.c.item.is_(None), *where)
    newest_first = found.order_by(runs.c.business_date.desc(), runs.c.id.desc())
    return db.session.execute(newest_first.limit(1)).first()
