"""Takes the docs' pictures from the demo: `make screenshots`."""

import re
import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.support.site import Client, Site
from tests.support.waiting import until

IMAGES = Path(__file__).parents[2] / "docs" / "images"
CRONTAB = "30 2 * * * /opt/ledger/close.sh\n*/15 8-18 * * 1-5 /opt/rates/fetch.sh\n"
WIDTH, HEIGHT = 1280, 760


class Demo:
    def __init__(self, site, browser):
        self.site, self.browser = site, browser
        log = site.up("--demo").log
        self.password = until(lambda: re.search(r"admin@example.com +(\S+)", log.read_text()))[1]
        token = site.command("token", "create", "sample-admin@example.com").stdout.strip()
        self.api = Client(site.url, token)
        self.jobs = {job["name"]: f"/jobs/{job['id']}" for job in self.api.items("/jobs")}
        close = self.jobs["sample-close"]
        until(lambda: len(self.api.items(f"{close}/runs?state=succeeded")) >= 3, 60)

    def page(self, person=None):
        size = {"width": WIDTH, "height": HEIGHT}
        page = self.browser.new_page(
            base_url=self.site.url, viewport=size, timezone_id="Europe/London", locale="en-GB"
        )
        if person:
            page.goto("/sign-in")
            page.get_by_label("Email").fill(f"sample-{person}@example.com")
            page.get_by_label("Password").fill(self.password)
            page.get_by_role("button", name="Sign in").click()
        return page


def take(page, name, path=None, height=HEIGHT):
    page.set_viewport_size({"width": WIDTH, "height": height})
    if path:
        page.goto(path)
    page.screenshot(path=IMAGES / f"{name}.png", animations="disabled")


def of_the_scheduler(demo):
    page, close = demo.page("developer"), demo.jobs["sample-close"]
    take(page, "tonight", "/tonight?hours=24", 740)
    take(page, "workflow", f"{close}/dependencies", 860)
    take(page, "deadline", close)
    take(page, "runs", "/runs?q=prices", 620)
    failed = demo.api.items(f"{demo.jobs['sample-broken-upload']}/runs?state=failed")[0]
    take(page, "log", f"/runs/{failed['id']}?line=1", 920)
    take(page, "alerts", "/alerts")
    take(page, "figures", "/insight/jobs?period=week")
    page.goto(demo.jobs["sample-nightly-ledger"])
    page.get_by_text("Stop", exact=True).click()
    take(page, "stop-menu", height=520)
    page.goto("/jobs/new")
    page.get_by_label("Name", exact=True).fill("nightly-ledger")
    page.get_by_label("Command", exact=True).fill('cd /opt/ledger\n./close.sh --date "$ROTA_DATE"')
    page.get_by_label("Pick a time").check()
    page.get_by_label("At", exact=True).fill("02:30")
    expect(page.locator("#preview")).to_contain_text("At 02:30")
    page.get_by_role("heading", name="New job").click()
    page.evaluate("scrollTo({top: 0, behavior: 'instant'})")
    take(page, "job-form", height=900)
    page.goto("/import")
    page.locator("textarea[name=text]").fill(CRONTAB)
    page.get_by_role("button", name="Preview").click()
    expect(page.get_by_text("/opt/ledger/close.sh").first).to_be_visible(timeout=30_000)
    page.get_by_text("For the team finance").evaluate(
        "note => note.scrollIntoView({behavior: 'instant'})"
    )
    take(page, "import", height=900)
    shared = demo.jobs["sample-resend-invoice"]
    take(demo.page("requester"), "run-form", f"/shared{shared}", 480)


def of_the_desk(demo):
    page = demo.page("manager")
    take(page, "board", "/desk", 700)
    take(page, "coverage", "/desk/coverage")
    take(demo.page("advisor"), "work", "/work")
    query = {"name": "Sample customer", "email": "sample-customer@example.com"}
    query |= {"subject": "Where is my order?", "body": "It was due on Monday."}
    customer = demo.page()
    customer.goto(f"/ticket/{demo.api.post('/queries', query)['key']}")
    expect(customer.get_by_text("We cannot say yet")).to_be_hidden(timeout=30_000)
    take(customer, "ticket")


def of_administration(demo):
    page = demo.page("admin")
    take(page, "machines", "/machines", 560)
    page.goto("/teams")
    page.get_by_role("link", name="finance").click()
    take(page, "team")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
        site = Site(Path(folder))
        try:
            demo = Demo(site, playwright.chromium.launch(executable_path=program))
            for part in (of_the_scheduler, of_the_desk, of_administration):
                part(demo)
        finally:
            site.close()
