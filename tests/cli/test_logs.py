import pytest

from portal.cli.logs import scrubbed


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
