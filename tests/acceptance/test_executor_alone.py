import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
# A None in sys.modules makes any import of that name fail.
WITHOUT_THEM = """
import sys, pytest
sys.modules.update(dict.fromkeys(["flask", "flask_sqlalchemy", "sqlalchemy", "redis", "rq"]))
sys.exit(pytest.main(sys.argv[1:]))
"""
# Commands, calls and a sandbox. For the rest, `make lint` checks that the executor imports none of them.
SAMPLE = [
    f"tests/executor/{name}.py"
    for name in ("payloads/test_command", "payloads/test_http", "test_memory")
]


def test_the_executors_tests_pass_with_no_flask_sqlalchemy_or_redis(tmp_path):
    options = ["--confcutdir=tests/executor", "-p", "no:cacheprovider", f"--basetemp={tmp_path}"]
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_THEM, *options, *SAMPLE],
        cwd=ROOT,
        env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
