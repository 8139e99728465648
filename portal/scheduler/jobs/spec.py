"""What a job is, as the form and the API both give it and as each version stores it."""

import re
import shlex
from enum import StrEnum
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from portal.accounts.models import DEFAULT_POOL
from portal.calendars.editing import days_of
from portal.fields import AnyCase, Input, Line, Name, Required, Slug, Text, storable
from portal.scheduler.jobs import conditions
from portal.timetable.schedule import STORED, Schedule
from portal.timetable.windows import Window

# Linux passes no variable over 128 KB to a program, and a script travels in one.
MAX_COMMAND = 100_000
MAX_ENV = 100_000
MAX_BODY = 500_000
DAY = 86400
MAX_TIME = 366 * DAY
LENGTHS = ("timeout", "retry_delay", "max_late")  # the fields that are in seconds
CALLBACK = "callback_url"
PLACEHOLDER = re.compile(rf"\{{\{{\s*(?:secrets\.(\w+)|{CALLBACK})\s*\}}\}}")


def _within(limit: int, text: str) -> str:
    if (size := len(storable(text).encode())) > limit:
        raise ValueError(f"This is {size:,} bytes, and the limit is {limit:,}.")
    return text


def size_limit(limit: int) -> AfterValidator:
    return AfterValidator(lambda text: _within(limit, text))


def _variable_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,99}", name):
        raise ValueError(
            f"{name[:40]!r} cannot name a variable: use letters, digits and underscores, "
            "and no digit first."
        )
    if name.startswith("ROTA_"):
        raise ValueError("Names that begin with ROTA_ are Rota's own.")
    return name


def _environment(env: dict[str, str]) -> dict[str, str]:
    _within(MAX_ENV, "".join([*map(_variable_name, env), *env.values()]))
    return env


def _job_name(name: str) -> str:
    if name.startswith("@"):
        raise ValueError("A name cannot begin with '@'.")
    if "/" in name:
        raise ValueError("A name cannot hold '/', which parts a team from its job.")
    return name


def _condition(text: str, info: ValidationInfo) -> str:
    return text if info.context is STORED else str(conditions.parse(text))


PAYLOADS = {"command": None, "http": None, "file": None, "box": None, "placeholder": False}

# Another job, by name or as team/name. A version stores "@" and its id, which a renaming keeps.
Reference = Annotated[Line, Field(max_length=200), Required]
ConditionText = Annotated[Text, AfterValidator(_condition)]
JobName = Annotated[Name, AfterValidator(_job_name)]
VariableName = Annotated[str, AfterValidator(_variable_name)]
Environment = Annotated[dict[str, str], Field(max_length=200), AfterValidator(_environment)]
TimeLimit = Annotated[float, Field(ge=0.1, le=MAX_TIME)]
Method = Annotated[
    Literal["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"],
    BeforeValidator(lambda given: given.strip().upper() if isinstance(given, str) else given),
]


class Overlap(StrEnum):
    SKIP = "skip"
    QUEUE = "queue"
    ALLOW = "allow"
    REPLACE = "replace"


class Missed(StrEnum):
    LATEST = "latest"
    ALL = "all"
    SKIP = "skip"


class HttpCall(Input):
    method: Method = "GET"
    url: Annotated[Line, size_limit(8000), Required]
    headers: dict[str, Annotated[Line, size_limit(8000)]] = Field({}, max_length=50)
    body: Annotated[str, size_limit(MAX_BODY)] | None = None
    success_statuses: list[Annotated[int, Field(ge=200, le=599)]] = Field(
        [], max_length=400, description="Empty means any from 200 to 299."
    )
    asynchronous: bool = False

    @field_validator("url")
    @classmethod
    def _web_address(cls, url: str) -> str:
        if PLACEHOLDER.match(url):  # a webhook's whole address is often the secret
            return url
        parts = urlsplit(PLACEHOLDER.sub("1", url))
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("Give a whole address that begins with http:// or https://.")
        return url

    @field_validator("headers")
    @classmethod
    def _header_names(cls, headers: dict[str, str]) -> dict[str, str]:
        for name in headers:
            if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]{1,100}", name, re.ASCII):
                raise ValueError(f"{name[:40]!r} cannot name a header.")
        return headers

    @property
    def secret_names(self) -> set[str]:
        texts = (self.url, self.body or "", *self.headers.values())
        return {name for text in texts for name in PLACEHOLDER.findall(text) if name}

    @property
    def host(self) -> str:
        """What its circuit breaker is known by. A secret in it stays a name."""
        return re.sub(r"^\w+://([^/?#]*@)?|[/?#].*", "", self.url).lower()

    def succeeded(self, status: int) -> bool:
        return status in self.success_statuses if self.success_statuses else 200 <= status < 300


