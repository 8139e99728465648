"""What a job is, as the form and the API both give it and as each version stores it."""

import re
import shlex
from enum import StrEnum
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from portal.accounts.models import DEFAULT_POOL
from portal.fields import AnyCase, Input, Line, Name, Required, Slug, Text, storable
from portal.timetable.schedule import STORED, Schedule

# Linux passes no variable over 128 KB to a program, and a script travels in one.
MAX_COMMAND = 100_000
MAX_ENV = 100_000
MAX_BODY = 500_000
DAY = 86400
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
    if "/" in name:
        raise ValueError("A name cannot hold '/', which parts a team from its job.")
    return name


JobName = Annotated[Name, AfterValidator(_job_name)]
VariableName = Annotated[str, AfterValidator(_variable_name)]
Environment = Annotated[dict[str, str], Field(max_length=200), AfterValidator(_environment)]
TimeLimit = Annotated[float, Field(ge=0.1, le=366 * DAY)]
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

    def succeeded(self, status: int) -> bool:
        return status in self.success_statuses if self.success_statuses else 200 <= status < 300


class JobSpec(Input):
    name: JobName
    description: Annotated[Text, Field(max_length=2000)] = ""
    tags: list[Slug] = Field([], max_length=20)

    command: Annotated[Text, size_limit(MAX_COMMAND), Required] | None = None
    shell: Annotated[Line, Field(max_length=200), Required] | None = None
    cwd: Annotated[Line, Field(max_length=1000), Required] | None = None
    stdin: Annotated[str, size_limit(MAX_BODY)] | None = None
    env: Environment = Field({})
    secrets: list[VariableName] = Field([], max_length=50)
    success_codes: list[Annotated[int, Field(ge=0, le=255)]] = Field(
        [0], min_length=1, max_length=256
    )
    http: HttpCall | None = None
    pool: Slug = DEFAULT_POOL

    schedule: Schedule | None = None
    overlap: Annotated[Overlap, AnyCase] = Overlap.SKIP
    missed: Annotated[Missed, AnyCase] = Missed.LATEST
    max_late: Annotated[int, Field(ge=0, le=366 * DAY)] | None = 3600
    timeout: TimeLimit | None = DAY
    retries: int = Field(0, ge=0, le=20)
    retry_delay: float = Field(30, ge=0, le=DAY)
    safe_to_repeat: bool = False

    @field_validator("shell")
    @classmethod
    def _splits(cls, shell: str | None) -> str | None:
        shlex.split(shell or "")
        return shell

    @model_validator(mode="after")
    def _one_payload(self) -> Self:
        if (self.command is None) == (self.http is None):
            raise ValueError("Give either a command or an http call.")
        return self

    @classmethod
    def stored(cls, data: dict[str, Any]) -> Self:
        return cls.model_validate(data, context=STORED)

    @property
    def when_words(self) -> str:
        return self.schedule.describe() if self.schedule else "On demand only"

    @property
    def secret_names(self) -> set[str]:
        return self.http.secret_names if self.http else set(self.secrets)
