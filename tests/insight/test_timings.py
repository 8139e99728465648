import pytest

from portal.cli.logs import scrubbed
from portal.clock import utcnow
from portal.insight import timings
from portal.runtime import timing


@pytest.mark.parametrize("backend", ["sqlite"])
def test_what_a_full_buffer_drops_is_counted(app, monkeypatch):
    monkeypatch.setattr(timing, "_buffer", timing.deque())
    monkeypatch.setattr(timing, "_lost", [0])
    monkeypatch.setattr(timing, "BUFFER", 3)
    for _ in range(5):
        timing.record("test", "step")
    assert (len(timing._buffer), timing._lost) == (3, [2])


def test_loss_is_shown(admin, browse_as, api):
    timings.store([], 1234)
    assert timings.lost_since(utcnow().replace(year=2000)) == 1234
    assert "1,234" in browse_as(admin).get("/insight/timings").text


@pytest.mark.parametrize(
    "line",
    [
        "GET /ticket/{} failed",
        "Bearer rota_{}",
        "POST /api/v1/callbacks/{}/progress",
        "postgresql://rota:{}@db/rota",
        "/sso/return?code={}",
    ],
)
def test_private_parts_never_reach_a_log(line):
    assert scrubbed(line.format("Zx9-" * 8)) == line.format("…")
