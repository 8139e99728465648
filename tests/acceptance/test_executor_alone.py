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


def test_the_executors_tests_pass_with_no_flask_sqlalchemy_or_redis(tmp_path):
    options = ["--confcutdir=tests/executor", "-p", "no:cacheprovider", f"--basetemp={tmp_path}"]
    options.append("--ignore=tests/executor/sandbox")  # for time; test_memory.py starts a sandbox
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_THEM, *options, "tests/executor"],
        cwd=ROOT,
        env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
