"""What reading a file gives: drafts of jobs, and a finding for all that did not carry over exactly."""

from dataclasses import dataclass, field
from datetime import date
from typing import Any, Literal

from portal.errors import Invalid
from portal.executor import templates
from portal.fields import parse
from portal.scheduler.jobs.body import KINDS, JobBody


@dataclass(frozen=True)
class Finding:
    line: int
    level: Literal["approximated", "refused"]
    message: str


@dataclass
class Draft:
    line: int
    body: dict[str, Any]  # as the API takes a job
    machine: str = ""
    owner: str = ""
    alerts: list[dict[str, Any]] = field(default_factory=list)
    mode: str | None = None

    @property
    def name(self) -> str:
        return str(self.body["name"])

    @property
    def when_words(self) -> str:
        return JobBody.stored(self.body).spec().when_words

    @property
    def needs_a_machine(self) -> bool:
        return any(kind.needs_grant for name, kind in KINDS.items() if name in self.body)


@dataclass
class Reading:
    kind: Literal["crontab", "jil"]
    zone: str | None
    drafts: list[Draft] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    calendars: dict[str, set[date]] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    lacks_a_zone: bool = False

    def approximate(self, line: int, message: str) -> None:
        self.findings.append(Finding(line, "approximated", message))

    def refuse(self, line: int, message: str) -> None:
        self.findings.append(Finding(line, "refused", message))

    def zone_for(self, line: int) -> str:
        """Returns the zone to use for a time whose zone the file does not name."""
        if self.zone is None and not self.lacks_a_zone:
            self.lacks_a_zone = True
            self.approximate(
                line, "The file names no time zone, so this preview uses UTC. Say which it is."
            )
        return self.zone or "UTC"

    def add(self, draft: Draft) -> None:
        try:
            parse(JobBody, draft.body).spec().check_values()
        except Invalid as refusal:
            self.refuse(draft.line, f"{draft.name[:100]}: {refusal.message}")
        else:
            self.drafts.append(draft)
            if any(map(templates.holds_date, draft.body.get("env", {}).values())):
                self.approximate(draft.line, "In a variable, {{date}} becomes the business date.")
