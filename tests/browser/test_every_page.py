"""Every page, with one of everything on it: no serious axe-core finding, and no browser error."""

import pytest

from tests.browser.accessibility import serious_faults
from tests.support import make, sample
from tests.support.site import PASSWORD

OVERFLOW = "document.documentElement.scrollWidth - innerWidth"
# The markup is the same in both passes, so the second needs only the rules that depend on the look.
BY_LOOK = ["color-contrast", "link-in-text-block", "scrollable-region-focusable"]
# A class name that Tabler also uses can undo a table's layout, and axe does not notice.
BROKEN_TABLES = """[...document.querySelectorAll("table:not(.stacks)")]
    .filter((table) => getComputedStyle(table).display !== "table").length"""
REPEATED_IDS = """[...document.querySelectorAll("[id]")]
    .filter((each) => document.getElementById(each.id) !== each).map((each) => `two have the id ${each.id}`)"""


@pytest.mark.parametrize("backend", ["sqlite"])
@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 390)])
def test_every_page(app, cluster, visit, scheme, width):
    with cluster.inside():
        admin = make.person("admin", "admin", password=PASSWORD)
        routes = sample.routes(app, sample.everything(admin), user_id=admin.id)
        sample.resource_in_use(admin)
    cluster.start("web")
    cluster.wait_for()
    size = {"width": width, "height": 800}
    page = visit(f"{cluster.url}/sign-in", "admin", color_scheme=scheme, viewport=size)
    page.wait_for_url(lambda url: "sign-in" not in url)
    found, seen = {}, set()
    for method, rule, path in routes:
        if method != "GET" or rule.startswith(("/api/", "/sso/")):
            continue
        answer = page.request.get(cluster.url + path)
        is_page = (
            answer.headers["content-type"].startswith("text/html") and "<html" in answer.text()
        )
        if not is_page or answer.url in seen:
            continue
        seen.add(answer.url)
        page.goto(answer.url)
        faults = serious_faults(page, runOnly=BY_LOOK) if scheme == "dark" else serious_faults(page)
        faults += ["a table is not laid out as one"] * page.evaluate(BROKEN_TABLES)
        faults += page.evaluate(REPEATED_IDS)
        if faults := faults + ["wider than the screen"] * (page.evaluate(OVERFLOW) > 0):
            found[path] = faults
    assert len(seen) > 50
    assert not found, "\n".join(f"{path} {each}" for path in found for each in found[path])
