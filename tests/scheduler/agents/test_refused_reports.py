"""A report that would always be refused must not keep an agent's results from the portal."""

from dataclasses import replace

import pytest
import urllib3

from portal.agent.connection import CallFailed
from portal.agent.remote_backend import RemoteBackend
from portal.clock import utcnow
from portal.executor import artifacts, spool
from portal.executor.abilities import Abilities
from portal.executor.artifacts import ArtifactChunk
from portal.executor.attempt import ArtifactInfo, AttemptResult, AttemptState
from portal.executor.backend import ClaimRequest
from portal.executor.spool import Output


@pytest.fixture
def holding(new_agent, run_of):
    """Returns a backend behind a proxy that limits bodies, and a success for each of two runs."""

    def holding(limit=2**20, status=413):
        connection = new_agent().connection
        backend = RemoteBackend(connection, 10, Abilities())
        backend.start()
        runs = [run_of("first"), run_of("second")]
        attempts = backend.claim(ClaimRequest(10, 10, 0)).attempts
        passed_on = connection._manager.request

        def request(*arguments, body, **options):
            if len(body) > limit:
                return urllib3.HTTPResponse(b"", status=status)
            return passed_on(*arguments, body=body, **options)

        connection._manager.request = request
        done = [
            AttemptResult(each.attempt_id, AttemptState.SUCCEEDED, utcnow()) for each in attempts
        ]
        return backend, done, [f"/runs/{each['id']}" for each in runs]

    return holding


@pytest.mark.parametrize(
    "outputs", [{"escapes": "\x1b" * 199_000}, {"two words": "x"}], ids=["413", "422"]
)
def test_a_result_arrives_without_the_outputs_that_are_refused(api, holding, outputs):
    backend, (first, second), paths = holding()
    backend.finish([replace(first, outputs=outputs), replace(second, outputs={"rows": "3"})], [])
    bare, whole = (api("GET", path) for path in paths)
    assert (bare["state"], bare["outputs"]) == ("succeeded", {})
    assert "Its outputs and artifacts were not kept" in bare["reason"]
    assert (whole["state"], whole["outputs"], whole["reason"]) == ("succeeded", {"rows": "3"}, None)


def test_output_gets_through_a_proxy_with_a_low_limit(api, holding):
    backend, done, paths = holding(limit=50_000)
    text = "".join(f"{number}\n" for number in range(30_000))
    starts = range(0, len(text), spool.CHUNK)
    output = [Output(done[0].attempt_id, at, text[at : at + spool.CHUNK].encode()) for at in starts]
    backend.finish(done, output)
    assert api("GET", f"{paths[0]}/log") == text
    assert [api("GET", path)["state"] for path in paths] == ["succeeded"] * 2


def test_a_result_says_that_an_artifact_was_refused(api, holding):
    backend, (first, _), paths = holding(limit=50_000)
    backend.append_output([], [ArtifactChunk(first.attempt_id, 1, 0, bytes(artifacts.CHUNK))])
    backend.finish([replace(first, artifacts=(ArtifactInfo("a", artifacts.CHUNK, False),))], [])
    assert "An artifact was not kept" in api("GET", paths[0])["reason"]


def test_a_result_is_never_dropped_as_its_run_would_be_given_back(api, holding):
    backend, (first, second), paths = holding()
    with pytest.raises(CallFailed, match="422"):
        backend.finish([replace(first, state=AttemptState.RUNNING), second], [])
    assert [api("GET", path)["state"] for path in paths] == ["running", "succeeded"]


def test_nothing_is_given_up_in_an_outage(holding):
    backend, done, _ = holding(limit=0, status=502)
    with pytest.raises(CallFailed, match="502"):
        backend.append_output([Output(done[0].attempt_id, 0, b"x")])
