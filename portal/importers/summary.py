"""A plan as people and programs see it, and the fingerprint by which it is known again."""

import hashlib
import json
from collections import Counter
from typing import Any

from pydantic import BaseModel, Field

from portal.importers.planner.plan import Action, JobStep, Plan, Step
from portal.importers.planner.state import Kind


class Difference(BaseModel):
    field: str
    old: Any
    new: Any


class ShownStep(BaseModel):
    kind: Kind
    name: str
    action: Action
    file: str
    line: int
    changes: list[Difference]
    drift: list[Difference] = Field(description="`old` is the file's value, and `new` is Rota's.")
    is_drift: bool
    note: str


class Summary(BaseModel):
    """In the lists of names, anything but a job has its kind in front, as in calendar/holidays."""

    team: str
    source: str
    create: list[str]
    update: list[str]
    delete: list[str]
    drift: list[str] = Field(description="What was edited or deleted in Rota, unlike its file.")
    missing_secrets: list[str]
    missing_addresses: list[str]
    obstacles: list[str] = Field(description="Why an apply would be refused.")
    warnings: list[str] = Field(description="What in the files may not be meant as it is read.")
    approval: str | None = Field(description="Why an apply would wait for approval.")
    counts: str
    steps: list[ShownStep] = Field(description="All that changes, or that there is a note on.")
    fingerprint: str


def _plain(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def shown(step: Step) -> ShownStep:
    def listed(differences: dict[str, tuple[Any, Any]]) -> list[Difference]:
        return [
            Difference(field=name, old=_plain(old), new=_plain(new))
            for name, (old, new) in differences.items()
        ]

    return ShownStep(
        kind=step.kind,
        name=step.name,
        action=step.action,
        file=step.place.file,
        line=step.place.line,
        changes=listed(step.changes),
        drift=listed(step.drift),
        is_drift=step.is_drift,
        note=step.note,
    )


def counts(plan: Plan) -> str:
    found = Counter(step.action for step in plan.changes)
    said = [f"{found[action]:,} to {action}" for action in Action if found[action]]
    return ", ".join(said) or "nothing to change"


def summarize(plan: Plan) -> Summary:
    steps = plan.steps

    def names(action: Action) -> list[str]:
        return [step.label for step in steps if step.action is action]

    return Summary(
        team=plan.team.name,
        source=plan.request.source or "",
        create=names(Action.CREATE),
        update=names(Action.UPDATE),
        delete=names(Action.DELETE),
        drift=[step.label for step in steps if step.is_drift],
        missing_secrets=sorted(plan.missing_secrets),
        missing_addresses=sorted(plan.missing_addresses),
        obstacles=plan.obstacles,
        warnings=[f"{it.place}: {it.message}" for it in plan.findings],
        approval=plan.approval.why if plan.approval else None,
        counts=counts(plan),
        steps=[shown(step) for step in steps if step.action is not Action.KEEP or step.note],
        fingerprint=fingerprint(plan),
    )


def when_words(plan: Plan, step: JobStep) -> str:
    spec = step.version.spec if step.version else plan.team.jobs[step.job_id].current_spec
    return spec.when_words


def of_import(plan: Plan) -> dict[str, Any]:
    """Returns the bodies of the files' jobs as Rota takes them, and what stands in for the rest."""
    return {
        "jobs": [step.body for step in plan.jobs if step.body],
        "findings": plan.findings,
        "placeholders": [step.name for step in plan.jobs if step.is_stand_in],
    }


def fingerprint(plan: Plan, whatever_the_mapping: bool = False) -> str:
    """It changes with anything that the plan would do, and with nothing else in Rota.

    The import form shows a preview beside the choice of pools and of a time zone. So there a new
    job counts by the text of its file, `whatever_the_mapping`.
    """
    steps = [
        [step.label, step.action, step.drift]
        + ([] if whatever_the_mapping and step.action is Action.CREATE else [step.changes])
        for step in plan.changes
    ]
    about: list[object] = [plan.team.name, plan.request.source]
    about.append(plan.approval and plan.approval.admin_only)
    if whatever_the_mapping:
        grants = plan.team.grants
        about += [plan.reading.digest, grants and {pool: str(grants[pool]) for pool in grants}]
    return hashlib.sha256(json.dumps([about, steps], sort_keys=True).encode()).hexdigest()[:32]
