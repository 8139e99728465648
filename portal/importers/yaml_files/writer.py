"""Writes a team's definitions as a person would. The same definitions always give the same text."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from portal.alerts.addresses import PRIVATE_CHANNELS
from portal.alerts.models import AlertChannel, IncidentKind
from portal.alerts.new_rules import DEFAULT_EVENTS, DEFAULT_LIMITS
from portal.importers.drafts import AlertDraft
from portal.importers.yaml_files import scalars
from portal.scheduler.jobs.body import KINDS, JobBody
from portal.scheduler.jobs.diffs import sizes_in_words
from portal.scheduler.jobs.spec import Labels
from portal.timetable.days import Days

INDENT = "  "
MAX_INLINE_LIST = 70  # characters

# What a job is, what it does and when come first. The other fields keep the model's order.
_FIRST_FIELDS = (*Labels.model_fields, *KINDS, "schedule", "condition", "in_box", "deadline")
_FIELD_ORDER = list(dict.fromkeys((*_FIRST_FIELDS, *JobBody.model_fields)))
_UNREADABLE = "# Rota cannot read what is stored of this job. Define it here, or save it again."


@dataclass
class TeamDefinitions:
    team: str
    jobs: list[JobBody] = field(default_factory=list)  # one of no kind could not be read
    calendars: dict[str, Days] = field(default_factory=dict)
    globals: dict[str, str] = field(default_factory=dict)
    resources: dict[str, int] = field(default_factory=dict)
    alerts: list[AlertDraft] = field(default_factory=list)


def write(definitions: TeamDefinitions) -> str:
    calendars = {name: _calendar(days) for name, days in definitions.calendars.items()}
    by_name: dict[str, dict[str, Any]] = {
        "calendars": calendars,
        "globals": definitions.globals,
        "resources": definitions.resources,
    }
    jobs = sorted(definitions.jobs, key=lambda job: job.name.casefold())
    alerts = sorted(definitions.alerts, key=_alert_order)
    paragraphs = [_mapping({"team": definitions.team})]
    paragraphs += [_mapping({key: _sorted(each)}) for key, each in by_name.items() if each]
    paragraphs += _list_section("jobs", map(_job, jobs)) or [["jobs: []"]]
    paragraphs += _list_section("alerts", (_item(_alert(each), INDENT) for each in alerts))
    lines = paragraphs[0]
    for paragraph in paragraphs[1:]:
        # A block that keeps its final blank lines would take one more for its own.
        lines += ["", *paragraph] if lines[-1] else paragraph
    return "\n".join(lines) + "\n"


def _list_section(key: str, items: Iterable[list[str]]) -> list[list[str]]:
    paragraphs = list(items)
    if paragraphs:
        paragraphs[0].insert(0, f"{key}:")
    return paragraphs


def _sorted(by_name: dict[str, Any]) -> dict[str, Any]:
    return dict(sorted(by_name.items()))


def _job(job: JobBody) -> list[str]:
    if job.kind is None:
        # Applying this is refused. If it were left out, --prune would delete the job.
        return [INDENT + _UNREADABLE, *_item({"name": job.name}, INDENT)]
    given = _with_names_sorted(job, job.model_dump(exclude_defaults=True)) | sizes_in_words(job)
    return _item({name: given[name] for name in _FIELD_ORDER if name in given}, INDENT)


def _with_names_sorted(original: object, dumped: Any) -> Any:
    """Sorts a mapping such as `env`, whose order means nothing. A model's fields keep theirs."""
    if not isinstance(dumped, dict):
        return dumped
    if isinstance(original, dict):
        return _sorted(dumped)
    return {
        name: _with_names_sorted(getattr(original, name), each) for name, each in dumped.items()
    }


def _calendar(days: Days) -> dict[str, Any]:
    fields = {"holidays": days.holidays, "dates": sorted(days.listed)}
    return {name: value for name, value in fields.items() if value}


def _alert_order(alert: AlertDraft) -> tuple[Any, ...]:
    job = (alert.job or "").casefold()
    return job, alert.channel, alert.target, alert.events, sorted(alert.limits.items())


def _alert(alert: AlertDraft) -> dict[str, Any]:
    events = [event for event in IncidentKind if event in alert.events]
    limits = {
        event: alert.limits[event]
        for event, default in DEFAULT_LIMITS.items()
        if alert.limits.get(event, default) != default
    }
    fields = {
        "job": alert.job,
        "events": None if set(events) == set(DEFAULT_EVENTS) else events,
        "limits": limits,
        "channel": None if alert.channel == AlertChannel.EMAIL else alert.channel,
        "address" if alert.channel in PRIVATE_CHANNELS else "target": alert.target,
    }
    return {name: value for name, value in fields.items() if value}


def _mapping(fields: dict[str, Any], indent: str = "") -> list[str]:
    lines = []
    for key, value in fields.items():
        lines += _value(f"{indent}{scalars.inline(key)}:", value, indent + INDENT)
    return lines


def _item(value: object, indent: str) -> list[str]:
    if isinstance(value, dict) and value:
        first, *rest = _mapping(value, indent + INDENT)
        return [f"{indent}- {first.lstrip(' ')}", *rest]
    return _value(f"{indent}-", value, indent + INDENT)


def _value(lead: str, value: object, indent: str) -> list[str]:
    """`lead` is a key and its colon, or a dash. `indent` is for the lines below it."""
    if isinstance(value, dict):
        return [lead, *_mapping(value, indent)] if value else [f"{lead} {{}}"]
    if isinstance(value, list):
        if one_line := _inline_list(value):
            return [f"{lead} {one_line}"]
        return [lead, *(line for item in value for line in _item(item, indent))]
    if isinstance(value, str) and scalars.fits_a_block(value):
        header, *lines = scalars.block(value, indent)
        return [f"{lead} {header}", *lines]
    return [f"{lead} {scalars.inline(value)}"]


def _inline_list(items: list[Any]) -> str | None:
    if any(isinstance(item, dict | list) for item in items):
        return None
    text = f"[{', '.join(scalars.inline(item, in_brackets=True) for item in items)}]"
    return text if len(text) <= MAX_INLINE_LIST else None
