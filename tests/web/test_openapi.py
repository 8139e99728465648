import subprocess
import sys
from pathlib import Path

import pytest

from portal.agent import protocol

# Left out: the checks that every valid shape is accepted and every other refused. Rota refuses a
# well-shaped cron line that means nothing, and takes "3" for 3 as people type it.
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,"
CHECKS += "response_headers_conformance,response_schema_conformance,unsupported_method"


def test_the_document_covers_the_api(app, client):
    documented = client.get("/api/v1/openapi.json").json["paths"]
    rules = [rule for rule in app.url_map.iter_rules() if rule.rule.startswith("/api/v1/")]
    # Only Rota's own agents make these calls, and they may change with any release.
    rules = [rule for rule in rules if not rule.rule.startswith(f"{protocol.PREFIX}/")]
    calls = sum(len(rule.methods - {"HEAD", "OPTIONS"}) for rule in rules)
    assert sum(map(len, documented.values())) == calls - 1  # all but the document itself


@pytest.mark.parametrize("backend", ["postgresql"])  # the stricter of the two
def test_schemathesis(cluster):
    cluster.start("web")  # and no worker, so that nothing made up here is ever run or called
    cluster.wait_for()
    api = cluster.person("admin", "admin")
    command = [Path(sys.executable).with_name("schemathesis"), "run"]
    command += [f"{cluster.url}/api/v1/openapi.json", "-H", f"Authorization: Bearer {api.token}"]
    command += ["--checks", CHECKS, "--phases", "fuzzing", "--max-examples", "5", "--seed", "1"]
    command += ["--generation-database", "none", "--suppress-health-check", "all", "--no-shrink"]
    done = subprocess.run(command, cwd=cluster.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-20_000:]
