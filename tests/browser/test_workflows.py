from playwright.sync_api import expect

from tests.support.waiting import until


def test_an_operator_sees_what_would_start_for_the_date_typed_and_runs_it(new_site, visit):
    site = new_site()
    site.up()
    api = site.person("admin", "admin")
    feed = api.post("/jobs", {"name": "feed", "command": "true"})
    load = api.post("/jobs", {"name": "load", "command": "echo $ROTA_DATE", "condition": "s(feed)"})
    api.post(f"/jobs/{feed['id']}/mark", {"state": "failed"})
    page = visit(f"{site.url}/jobs/{feed['id']}", "admin")
    page.get_by_text("Start", exact=True).click()
    page.get_by_role("link", name="Force start").click()
    expect(page.get_by_text("starts load")).to_be_visible()
    page.get_by_label("For the business date").fill("2020-03-03")
    expect(page.get_by_text("2020-03-03 is not the newest date")).to_be_visible()

    page.get_by_role("link", name="History").click()
    page.get_by_role("button", name="Run now").click()
    page.get_by_label("Run them for").check()
    page.get_by_label("Run for a date").fill("2020-03-03")
    expect(page.get_by_label("Run them for 2020-03-03 too")).to_be_checked()
    page.get_by_role("button", name="Run", exact=True).click()
    [run] = until(lambda: api.items(f"/jobs/{load['id']}/runs?state=succeeded"))
    assert run["business_date"] == "2020-03-03"
