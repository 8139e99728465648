import json

import pytest

from portal.cli import remote
from tests.support.http import WebServer


def follow(*polls):
    """Follows a run that has each of these states and reasons in turn, and ends with the last."""
    remaining = list(polls)

    def run(_request):
        state, reason = remaining.pop(0)
        body = {"state": state, "reason": reason, "attempts": 0, "exit_code": None}
        body["finished_at"] = None if remaining else "2030-01-01T00:00:00.000Z"
        return 200, {"X-Correlation-Id": "id"}, json.dumps(body).encode()

    with WebServer() as server:
        server.answers["/api/v1/runs/1"] = run
        return remote.ApiClient(server.url, "rota_token").follow(1)


@pytest.fixture(autouse=True)
def short_delay(monkeypatch):
    monkeypatch.setattr(remote, "REASON_DELAY", 0.2)


def test_a_brief_wait_is_not_mentioned(capsys):
    assert follow(("waiting", "Nearly there."), ("succeeded", None)) == 0
    assert capsys.readouterr().err == ""


def test_a_lasting_wait_is_explained_once_and_so_is_the_end(capsys):
    assert follow(*[("waiting", "No worker.")] * 3, ("cancelled", "By hand.")) == 1
    assert capsys.readouterr().err == "rota: waiting: No worker.\nrota: cancelled: By hand.\n"
