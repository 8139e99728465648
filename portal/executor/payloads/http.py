"""The payload that makes an HTTP call."""

import json
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Literal
from urllib.parse import quote, quote_plus, urlsplit

import urllib3
from pydantic import BeforeValidator, Field, field_validator

from portal.errors import Refusal
from portal.executor.attempt import AttemptContext, AttemptState
from portal.executor.execution import Execution
from portal.executor.field_types import MAX_INPUT, size_limit
from portal.executor.payloads.base import Executable, ExecutorServices
from portal.fields import Input, Line, Required, iso
from portal.network import egress

# Either {{secrets.NAME}}, with NAME as the first group, or {{callback_url}}.
TEMPLATE_VARIABLE = re.compile(r"\{\{\s*(?:secrets\.(\w+)|callback_url)\s*\}\}")
# A gateway answers these for a server that is down. Other errors concern only one endpoint.
_HOST_IS_DOWN = (502, 503, 504)

Method = Annotated[
    Literal["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"],
    BeforeValidator(lambda given: given.strip().upper() if isinstance(given, str) else given),
]


class HttpCall(Input):
    method: Method = "GET"
    url: Annotated[Line, size_limit(8000), Required]
    headers: dict[str, Annotated[Line, size_limit(8000)]] = Field({}, max_length=50)
    body: Annotated[str, size_limit(MAX_INPUT)] | None = None
    success_statuses: list[Annotated[int, Field(ge=200, le=599)]] = Field(
        [], max_length=400, description="Empty means any from 200 to 299."
    )
    asynchronous: bool = False

    @field_validator("url")
    @classmethod
    def _web_address(cls, url: str) -> str:
        if TEMPLATE_VARIABLE.match(url):  # a webhook's whole address is often the secret
            return url
        parts = urlsplit(TEMPLATE_VARIABLE.sub("1", url))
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
        return {name for text in texts for name in TEMPLATE_VARIABLE.findall(text) if name}

    @property
    def remote_host(self) -> str:
        """A secret in the host is not filled in, so this can be shown."""
        return re.sub(r"^\w+://([^/?#]*@)?|[/?#].*", "", self.http.url).lower()

    @property
    def expects_callback(self) -> bool:
        return self.http.asynchronous

    def start(self, attempt: AttemptContext, services: ExecutorServices) -> Execution:
        execution = _HttpExecution(attempt, self.http, services)
        threading.Thread(target=execution.run, name=f"call {attempt.run_id}", daemon=True).start()
        return execution


class _HttpExecution(Execution):
    def __init__(self, attempt: AttemptContext, call: HttpCall, services: ExecutorServices) -> None:
        super().__init__(attempt, services.on_end)
        self.call = call
        # A team that may run commands on this machine can reach its loopback address anyway.
        self._session = egress.Session(attempt.grant is not None, services.network)
        self._callback_url = attempt.callback_url or ""

    def stop(self, state: AttemptState, reason: str) -> None:
        super().stop(state, reason)
        self._session.abort()

    def run(self) -> None:
        host_is_up = None
        try:
            status = self._send()
            state = AttemptState.SUCCEEDED if self.call.succeeded(status) else AttemptState.FAILED
            reason = self._describe(status)
            host_is_up = state is AttemptState.SUCCEEDED or status not in _HOST_IS_DOWN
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
        self.end(state, reason, host_is_up=host_is_up)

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
        path = "" if TEMPLATE_VARIABLE.search(self.call.url) else (url.path or "").partition(";")[0]
        place = f"{url.scheme}://{url.netloc}{path[:200]}"
        if change := next((each for each in followed if each.changes_method), None):
            method = change.before.method
            return (
                f"The {method} was answered {change.status}, a redirect, and a GET of {place} "
                f"then answered {status}. If that is a sign-in page, the {method} was not carried out."
            )
        return f"Answered {status}, after a redirect to {place}."

    def _send(self) -> int:
        url = self._fill_in(self.call.url, lambda text: quote(text, safe=""), is_url=True)
        headers = self._headers()
        escape = _escape_for(headers.get("Content-Type", ""))
        body = self._fill_in(self.call.body, escape).encode() if self.call.body else None
        follow = not any(300 <= status < 400 for status in self.call.success_statuses)
        with (
            self._session,
            self._session.request(self.call.method, url, headers, body, follow) as answer,
        ):
            while data := answer.read1(65536):
                self.spool.write(data)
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
        if (self.call.body or "").lstrip().startswith(("{", "[")):
            with suppress(ValueError, RecursionError):
                json.loads(TEMPLATE_VARIABLE.sub("0", self.call.body or ""))
                headers["Content-Type"] = "application/json"
        for name, template in self.call.headers.items():
            headers[name] = self._fill_in(template, str.strip)
            if re.search("[\r\n]", headers[name]):
                raise Refusal(f"The secret in the header {name} has more than one line.")
        return headers

    def _fill_in(self, template: str, escape: Callable[[str], str], is_url: bool = False) -> str:
        """Replaces template variables. A secret that begins a URL is a whole address, so is not escaped."""

        def value(match: re.Match[str]) -> str:
            text = self.attempt.secrets[match[1]] if match[1] else self._callback_url
            return text.strip() if is_url and not match.start() else escape(text)

        return TEMPLATE_VARIABLE.sub(value, template)


def _escape_for(content_type: str) -> Callable[[str], str]:
    if "json" in content_type.lower():
        return lambda text: json.dumps(text)[1:-1]
    return quote_plus if "x-www-form-urlencoded" in content_type.lower() else str
