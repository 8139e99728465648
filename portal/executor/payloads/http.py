"""The payload that makes an HTTP call."""

import re
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, field_validator

from portal.errors import Invalid
from portal.executor import outputs, template_checks, templates
from portal.executor.attempt import AttemptContext
from portal.executor.calls import Call
from portal.executor.field_types import MAX_INPUT, size_limit
from portal.executor.payloads.base import Executable
from portal.fields import Input, Line, Required
from portal.network.egress import split_url
from portal.text import storable

Method = Annotated[
    Literal["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"],
    BeforeValidator(lambda given: given.strip().upper() if isinstance(given, str) else given),
]

_DATA_IN_HOST = (
    "An item, an input or a parameter cannot choose the scheme or the host. "
    "Put it after the host and a /."
)


def _fields_to_keep(given: object) -> object:
    paths = list(given.values()) if isinstance(given, dict) else given
    if not isinstance(given, list | dict) or not isinstance(paths, list):
        raise ValueError('Give a list of fields, or an object such as {"rows": "result.count"}.')
    if len(given) > outputs.MAX_OUTPUTS:
        raise ValueError(f"Give {outputs.MAX_OUTPUTS} or fewer outputs.")
    for name, path in zip(given, paths, strict=True):
        if not isinstance(name, str) or not outputs.NAME.fullmatch(name):
            raise ValueError(
                f"{str(name)[:40]!r} cannot name an output: use letters, digits and underscores. "
                "For any other field, give a name and a path, as in rows=result.count."
            )
        if not isinstance(path, str) or not re.fullmatch(r"\S(.{0,198}\S)?", storable(path)):
            raise ValueError(f"Give {name} the path of a field, such as result.count.")
    return given


class HttpCall(Input):
    method: Method = "GET"
    url: Annotated[Line, size_limit(8000), Required]
    headers: dict[str, Annotated[Line, size_limit(8000)]] = Field({}, max_length=50)
    body: Annotated[str, size_limit(MAX_INPUT)] | None = None
    success_statuses: list[Annotated[int, Field(ge=200, le=599)]] = Field(
        [], max_length=400, description="Empty means any from 200 to 299."
    )
    asynchronous: bool = False
    outputs: Annotated[list[str] | dict[str, str], BeforeValidator(_fields_to_keep)] = Field(
        [], description="The JSON fields to keep: their names, or a dotted path for each name."
    )

    @field_validator("url")
    @classmethod
    def _web_address(cls, url: str) -> str:
        if templates.begins_with_private(url):  # a webhook's whole address is often the secret
            return url
        parts = split_url(templates.with_stand_ins(url, "1"))
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            if templates.has_data_in_host(url):
                raise ValueError(_DATA_IN_HOST)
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
    def output_paths(self) -> dict[str, str]:
        named = self.outputs
        return named if isinstance(named, dict) else {name: name for name in named}


class HttpPayload(Executable):
    secrets_field = "http"

    kind: Literal["http"] = "http"
    http: HttpCall

    @property
    def secret_names(self) -> set[str]:
        texts = (self.http.url, self.http.body or "", *self.http.headers.values())
        return {name for text in texts for name in templates.secret_names(text)}

    @property
    def output_names(self) -> set[str]:
        return set(self.http.outputs)

    @property
    def remote_host(self) -> str:
        """The URL's host. A secret in it is not filled in, so it is safe to show."""
        return re.sub(r"^\w+://([^/?#]*@)?|[/?#].*", "", self.http.url).lower()

    @property
    def expects_callback(self) -> bool:
        return self.http.asynchronous

    def check(self, known: template_checks.Known) -> None:
        call = self.http
        if templates.has_data_in_host(call.url):
            raise Invalid(_DATA_IN_HOST, "http.url")
        template_checks.check(call.url, templates.URL, "http.url", known)
        for name, value in call.headers.items():
            if name.lower() == "host" and templates.holds_run_data(value):
                raise Invalid(
                    "An item, an input or a parameter cannot choose the host.", "http.headers"
                )
            template_checks.check(value, templates.MESSAGE, "http.headers", known)
        template_checks.check(call.body or "", templates.MESSAGE, "http.body", known)

    def instructions(self, attempt: AttemptContext) -> Call:
        call = self.http
        return Call(
            method=call.method,
            url=call.url,
            headers=call.headers,
            body=call.body,
            success_statuses=call.success_statuses,
            asynchronous=call.asynchronous,
            output_paths=call.output_paths,
        )
