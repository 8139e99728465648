"""What a company's other tools see of a running Rota."""

import json
import sys

from prometheus_client.parser import text_string_to_metric_families

from tests.support.waiting import until


def test_command_line_trail_metrics_and_logs(new_site):
    site = new_site()
    process, api = site.up(), site.person("admin", "admin")
    site.env |= {"ROTA_URL": site.url, "ROTA_TOKEN": api.token}
    api.post("/jobs", {"name": "report", "command": 'echo "$ROTA_CORRELATION_ID"; exit 7'})

    assert "main/report" in site.command("jobs", "list").stdout
    done = site.command("jobs", "run", "report", "--wait", check=False)
    assert done.returncode == 7, done.stderr
    assert "paused" in site.command("jobs", "pause", "main/report").stdout
    assert "active" in site.command("jobs", "resume", "report").stdout
    assert "There is no job" in site.command("jobs", "run", "other", check=False).stderr

    correlation = done.stdout.split()[-1]
    api.post("/events", {"component": "etl", "operation": "load", "correlation_id": correlation})
    wanted = ("web: POST", "run 1: failed", "etl: load")

    def whole_trail():
        trail = " ".join(each["what"] for each in api.get(f"/trail/{correlation}")["items"])
        return all(each in trail for each in wanted)

    until(whole_trail)

    served = api.session.get(f"{site.url}/metrics").text
    metrics = {each.name: each.samples for each in text_string_to_metric_families(served)}
    assert [(each.labels, each.value) for each in metrics["rota_runs_waiting"]] == [
        ({"pool": "default"}, 0)
    ]

    lines = [json.loads(line) for line in process.log.read_text().splitlines() if line[:1] == "{"]
    assert any(line["correlation_id"] == correlation for line in lines)
    assert api.token not in site.logs()


def test_a_jobs_events_do_not_show_its_secrets(new_site):
    site = new_site()
    site.up()
    api = site.person("admin", "admin")
    api.request("PUT", "/secrets/KEY", {"value": "hunter22"}).raise_for_status()
    tell = "import os, requests; e = os.environ; requests.post(e['ROTA_PROGRESS_URL'] + '/events', "
    tell += "json={'component': 'db', 'operation': 'connect', 'error': 'bad ' + e['KEY']})"
    body = {"name": "a", "command": f'{sys.executable} -c "{tell}"', "secrets": ["KEY"]}
    run = api.request("POST", f"/jobs/{api.post('/jobs', body)['id']}/run", {})
    trail = f"/trail/{run.headers['X-Correlation-Id']}"
    said = until(
        lambda: [e["detail"] for e in api.get(trail)["items"] if e["what"] == "db: connect"]
    )
    assert said == ["bad ***"]
