import subprocess
import sys
from pathlib import Path

import requests

ROOT = Path(__file__).parents[2]


def test_a_wheel_runs_outside_the_checkout(tmp_path, new_site):
    target = tmp_path / "installed"
    install = ["-m", "pip", "install", "--quiet", "--no-deps", "--target", target, ROOT]
    subprocess.run([sys.executable, *install], check=True)
    site = new_site(program=str(target / "bin" / "rota"), PYTHONPATH=target)
    where = "import portal.factory as f; print(f._folder('templates'))"
    found = subprocess.check_output([sys.executable, "-P", "-c", where], env=site.env, text=True)
    assert found.strip() == str(target / "portal" / "templates")
    site.up()
    for path in ("/ask", "/static/vendor/htmx/htmx.min.js"):
        assert requests.get(site.url + path).status_code == 200
