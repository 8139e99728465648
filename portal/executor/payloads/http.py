"""The payload that makes an HTTP call."""

import re
import threading
from collections.abc import Collection
from typing import Annotated, Literal
from urllib.parse import urlsplit

import urllib3
from pydantic import BeforeValidator, Field, field_validator

from portal.errors import Invalid
from portal.executor import outputs, templates
from portal.executor.attempt import AttemptContext, AttemptState
from portal.executor.execution import Execution
from portal.executor.field_types import MAX_INPUT, size_limit
from portal.executor.payloads.base import Executable, ExecutorServices
from portal.fields import Input, Line, Required, iso, storable
from portal.network import egress

# A gateway answers these for a server that is down. Other errors concern only one endpoint.
_HOST_IS_DOWN = (502, 503, 504)

Method = Annotated[
    Literal["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"],
    BeforeValidator(lambda given: given.strip().upper() if isinstance(given, str) else given),
]

_DATA_IN_HOST = (
    "An item or an input cannot choose the scheme or the host. Put it after the host and a /."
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
        parts = urlsplit(templates.with_stand_ins(url, "1"))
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

    def succeeded(self, status: int) -> bool:
        return status in self.success_statuses if self.success_statuses else 200 <= status < 300


class HttpPayload(Executable):
    secrets_field = "http"

    kind: Literal["http"] = "http"
    http: HttpCall

    @property
    def operation(self) -> str:
        return "call"

    @property
    def secret_names(self) -> set[str]:
        texts = (self.http.url, self.http.body or "", *self.http.headers.values())
        return {name for text in texts for name in templates.secret_names(text)}

    @property
    def output_names(self) -> set[str]:
        return set(self.http.outputs)

    @property
    def remote_host(self) -> str:
        """A secret in the host is not filled in, so this can be shown."""
        return re.sub(r"^\w+://([^/?#]*@)?|[/?#].*", "", self.http.url).lower()

    @property
    def expects_callback(self) -> bool:
        return self.http.asynchronous

    def check(self, inputs: Collection[str], fans_out: bool) -> None:
        call = self.http
        if templates.has_data_in_host(call.url):
            raise Invalid(_DATA_IN_HOST, "http.url")
        templates.check(call.url, templates.URL, "http.url", inputs, fans_out)
        for name, value in call.headers.items():
            if name.lower() == "host" and templates.holds_run_data(value):
                raise Invalid("An item or an input cannot choose the host.", "http.headers")
            templates.check(value, templates.MESSAGE, "http.headers", inputs, fans_out)
        templates.check(call.body or "", templates.MESSAGE, "http.body", inputs, fans_out)

    def start(self, attempt: AttemptContext, services: ExecutorServices) -> Execution:
        execution = _HttpExecution(attempt, self.http, services)
        threading.Thread(target=execution.run, name=f"call {attempt.run_id}", daemon=True).start()
        return execution


class _HttpExecution(Execution):
    def __init__(self, attempt: AttemptContext, call: HttpCall, services: ExecutorServices) -> None:
        super().__init__(attempt, services.on_end)
        self.call = call
        # A call may reach what the team's commands on this machine could reach anyway.
        grant = attempt.grant
        closed_ports = services.closed_ports if grant is None or grant.is_sandbox else ()
        self._session = egress.Session(grant is not None, services.network, closed_ports)
        self._callback_url = attempt.callback_url or ""
        # An asynchronous call's outputs come with its callback.
        self._output_paths = {} if call.asynchronous else call.output_paths
        self._answer = bytearray()

    def stop(self, state: AttemptState, reason: str) -> None:
        super().stop(state, reason)
        self._session.abort()

    def run(self) -> None:
        host_is_up, problems = None, []
        try:
            status = self._send()
            state = AttemptState.SUCCEEDED if self.call.succeeded(status) else AttemptState.FAILED
            reason = self._describe(status)
            host_is_up = state is AttemptState.SUCCEEDED or status not in _HOST_IS_DOWN
            if self._output_paths:
                found = outputs.from_answer(self._answer, self._output_paths, self.spool.masker)
                self.outputs = found.values
                # An answer that reports a failure is not expected to have the fields.
                problems = found.problems if state is AttemptState.SUCCEEDED else []
        except Exception as error:
            state, reason = AttemptState.FAILED, f"The call failed: {egress.cause(error)}"
            if isinstance(error, egress.Loopback):
                reason += (
                    " Only a team that may run commands there can call it. An admin can grant that."
                )
            if isinstance(error, urllib3.exceptions.MaxRetryError) and not self.stop_request:
                host_is_up = False
        if self.stop_request:
            state, reason = self.stop_request
        elif state is AttemptState.SUCCEEDED and self.call.asynchronous:
            state, reason = AttemptState.AWAITING_CALLBACK, f"{reason} Waits for the callback."
        self.end(state, reason, host_is_up=host_is_up, problems=problems)

    def _describe(self, status: int) -> str:
        """Says which address answered, because a redirect to a sign-in page ends in 200 too."""
        followed = self._session.redirects
        if not followed:
            return f"Answered {status}."
        if all(each.is_upgrade for each in followed):
            return f"Answered {status}, after a redirect to https."
        url = urllib3.util.parse_url(followed[-1].after.url)
        # A query, or what follows a semicolon, often holds a token. The path may repeat a part
        # of a secret address, which would not be masked.
        path = "" if templates.holds_private(self.call.url) else (url.path or "").partition(";")[0]
        place = f"{url.scheme}://{url.netloc}{path[:200]}"
        if change := next((each for each in followed if each.changes_method), None):
            method = change.before.method
            return (
                f"The {method} was answered {change.status}, a redirect, and a GET of {place} "
                f"then answered {status}. If that is a sign-in page, the {method} was not carried out."
            )
        return f"Answered {status}, after a redirect to {place}."

    def _send(self) -> int:
        url, headers = templates.as_url(self.call.url, self.attempt), self._headers()
        content_type, body = headers.get("Content-Type", ""), None
        if self.call.body:
            body = templates.as_body(self.call.body, content_type, self.attempt).encode()
        follow = not any(300 <= status < 400 for status in self.call.success_statuses)
        with (
            self._session,
            self._session.request(self.call.method, url, headers, body, follow) as answer,
        ):
            while data := answer.read1(65536):
                self.spool.write(data)
                if self._output_paths and len(self._answer) <= outputs.MAX_ANSWER:
                    self._answer += data
            return answer.status

    def _headers(self) -> urllib3.HTTPHeaderDict:
        attempt = self.attempt
        headers = urllib3.HTTPHeaderDict(
            {
                "Idempotency-Key": f"{attempt.job_id}-{attempt.run_id}",
                "Rota-Run-Id": str(attempt.run_id),
                "Rota-Due-At": iso(attempt.due_at),
                "Rota-Attempt": str(attempt.number),
                "X-Correlation-Id": attempt.correlation,
            }
        )
        if self._callback_url:
            headers["Rota-Callback-Url"] = self._callback_url
        if templates.is_json(self.call.body or ""):
            headers["Content-Type"] = "application/json"
        for name, template in self.call.headers.items():
            headers[name] = templates.as_header(name, template, attempt)
        return headers
