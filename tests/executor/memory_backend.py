"""A backend with no database. Every message goes through JSON, as it would to another machine."""

import threading
import uuid
from dataclasses import fields
from typing import Annotated

import msgspec
from pydantic import Discriminator, TypeAdapter

from portal.clock import utcnow
from portal.executor.artifacts import ArtifactChunk
from portal.executor.attempt import AttemptResult
from portal.executor.backend import Claim, ClaimedAttempt, ClaimRequest, Lease
from portal.executor.grants import Grant
from portal.executor.payloads import ExecutablePayload
from portal.executor.spool import Output
from tests.support.waiting import until

PAYLOADS = TypeAdapter(Annotated[ExecutablePayload, Discriminator("kind")])


def through_json(kind, message):
    return msgspec.json.decode(msgspec.json.encode(message), type=kind)


class Run:
    def __init__(self, attempt):
        self.attempt, self.id = attempt, attempt.run_id
        self.claimed_at = self.stop_reason = self.result = None
        self.claims, self.chunks, self.artifact_chunks = 0, {}, {}

    def __getattr__(self, name):
        return getattr(self.result, name)

    @property
    def log(self):
        return b"".join(data for _, data in sorted(self.chunks.copy().items()))

    @property
    def files(self):
        """The artifacts' bytes, by name."""
        chunks = sorted(self.artifact_chunks.items())
        return {
            artifact.name: b"".join(data for (its, _), data in chunks if its == number)
            for number, artifact in enumerate(self.result.artifacts, 1)
        }

    def ended(self, seconds=30):
        until(lambda: self.result, seconds)
        return self


class MemoryBackend:
    def __init__(self):
        self.runs, self.is_away, self.start_within = {}, False, 60
        self.answers_to_lose = []  # the names of calls that will do some work, and then fail
        self.expected = []
        self._lock = threading.Lock()

    def add(self, **given):
        """Takes the fields of an attempt and of its payload, side by side."""
        number, now = len(self.runs) + 1, utcnow()
        own = {each.name for each in fields(ClaimedAttempt)}
        payload = {name: given.pop(name) for name in given.keys() - own}
        kind = next(kind for kind in ("command", "http", "file") if kind in payload)
        attempt = {
            **dict.fromkeys(("attempt_id", "run_id"), number),
            **dict.fromkeys(("number", "team_id"), 1),
            "home": "team-1",
            **dict.fromkeys(("due_at", "ready_at"), now),
            "business_date": now.date(),
            "item": None,
            "inputs": {},
            **{name: {} for name in ("globals", "one_off_env", "secrets")},
            **dict.fromkeys(("safe_to_repeat", "is_backfill"), False),
            **dict.fromkeys(("timeout", "callback_url")),
            "job_id": uuid.uuid4(),
            "job_name": "job",
            "pool": "default",
            "correlation": f"run-{number}",
            "grant": Grant(None),
            "progress_url": "http://portal.test/progress",
            "url_keys": (),
        }
        payload = PAYLOADS.validate_python(payload | {"kind": kind})
        with self._lock:
            self.runs[number] = Run(payload.add_to(through_json(ClaimedAttempt, attempt | given)))
        return self.runs[number]

    def _call(self, name, act):
        if self.is_away:
            raise ConnectionError
        with self._lock:
            answer = act()
        if name in self.answers_to_lose and answer != []:
            self.answers_to_lose.remove(name)
            raise ConnectionError
        return answer

    def claim(self, request):
        def act():
            waiting = [run for run in self.runs.values() if not run.claimed_at]
            taken = waiting[: through_json(ClaimRequest, request).limit]
            for run in taken:
                run.claimed_at = utcnow()
                run.claims += 1
            return taken

        taken = self._call("claim", act)
        claim = Claim([run.attempt for run in taken], self.start_within, 0.05, self.expected)
        return through_json(Claim, claim)

    def heartbeat(self, give_back=()):
        def act():
            for lease in through_json(list[Lease], list(give_back)):
                self.runs[lease.attempt_id].claimed_at = None
            held = [run for run in self.runs.values() if run.claimed_at and not run.result]
            return [Lease(run.id, run.claimed_at, run.stop_reason) for run in held]

        return through_json(list[Lease], self._call("heartbeat", act))

    def _store(self, results, output, artifacts=()):
        for chunk in through_json(list[ArtifactChunk], list(artifacts)):
            assert self.runs[chunk.attempt_id].result is None
            self.runs[chunk.attempt_id].artifact_chunks[chunk.number, chunk.start] = chunk.data
        for chunk in through_json(list[Output], output):
            self.runs[chunk.attempt_id].chunks[chunk.start] = chunk.data
        for result in through_json(list[AttemptResult], results):
            self.runs[result.attempt_id].result = result

    def append_output(self, output, artifacts=()):
        self._call("append_output", lambda: self._store([], output, artifacts))

    def finish(self, results, output):
        self._call("finish", lambda: self._store(results, output))
