"""The tutorial's steps, on the demo."""

from datetime import date, timedelta

from portal.clock import utcnow
from portal.text import iso
from tests.support.site import Client
from tests.support.waiting import until


def test_the_close_is_failed_run_for_another_day_mended_and_slowed(new_site):
    site = new_site()
    site.up("--demo")
    token = site.command("token", "create", "sample-developer@example.com").stdout.strip()
    api = Client(site.url, token)
    jobs = {job["name"]: f"/jobs/{job['id']}" for job in api.items("/jobs")}
    box = jobs["sample-close"]
    api.call("PATCH", box, {"schedule": None})  # or a slot could come in the middle of the test
    until(lambda: len(api.items(f"{box}/runs?state=succeeded")) >= 3, 90)

    def report_of(box_run):
        runs = api.items(f"{jobs['sample-report']}/runs?state=succeeded")
        [run] = [each for each in runs if each["box_run_id"] == box_run["id"]]
        [artifact] = api.items(f"/runs/{run['id']}/artifacts")
        return api.request("GET", f"/runs/{run['id']}/artifacts/{artifact['number']}").text

    def alerts(kind):
        return [it for it in api.items("/alerts") if it["kind"] == kind and "close" in it["title"]]

    files = {path: path.read_text() for path in (site.data / "sample-close" / "in").iterdir()}
    for path, text in files.items():
        path.write_text(f"{text}oops\n")
    tonight = api.run_reaches(api.post(f"{box}/force-start")["id"], "failed", seconds=60)
    for path, text in files.items():
        path.write_text(text)
    until(lambda: alerts("failed"))
    today = date.fromisoformat(tonight["business_date"])
    tuesday = today - timedelta(today.weekday() + 6)
    older = api.post(f"{box}/run", {"business_date": str(tuesday), "release_dependants": True})
    api.run_reaches(older["id"], "succeeded", seconds=60)
    assert (api.get(box)["result"], len(alerts("failed"))) == ("failed", 1)
    api.post(f"/runs/{tonight['id']}/rerun-failures")
    api.run_reaches(tonight["id"], "succeeded", seconds=60)
    for run, day in ((older, tuesday), (tonight, today)):
        rows = files[site.data / "sample-close" / "in" / f"prices_{day:%Y%m%d}.csv"].count("\n")
        assert f"close of {day}, from prices_{day:%Y%m%d}.csv" in report_of(run)
        assert report_of(run).count(f"of {rows} prices") == 3
    until(lambda: not alerts("failed"))

    api.call("PUT", "/globals/LOAD_SECONDS", {"value": "600"})
    deadline = utcnow() + timedelta(seconds=30)
    api.call("PATCH", box, {"deadline": {"at": iso(deadline)}})
    api.post(f"{box}/force-start")
    [warning] = until(lambda: alerts("at_risk"), 60)
    assert warning["opened_at"] < iso(deadline)
    assert "sample-load" in api.get(f"{box}/deadline")["critical_path"]