class FileWait(Input):
    path: Annotated[Line, Field(max_length=1000), Required] = Field(description="May hold * and ?.")
    min_size: int = Field(0, ge=0, le=2**62)
    steady_for: int = Field(5, ge=1, le=3600, description="Seconds for which its size must hold.")

    def script(self) -> str:
        """It runs as a command does, so it sees only what the team's account may see."""
        return (
            f"pattern={shlex.quote(self.path)}; IFS=\n"
            'echo "Waiting for $pattern"\n'
            "while :; do\n"
            "  for file in $pattern; do\n"
            f'    [ -f "$file" ] && size=$(wc -c < "$file") && [ $size -ge {self.min_size} ] || continue\n'
            f"    sleep {self.steady_for}\n"
            '    [ "$size" = "$(wc -c < "$file")" ] && echo "Found $file" && exit 0\n'
            "  done\n"
            "  sleep 1\n"
            "done"
        )


class Box(Input):
    """It holds jobs and runs nothing itself. Conditions here replace the rules for its end."""

    success: ConditionText | None = None
    failure: ConditionText | None = None


class JobSpec(Input):
    name: JobName
    description: Annotated[Text, Field(max_length=2000)] = ""
    tags: list[Slug] = Field([], max_length=20)

    command: Annotated[Text, size_limit(MAX_COMMAND), Required] | None = None
    shell: Annotated[Line, Field(max_length=200), Required] | None = None
    stop_on_error: bool = Field(
        True, description="With the default shell, stop at the first command that fails."
    )
    cwd: Annotated[Line, Field(max_length=1000), Required] | None = None
    stdin: Annotated[str, size_limit(MAX_BODY)] | None = None
    env: Environment = Field({})
    secrets: list[VariableName] = Field([], max_length=50)
    success_codes: list[Annotated[int, Field(ge=0, le=255)]] = Field(
        [0], min_length=1, max_length=256
    )
    globals: list[VariableName] = Field([], max_length=50, description="Put in the environment.")
    http: HttpCall | None = None
    file: FileWait | None = None
    box: Box | None = None
    placeholder: bool = Field(False, description="It runs elsewhere; the API sets its status.")
    pool: Slug = DEFAULT_POOL

    schedule: Schedule | None = None
    overlap: Annotated[Overlap, AnyCase] = Overlap.SKIP
    missed: Annotated[Missed, AnyCase] = Missed.LATEST
    max_late: Annotated[int, Field(ge=0, le=366 * DAY)] | None = 3600
    timeout: TimeLimit | None = DAY
    retries: int = Field(0, ge=0, le=20)
    retry_delay: float = Field(30, ge=0, le=DAY)
    retry_timeouts: bool = True
    safe_to_repeat: bool = False
    repair_job: Reference | None = None

    condition: ConditionText | None = None
    window: Window | None = None
    in_box: Reference | None = None
    box_terminator: bool = Field(False, description="Its failure ends its box.")
    job_terminator: bool = Field(False, description="Its box's failure ends it.")

    @field_validator("schedule")
    @classmethod
    def _with_calendars(cls, schedule: Schedule | None) -> Schedule | None:
        if schedule:
            schedule.use_calendars(days_of)
        return schedule

    @field_validator("shell")
    @classmethod
    def _splits(cls, shell: str | None) -> str | None:
        shlex.split(shell or "")
        return shell

    @model_validator(mode="after")
    def _one_payload(self) -> Self:
        if sum(bool(getattr(self, kind)) for kind in PAYLOADS) != 1:
            raise ValueError("Give exactly one of command, http, file, box and placeholder.")
        if self.placeholder and (self.schedule or self.condition):
            raise ValueError("A placeholder runs elsewhere, so it has no schedule or condition.")
        if self.in_box and self.schedule and not self.schedule.cron:
            raise ValueError("Within a box, a schedule must be cron. It sets the earliest start.")
        return self

    @classmethod
    def stored(cls, data: dict[str, Any]) -> Self:
        """A command that was saved before `stop_on_error` existed keeps it off."""
        if isinstance(data, dict) and data.get("command"):
            data = {"stop_on_error": False} | data
        return cls.model_validate(data, context=STORED)

    @property
    def when_words(self) -> str:
        if self.schedule:
            return self.schedule.describe() + (
                ", when its condition holds" if self.condition else ""
            )
        if self.in_box:
            return "With its box"
        if self.placeholder:
            return "Runs elsewhere"
        return "When its condition holds" if self.condition else "On demand only"

    @property
    def script(self) -> str | None:
        return self.file.script() if self.file else self.command

    @property
    def conditions(self) -> list[str]:
        ends = (self.box.success, self.box.failure) if self.box else ()
        return [text for text in (self.condition, *ends) if text]

    @property
    def secret_names(self) -> set[str]:
        return self.http.secret_names if self.http else set(self.secrets)
