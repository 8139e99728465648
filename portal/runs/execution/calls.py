"""Making an HTTP call, on a thread of its own."""

import json
import re
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from urllib.parse import quote, quote_plus, unquote

import urllib3

from portal.db import utcnow
from portal.engine import egress
from portal.errors import Refusal
from portal.fields import iso
from portal.jobs.spec import PLACEHOLDER, HttpCall
from portal.runs.claims import Work
from portal.runs.execution.payload import Payload
from portal.runs.models import State
from portal.timetable.slots import END_OF_TIME

CONNECT_TIMEOUT = 30
MAX_REDIRECTS = 5


class Call(Payload):
    def __init__(self, work: Work, call: HttpCall, on_end: Callable[[], None]) -> None:
        super().__init__(work, on_end)
        self.call = call
        self._callback_url = work.callback_url if work.callback else ""
        self._answer_by = (
            utcnow() + timedelta(seconds=work.timeout) if work.timeout else END_OF_TIME
        )
        self._sockets: list[socket.socket] = []
        threading.Thread(target=self._run, name=f"call {work.run_id}", daemon=True).start()

    def stop(self, state: State, reason: str) -> None:
        super().stop(state, reason)
        # A socket's timeout is for each read. Only this bounds a server that drips its answer.
        for sock in self._sockets:
            with suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)

    def _keep(self, sock: socket.socket) -> None:
        self._sockets.append(sock.dup())  # TLS takes the original over
        if self.stopped:
            raise Refusal("Stopped.")

    def _run(self) -> None:
        try:
            status = self._send()
            state = State.SUCCEEDED if self.call.succeeded(status) else State.FAILED
            reason = f"Answered {status}."
        except Exception as error:
            state, reason = State.FAILED, f"The call failed: {_cause(error)}"
        for sock in self._sockets:
            sock.close()
        if self.stopped:
            self.end(*self.stopped)
        elif state is State.SUCCEEDED and self.call.asynchronous:
            self.end(State.RUNNING, f"{reason} Waits for the callback.", at=self._answer_by)
        else:
            self.end(state, reason)

    def _send(self) -> int:
        url = self._filled(self.call.url, lambda text: quote(text, safe=""), whole_first=True)
        headers = self._headers(url)
        escape = _escape_for(headers.get("Content-Type", ""))
        body = self.call.body and self._filled(self.call.body, escape).encode()
        follow = not any(300 <= status < 400 for status in self.call.success_statuses)
        # Nothing is sent again unasked, and no header follows a redirect to another host.
        policy = urllib3.Retry(
            None,
            0,
            0,
            MAX_REDIRECTS,
            other=0,
            remove_headers_on_redirect=list(headers),
            respect_retry_after_header=False,
        )
        with egress.client(self.work.granted, self._keep) as client:
            response = client.urlopen(
                self.call.method,
                url,
                redirect=follow,
                headers=headers,
                body=body,
                retries=policy,
                timeout=urllib3.Timeout(connect=CONNECT_TIMEOUT, read=None),
                preload_content=False,
            )
            with response:
                while data := response.read1(65536):
                    self.spool.write(data)
            return response.status

    def _headers(self, url: str) -> urllib3.HTTPHeaderDict:
        work = self.work
        headers = urllib3.HTTPHeaderDict(
            {
                "User-Agent": "Rota",
                "Idempotency-Key": f"{work.job_id}-{work.run_id}",
                "Rota-Run-Id": str(work.run_id),
                "Rota-Due-At": iso(work.due_at),
                "Rota-Attempt": str(work.number),
            }
        )
        if self._callback_url:
            headers["Rota-Callback-Url"] = self._callback_url
        if (self.call.body or "").lstrip().startswith(("{", "[")):
            with suppress(ValueError, RecursionError):
                json.loads(PLACEHOLDER.sub("0", self.call.body or ""))
                headers["Content-Type"] = "application/json"
        if credentials := urllib3.util.parse_url(url).auth:
            headers.update(urllib3.make_headers(basic_auth=unquote(credentials)))
        for name, template in self.call.headers.items():
            value = self._filled(template, str.strip)
            if re.search("[\r\n]", value):
                raise Refusal(f"The secret in the header {name} has more than one line.")
            headers[name] = value.encode().decode("latin-1")  # so that it goes out as UTF-8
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


def _cause(error: BaseException) -> str:
    """The innermost reason, as urllib3's own messages repeat the address and its secrets."""
    if isinstance(error, urllib3.exceptions.LocationValueError):
        return "its address is not valid."
    inner = [getattr(error, "reason", None), *error.args]
    if nested := next((each for each in inner if isinstance(each, BaseException)), None):
        return _cause(nested)
    text = str(getattr(error, "strerror", None) or error) or type(error).__name__
    return f"{text.rstrip('.')}."
