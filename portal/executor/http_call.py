"""Making an HTTP call, on a thread of its own."""

import json
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from urllib.parse import quote, quote_plus

import urllib3

from portal.clock import utcnow
from portal.db import settings
from portal.errors import Refusal
from portal.executor.execution import Execution
from portal.fields import iso
from portal.network import egress
from portal.scheduler.jobs.spec import PLACEHOLDER, HttpCall
from portal.scheduler.runs.attempts.preparation import ClaimedAttempt
from portal.scheduler.runs.models import RunState
from portal.timetable.slots import END_OF_TIME

# What a gateway answers for a server that is down. Other errors are one endpoint's own.
_DOWN = (502, 503, 504)


class HttpExecution(Execution):
    def __init__(self, work: ClaimedAttempt, call: HttpCall, on_end: Callable[[], None]) -> None:
        super().__init__(work, on_end)
        self.call, self._line = call, egress.Session(work.granted, settings())
        self._callback_url = work.callback_url if work.callback else ""
        self._answer_by = (
            utcnow() + timedelta(seconds=work.timeout) if work.timeout else END_OF_TIME
        )
        threading.Thread(target=self._run, name=f"call {work.run_id}", daemon=True).start()

    def stop(self, state: RunState, reason: str) -> None:
        super().stop(state, reason)
        self._line.cut()

    def _run(self) -> None:
        try:
            status = self._send()
            state = RunState.SUCCEEDED if self.call.succeeded(status) else RunState.FAILED
            reason = self._describe(status)
            self.host_is_up = state is RunState.SUCCEEDED or status not in _DOWN
        except Exception as error:
            state, reason = RunState.FAILED, f"The call failed: {egress.cause(error)}"
            if isinstance(error, egress.Loopback):
                reason += (
                    " Only a team that may run commands there can call it. An admin can grant that."
                )
            if isinstance(error, urllib3.exceptions.MaxRetryError) and not self.stopped:
                self.host_is_up = False
        if self.stopped:
            self.end(*self.stopped)
        elif state is RunState.SUCCEEDED and self.call.asynchronous:
            self.end(RunState.RUNNING, f"{reason} Waits for the callback.", at=self._answer_by)
        else:
            self.end(state, reason)

    def _describe(self, status: int) -> str:
        """Says who gave the answer, because a sign-in page answers 200 too."""
        followed = self._line.redirects
        if not followed:
            return f"Answered {status}."
        if all(each.is_upgrade for each in followed):
            return f"Answered {status}, after a redirect to https."
        url = urllib3.util.parse_url(followed[-1].after.url)
        # A query, or what follows a semicolon, often holds a token. The path may repeat a part
        # of a secret address, which would not be masked.
        path = "" if PLACEHOLDER.search(self.call.url) else (url.path or "").partition(";")[0]
        place = f"{url.scheme}://{url.netloc}{path[:200]}"
        if change := next((each for each in followed if each.changes_method), None):
            method = change.before.method
            return (
                f"The {method} was answered {change.status}, a redirect, and a GET of {place} "
                f"then answered {status}. If that is a sign-in page, the {method} was not carried out."
            )
        return f"Answered {status}, after a redirect to {place}."

    def _send(self) -> int:
        url = self._filled(self.call.url, lambda text: quote(text, safe=""), whole_first=True)
        headers = self._headers()
        escape = _escape_for(headers.get("Content-Type", ""))
        body = self._filled(self.call.body, escape).encode() if self.call.body else None
        follow = not any(300 <= status < 400 for status in self.call.success_statuses)
        with self._line, self._line.request(self.call.method, url, headers, body, follow) as answer:
            while data := answer.read1(65536):
                self.spool.write(data)
            return answer.status

    def _headers(self) -> urllib3.HTTPHeaderDict:
        work = self.work
        headers = urllib3.HTTPHeaderDict(
            {
                "Idempotency-Key": f"{work.job_id}-{work.run_id}",
                "Rota-Run-Id": str(work.run_id),
                "Rota-Due-At": iso(work.due_at),
                "Rota-Attempt": str(work.number),
                "X-Correlation-Id": work.correlation,
            }
        )
        if self._callback_url:
            headers["Rota-Callback-Url"] = self._callback_url
        if (self.call.body or "").lstrip().startswith(("{", "[")):
            with suppress(ValueError, RecursionError):
                json.loads(PLACEHOLDER.sub("0", self.call.body or ""))
                headers["Content-Type"] = "application/json"
        for name, template in self.call.headers.items():
            headers[name] = self._filled(template, str.strip)
            if re.search("[\r\n]", headers[name]):
                raise Refusal(f"The secret in the header {name} has more than one line.")
        return headers

    def _filled(
        self, template: str, escape: Callable[[str], str], whole_first: bool = False
    ) -> str:
        """With `whole_first`, a secret at the very start is an address, and is not escaped."""

        def value(match: re.Match[str]) -> str:
            text = self.work.secrets[match[1]] if match[1] else self._callback_url
            return text.strip() if whole_first and not match.start() else escape(text)

        return PLACEHOLDER.sub(value, template)


def _escape_for(content_type: str) -> Callable[[str], str]:
    if "json" in content_type.lower():
        return lambda text: json.dumps(text)[1:-1]
    return quote_plus if "x-www-form-urlencoded" in content_type.lower() else str
