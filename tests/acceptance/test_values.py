"""Values and files pass between jobs on a real worker."""

import json

from tests.support.http import WebServer
from tests.support.waiting import until

EXTRACT = """
echo "rows=$(($(wc -l < "$FILE")))" >> "$ROTA_OUTPUT"
echo 'regions=["eu", "u s*"]' >> "$ROTA_OUTPUT"
"""


def result_for(api, job, day):
    def ended():
        runs = api.items(f"/jobs/{job['id']}/runs?business_date={day}")
        return next((run for run in runs if run["finished_at"] and run["item"] is None), None)

    run = until(ended, 60)
    assert run["state"] == "succeeded", run["reason"]
    return run


def test_each_dates_file_reaches_a_dependant_a_fan_out_and_a_call(new_site, tmp_path):
    site = new_site()
    site.up()
    api, days = site.person("admin", "admin"), {"2026-03-03": 3, "2026-03-02": 2}
    for day, rows in days.items():
        (tmp_path / f"prices_{day.replace('-', '')}.csv").write_text("x\n" * rows)

    def job(name, **body):
        return api.post("/jobs", {"name": name, "cwd": str(tmp_path), **body})

    with WebServer() as server:
        server.answers["/close"] = lambda seen: (200, {}, b'{"got": %b}' % seen.body)
        wait = job("wait", file={"path": "prices_{{date:%Y%m%d}}.csv", "steady_for": 1})
        job("extract", command=EXTRACT, condition="s(wait, date)", inputs={"FILE": "wait.path"})
        load = job(
            "load",
            command='echo "$ROWS" > "$ROTA_ITEM-$ROTA_DATE.txt"; echo "done=$ROTA_ITEM" > "$ROTA_OUTPUT"',
            condition="s(extract, date)",
            for_each="extract.regions",
            inputs={"ROWS": "extract.rows"},
            artifacts=["{{item}}-{{date}}.txt"],
        )
        call = {
            "method": "POST",
            "url": server.url + "/close",
            "body": '{"day": "{{date}}", "loaded": {{inputs.DONE}}}',
            "outputs": {"day": "got.day", "loaded": "got.loaded"},
        }
        tell = job("tell", http=call, condition="s(load, date)", inputs={"DONE": "load.done"})
        for day in days:
            api.post(f"/jobs/{wait['id']}/run", {"business_date": day, "with_dependants": True})

        for day, rows in days.items():
            told = result_for(api, tell, day)["outputs"]
            assert (told["day"], json.loads(told["loaded"])) == (day, ["eu", "u s*"])
            kept = api.get(f"/runs/{result_for(api, load, day)['id']}/artifacts")["items"]
            files = {each["name"]: api.session.get(each["url"]).text for each in kept}
            assert files == {f"eu-{day}.txt": f"{rows}\n", f"u s*-{day}.txt": f"{rows}\n"}


def test_a_large_artifact_comes_back_whole_and_a_missing_output_is_named(new_site, tmp_path):
    site = new_site()
    site.up()
    api = site.person("admin", "admin")
    body = {"command": "head -c 9000000 /dev/urandom > big", "cwd": str(tmp_path)}
    maker = api.post("/jobs", {"name": "maker", "artifacts": ["big"], **body})
    inputs = {"ROWS": "maker.rows"}
    reader = api.post(
        "/jobs", {"name": "reader", "command": "true", "condition": "s(maker)", "inputs": inputs}
    )
    run = api.post(f"/jobs/{maker['id']}/run", {"release_dependants": True})
    api.run_reaches(run["id"], "succeeded")
    download = api.request("GET", f"/runs/{run['id']}/artifacts/1")
    assert download.content == (tmp_path / "big").read_bytes()
    [follows] = until(lambda: api.items(f"/jobs/{reader['id']}/runs"))
    assert "gave no output rows" in api.run_reaches(follows["id"], "failed")["reason"]
