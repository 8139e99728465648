"""Makes an HTTP call, on a thread of its own."""

import logging
import threading
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Self

import urllib3

from portal.executor import outputs, templates
from portal.executor.attempt import AttemptContext, AttemptState
from portal.executor.execution import Execution
from portal.network import egress, failures
from portal.settings import Network
from portal.text import iso

log = logging.getLogger(__name__)

# A gateway answers these for a server that is down. Other errors concern only one endpoint.
_HOST_IS_DOWN = (502, 503, 504)


@dataclass(frozen=True, kw_only=True)
class Call:
    """What a payload that is an HTTP call asks for. Its templates are filled in as it is sent."""

    method: str
    url: str
    headers: dict[str, str]
    body: str | None
    success_statuses: list[int]  # empty for any from 200 to 299
    asynchronous: bool
    output_paths: dict[str, str]

    def succeeded(self, status: int) -> bool:
        return status in self.success_statuses if self.success_statuses else 200 <= status < 300


class CallExecution(Execution):
    def __init__(
        self,
        attempt: AttemptContext,
        call: Call,
        network: Network,
        closed_ports: Collection[int],
        on_end: Callable[[], None],
    ) -> None:
        """`closed_ports` are those of Rota's own database and Redis."""
        super().__init__(attempt, on_end)
        self.call = call
        # A call may reach what the team's commands on this machine could reach anyway.
        grant = attempt.grant
        closed_ports = closed_ports if grant is None or grant.is_sandbox else ()
        self._session = egress.Session(grant is not None, network, closed_ports)
        self._callback_url = attempt.callback_url or ""
        # An asynchronous call's outputs come with its callback.
        self._output_paths = {} if call.asynchronous else call.output_paths
        self._answer = bytearray()

    def start(self) -> Self:
        threading.Thread(target=self.run, name=f"call {self.attempt.run_id}", daemon=True).start()
        return self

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
            log.info("The call of run %s failed: %s", self.attempt.run_id, failures.raw(error))
            state, reason = AttemptState.FAILED, f"The call failed: {failures.describe(error)}"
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
