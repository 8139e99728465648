"""`rota jobs ...`: a client of a portal's API."""

import json
import re
import sys
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import click
import requests
from urllib3 import Retry

from portal.cli.text_files import printable
from portal.errors import Forbidden, NotFound, Refusal
from portal.network import failures, requests_adapter
from portal.settings import Network

# Long enough to ride out a restart of the portal. Every POST carries an Idempotency-Key.
_RETRIES = Retry(
    total=6,
    other=0,  # such as a certificate that is refused
    backoff_factor=0.5,
    status_forcelist=[502, 503],
    allowed_methods=None,
    raise_on_status=False,
)
# Seconds for which a run must wait for one reason before `follow` prints that reason. Nearly every
# run waits a moment for a worker, which is not worth a line.
REASON_DELAY = 1.5


def _pairs(option: str, given: Sequence[str]) -> list[tuple[str, str]]:
    found = []
    for each in given:
        name, equals, value = each.partition("=")
        if not equals:
            raise Refusal(f"{option} takes NAME=VALUE, not {each!r}.")
        found.append((name, value))
    return found


def _parameters(given: Sequence[str]) -> dict[str, str]:
    """Two values are refused, as whoever gives two ids means both. For --env the last one wins."""
    found: dict[str, str] = {}
    for name, value in _pairs("--param", given):
        if found.setdefault(name, value) != value:
            raise Refusal(f"--param gives {name} two values.")
    return found


class ApiClient:
    def __init__(self, url: str, token: str) -> None:
        self._url, self._session = url.rstrip("/"), requests.Session()
        self._token = f"Bearer {token.strip()}"
        requests_adapter.configure(self._session, Network.from_environment(), max_retries=_RETRIES)

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        """This is passed as `auth`, because a .netrc file would replace a plain header."""
        request.headers["Authorization"] = self._token
        return request

    def call(
        self, method: str, path: str, timeout: float = 30, **options: Any
    ) -> requests.Response:
        if not self._url.startswith(("http://", "https://")):
            raise Refusal(
                "Give the portal's address, with its http:// or https://, in --url or ROTA_URL."
            )
        if not re.fullmatch(r"Bearer rota_[\w-]+", self._token, re.ASCII):
            raise Refusal("Give an API token, which begins with rota_, in --token or ROTA_TOKEN.")
        headers = {"Idempotency-Key": uuid.uuid4().hex} if method == "POST" else {}
        try:
            response = self._session.request(
                method,
                f"{self._url}/api/v1{path}",
                headers=headers,
                auth=self._authorize,
                timeout=timeout,
                allow_redirects=False,
                **options,
            )
        except requests.RequestException as error:
            raise Refusal(
                f"Cannot reach a portal at {self._url}. {failures.describe(error)}"
            ) from None
        if response.status_code < 300 and "X-Correlation-Id" in response.headers:
            return response
        with suppress(ValueError, KeyError, TypeError):
            refusal = Forbidden if response.status_code == 403 else Refusal
            raise refusal("\n".join(map(printable, response.json()["message"].split("\n"))))
        raise Refusal(
            f"{self._url} answered {response.status_code}, and does not seem to be Rota. Check the address."
        )

    def _jobs(self, **filters: str | None) -> Iterator[dict[str, Any]]:
        """Someone with no role in the scheduler gets the jobs that are shared with them."""
        try:
            yield from self._items("/jobs", filters)
        except Forbidden:
            for job in self._items("/shared-jobs", {}):
                if (filters.get("team") or job["team"]).lower() == job["team"]:
                    yield job | {"state": "shared", "next_runs": []}

    def _items(self, path: str, filters: dict[str, str | None]) -> Iterator[dict[str, Any]]:
        page = self.call("GET", path, params=filters | {"limit": "500"}).json()
        yield from page["items"]
        while page["next"]:
            page = self.call("GET", page["next"].partition("/api/v1")[2]).json()
            yield from page["items"]

    def _id_of(self, job: str) -> str:
        with suppress(ValueError):
            return str(uuid.UUID(job))
        team, _, name = job.rpartition("/")
        found = [
            each
            for each in self._jobs(q=name, team=team or None)
            if each["name"].casefold() == name.casefold()
        ]
        if len(found) > 1:
            choices = ", ".join(f"{each['team']}/{name}" for each in found)
            raise Refusal(f"Several teams have a job of that name. Use one of these: {choices}")
        if not found:
            raise NotFound(f"There is no job {job!r}.")
        return str(found[0]["id"])

    def list_jobs(self, team: str | None, as_json: bool) -> None:
        jobs = sorted(self._jobs(team=team), key=lambda job: (job["team"], job["name"]))
        if as_json:
            click.echo(json.dumps(jobs))
            return
        names = [f"{job['team']}/{job['name']}" for job in jobs]
        width = max(map(len, names), default=0)
        for name, job in zip(names, jobs, strict=True):
            click.echo(f"{name:{width}}  {job['state']:16}  {next(iter(job['next_runs']), '-')}")

    def act(self, job: str, verb: str, body: dict[str, Any]) -> None:
        found = self.call("POST", f"/jobs/{self._id_of(job)}/{verb}", json=body).json()
        click.echo(f"{found['team']}/{found['name']} is {found['state']}.")

    def run(
        self, job: str, parameters: Sequence[str], env: Sequence[str], options: dict[str, object]
    ) -> int:
        pairs = {"parameters": _parameters(parameters), "env": dict(_pairs("--env", env))}
        body: dict[str, object] = {name: values for name, values in pairs.items() if values}
        body |= {name: value for name, value in options.items() if value is not None}
        return int(self.call("POST", f"/jobs/{self._id_of(job)}/run", json=body).json()["id"])

    def follow(self, run_id: int) -> int:
        """Prints a run's output until it ends. Returns 0 on success, else its exit code or 1."""
        attempt, start = 1, "0"
        reason, reason_since, printed = None, 0.0, None
        while True:
            # Read the state first. If the run had ended by then, the output read next is complete.
            run = self.call("GET", f"/runs/{run_id}").json()
            if attempt <= run["attempts"]:
                output = self.call(
                    "GET", f"/runs/{run_id}/log", params={"attempt": attempt, "start": start}
                )
                sys.stdout.buffer.write(output.content)
                sys.stdout.buffer.flush()
                start = output.headers["Rota-Log-End"]
            if attempt < run["attempts"]:
                attempt, start = attempt + 1, "0"
                continue
            if run["reason"] != reason:
                reason, reason_since = run["reason"], time.monotonic()
            # Only a wait before the first attempt can be too brief to be worth a line.
            has_lasted = time.monotonic() - reason_since >= REASON_DELAY
            if (run["attempts"] or run["finished_at"] or has_lasted) and reason not in (
                None,
                printed,
            ):
                click.echo(f"rota: {run['state']}: {reason}", err=True)
                printed = reason
            if run["finished_at"]:
                if reason is None and run["state"] != "succeeded":  # a share shows no reason
                    click.echo(f"rota: {run['state']}: {self._url}/shared/runs/{run_id}", err=True)
                return 0 if run["state"] == "succeeded" else run["exit_code"] or 1
            time.sleep(0.3)
