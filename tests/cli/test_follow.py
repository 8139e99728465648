from types import SimpleNamespace

from portal.cli.remote import ApiClient


def test_follow_explains_a_quick_retry_but_not_a_moments_wait_for_a_worker(monkeypatch, capsys):
    states = [
        ("waiting", 0, "Waits for a worker in the pool default to reach it.", None),
        ("waiting", 1, "Exit code 3. Attempt 2 follows.", None),
        ("failed", 1, "Exit code 3.", "2035-01-01T00:00:00.000Z"),
    ]

    def answer(_portal, _method, path, **_):
        if path.endswith("/log"):
            return SimpleNamespace(content=b"", headers={"Rota-Log-End": "0"})
        run = dict(zip(("state", "attempts", "reason", "finished_at"), states.pop(0), strict=True))
        return SimpleNamespace(json=lambda: run | {"exit_code": 3})

    monkeypatch.setattr(ApiClient, "call", answer)
    assert ApiClient("http://portal.test", "token").follow(1) == 3
    assert capsys.readouterr().err.splitlines() == [
        "rota: waiting: Exit code 3. Attempt 2 follows.",
        "rota: failed: Exit code 3.",
    ]
