"""What reading files gives: drafts, and a finding for all that did not carry over exactly.

A reader looks only at the files. Whatever depends on what Rota has is for the planner.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum
from typing import Any, Literal, NamedTuple

from portal.errors import Invalid
from portal.executor import templates
from portal.fields import parse
from portal.scheduler.jobs.body import KINDS, JobBody
from portal.timetable.days import Days


class Format(StrEnum):
    CRONTAB = "crontab"
    JIL = "jil"
    YAML = "yaml"


class Place(NamedTuple):
    file: str = ""  # empty for text that was pasted
    line: int = 0  # 0 if it is about no one line

    def __str__(self) -> str:
        return ", ".join(filter(None, (self.file, f"line {self.line}" if self.line else "")))

    def of_field(self, path: str, key_lines: Mapping[str, int]) -> "Place":
        """Returns where a field of the thing defined here is, or else the nearest that holds it."""
        while path and path not in key_lines:
            path = path.rpartition(".")[0]
        return Place(self.file, key_lines.get(path, self.line))


class Lines(NamedTuple):
    """A file, without its line ends."""

    name: str
    lines: list[str]


@dataclass(frozen=True)
class Finding:
    line: int
    level: Literal["approximated", "refused"]
    message: str
    file: str = ""

    @property
    def place(self) -> Place:
        return Place(self.file, self.line)


class Findings:
    """For a class that collects findings."""

    findings: list[Finding]

    @property
    def refusals(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.level == "refused"]

    def approximate(self, place: Place, message: str) -> None:
        self.findings.append(Finding(place.line, "approximated", message, place.file))

    def refuse(self, place: Place, message: str) -> None:
        self.findings.append(Finding(place.line, "refused", message, place.file))


@dataclass
class JobDraft:
    place: Place
    body: dict[str, Any]  # as the API takes a job
    format: Format

    # From a crontab or JIL.
    machine: str = ""
    owner: str = ""
    alerts: list[dict[str, Any]] = field(default_factory=list)  # events, limits and target
    mode: str | None = None
    is_update: bool = False  # it is an update_job that no insert_job goes with
    # The names to try for a crontab's line if its own is taken.
    other_names: list[str] = field(default_factory=list)

    # From YAML.
    renamed_from: str | None = None
    confirm: bool = False
    key_lines: dict[str, int] = field(default_factory=dict)  # by dotted path, as in schedule.cron

    parsed: JobBody = field(init=False, repr=False, compare=False)  # `Reading.add` sets it

    @property
    def name(self) -> str:
        return str(self.body["name"])

    @property
    def needs_a_machine(self) -> bool:
        return any(kind.needs_grant for name, kind in KINDS.items() if self.body.get(name))

    def place_of(self, path: str) -> Place:
        return self.place.of_field(path, self.key_lines)


class CalendarDraft(NamedTuple):
    place: Place
    days: Days


class ResourceDraft(NamedTuple):
    place: Place
    units: int


class GlobalDraft(NamedTuple):
    place: Place
    value: str


class AlertDraft(NamedTuple):
    """An alert rule from YAML, with its defaults filled in."""

    place: Place
    job: str | None  # its name, or None for all of the team's jobs
    channel: str
    target: str  # an email address, a desk's topic, or the name of a private address
    events: list[str]  # sorted
    limits: dict[str, float]


@dataclass
class Reading(Findings):
    """What some files define. Every name and value in it is valid by itself."""

    today: date
    zone: str | None = None
    # The calendars that Rota has, on which an extended calendar may build.
    known_calendars: Mapping[str, Days] = field(default_factory=dict)

    team: str | None = None  # the team that YAML files name
    jobs: list[JobDraft] = field(default_factory=list)
    calendars: dict[str, CalendarDraft] = field(default_factory=dict)
    resources: dict[str, ResourceDraft] = field(default_factory=dict)
    globals: dict[str, GlobalDraft] = field(default_factory=dict)
    alerts: list[AlertDraft] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    # The name of each JIL job's box. A job that is refused is listed too.
    members: dict[str, str] = field(default_factory=dict)
    lacks_a_zone: bool = False
    digest: str = ""  # of an import's text, and of how it was read

    @property
    def is_empty(self) -> bool:
        return not (self.jobs or self.calendars or self.resources or self.globals or self.alerts)

    def zone_for(self, place: Place) -> str:
        """Returns the zone to use for a time whose zone the file does not name."""
        if self.zone is None and not self.lacks_a_zone:
            self.lacks_a_zone = True
            self.approximate(
                place, "The file names no time zone, so this preview uses UTC. Say which it is."
            )
        return self.zone or "UTC"

    def add(self, draft: JobDraft) -> bool:
        """Keeps a job that is valid by itself, and refuses any other. Returns whether it was kept."""
        try:
            draft.parsed = parse(JobBody, draft.body)
            draft.parsed.spec().check_values()
        except Invalid as refusal:
            name = str(draft.body.get("name", "A job"))[:100]
            paths = list(reversed(refusal.fields))
            if draft.key_lines and paths[1:]:  # each has a line of its own
                for path in paths:
                    self.refuse(draft.place_of(path), f"{name}: {path}: {refusal.fields[path]}")
            else:
                self.refuse(draft.place_of(next(iter(paths), "")), f"{name}: {refusal.message}")
            return False
        self.jobs.append(draft)
        has_date = any(map(templates.holds_date, draft.body.get("env", {}).values()))
        if has_date and draft.format is not Format.YAML:
            self.approximate(draft.place, "In a variable, {{date}} becomes the business date.")
        return True
