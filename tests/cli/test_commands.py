import subprocess
import sys

import pytest

HEAVY_LIBRARIES = {"flask", "sqlalchemy", "redis"}


def libraries_loaded_by(code):
    script = f"import atexit, sys; atexit.register(lambda: print(*sys.modules)); {code}"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    return set(done.stdout.splitlines()[-1].split())


@pytest.mark.parametrize("args", [["--help"], ["next", "0 9 * * *"]])
def test_a_command_that_needs_no_database_loads_no_heavy_library(args):
    loaded = libraries_loaded_by(f"from portal.cli.commands import main; main({args})")
    assert not loaded & HEAVY_LIBRARIES
