import subprocess
import sys

import pytest

from portal.cli.commands import main

HEAVY_LIBRARIES = {"flask", "sqlalchemy", "redis"}


def libraries_loaded_by(code):
    script = f"import atexit, sys; atexit.register(lambda: print(*sys.modules)); {code}"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    return set(done.stdout.splitlines()[-1].split())


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], (None, (), None)),
        (["--only", "chores"], (None, (), "chores")),
        (["--only", "runs", "--capacity", "5", "--pool", "cold"], (5, ("cold",), "runs")),
    ],
)
def test_a_worker_gets_only_the_options_that_were_given(monkeypatch, options, expected):
    calls = []
    monkeypatch.setattr("portal.cli.worker.run", lambda *args: calls.append(args))
    with pytest.raises(SystemExit):
        main(["worker", *options])
    assert calls == [expected]


@pytest.mark.parametrize("args", [["--help"], ["next", "0 9 * * *"]])
def test_a_command_that_needs_no_database_loads_no_heavy_library(args):
    loaded = libraries_loaded_by(f"from portal.cli.commands import main; main({args})")
    assert not loaded & HEAVY_LIBRARIES
