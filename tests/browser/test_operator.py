"""An operator's screens, in a real browser and with runs that really change."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.accessibility import serious_faults
from tests.support.waiting import until

pytestmark = pytest.mark.parametrize("backend", ["sqlite"])


@pytest.fixture
def api(cluster):
    api = cluster.person("admin", "admin")
    for part in ("web", "worker"):
        cluster.start(part)
    cluster.wait_for(workers=1)
    return api


def add(api, name, **body):
    payload = {} if "box" in body else {"command": "true"}
    return api.post("/jobs", {"name": name, **payload, **body})["id"]


def after(path):
    return f"until [ -e {path} ]; do sleep 0.1; done"


def tab_to(page, text):
    for _ in range(60):
        page.keyboard.press("Tab")
        if text in page.evaluate(
            "document.activeElement.ariaLabel ?? document.activeElement.innerText"
        ):
            return
    raise AssertionError(f"Tab does not reach {text}")


@pytest.mark.parametrize(("scheme", "width"), [("light", 390), ("dark", 1280)])
def test_a_failed_night_is_found_and_mended_by_keyboard(cluster, api, visit, scheme, width):
    mended = cluster.folder / "mended"
    box = add(api, "close", box={})
    add(
        api, "load", in_box="close", command=f"[ -e {mended} ] || {{ echo no such curve; exit 3; }}"
    )
    add(api, "report", in_box="close", condition="s(load)")
    run = api.run_reaches(api.post(f"/jobs/{box}/run", {})["id"], "failed")
    size = {"width": width, "height": 800}
    page = visit(f"{cluster.url}/sign-in", "admin", color_scheme=scheme, viewport=size)
    expect(page.locator("#attention")).to_contain_text("no such curve")
    faults = serious_faults(page)

    page.keyboard.press("/")
    page.keyboard.type("curve")
    expect(page.locator("#search-suggestions")).to_contain_text("main/load")
    faults += serious_faults(page)
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("#output mark")).to_have_text("curve")
    faults += serious_faults(page)

    page.goto(f"{cluster.url}/jobs/{box}/dependencies")
    tab_to(page, "close: failed")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("#chosen")).to_contain_text("Exit code 3")
    tab_to(page, "Stop")
    page.keyboard.press("Enter")
    expect(page.locator("#chosen").get_by_role("button", name="Ice")).to_be_visible()
    faults += serious_faults(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.keyboard.press("Escape")
    expect(page.locator("#chosen").get_by_role("button", name="Ice")).to_be_hidden()

    if width < 992:
        page.get_by_role("button", name="Menu").press("Enter")
    page.get_by_role("link", name="Tonight").press("Enter")
    expect(page.get_by_role("heading", name="Tonight")).to_be_visible()
    mended.touch()
    tab_to(page, "Rerun from its failures")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Close this notice").press("Enter")
    expect(page.locator(".notice")).to_have_count(0)
    api.run_reaches(run["id"], "succeeded")
    expect(page.locator("#attention")).to_have_count(0)
    assert faults == []


def test_a_graph_keeps_its_place_and_focus_as_states_change(cluster, api, visit):
    go, box = cluster.folder / "go", add(api, "chain", box={})
    add(api, "step0", in_box="chain", command=after(go))
    for n in range(1, 30):
        add(api, f"step{n}", in_box="chain", condition=f"s(step{n - 1})")
    api.post(f"/jobs/{box}/run", {})
    page = visit(f"{cluster.url}/jobs/{box}/dependencies", "admin")
    graph, node = page.locator("#graph"), page.locator("[data-name=step21]")
    page.get_by_label("Find a job in the graph").fill("step20")
    page.keyboard.press("Enter")
    expect(page.locator("#chosen h3")).to_have_text("step20")
    page.get_by_role("button", name="Zoom in").click()
    node.focus()
    place = graph.evaluate("view => view.scrollLeft")
    assert place > 2000

    go.touch()
    expect(page.locator("[data-name=step29]")).to_contain_text("succeeded")
    expect(node).to_be_focused()
    expect(page.locator(".node[aria-current]")).to_have_attribute("data-name", "step20")
    expect(page.locator(".chosen-run")).to_contain_text("succeeded")
    expect(page.locator("#chosen h3")).to_have_text("step20")
    assert graph.evaluate("view => view.scrollLeft") == place

    node.hover()
    page.mouse.down()
    page.mouse.move(node.bounding_box()["x"] - 100, node.bounding_box()["y"] + 20, steps=5)
    page.mouse.up()
    assert graph.evaluate("view => view.scrollLeft") > place
    assert "chosen=" in page.url and page.locator("#chosen h3").inner_text().strip() == "step20"
    page.get_by_role("button", name="Fit").click()
    assert graph.evaluate("view => view.scrollWidth - view.clientWidth") == 0


def test_a_log_is_followed_wrapped_and_linked_to(cluster, api, visit):
    more, last = cluster.folder / "more", cluster.folder / "last"
    script = f"seq 1500; {after(more)}; printf '%0900d\\n' 7; {after(last)}; seq 2000 2300"
    run = api.post(f"/jobs/{add(api, 'talker', command=script)}/run", {})
    page = visit(f"{cluster.url}/runs/{run['id']}", "admin")
    output, follow = page.locator("#output"), page.get_by_label("Follow")
    to_the_end = "box => box.scrollHeight - box.scrollTop - box.clientHeight"
    expect(output).to_contain_text("1500")
    more.touch()
    expect(output).to_contain_text("0007")
    assert output.evaluate(to_the_end) < 2

    assert output.evaluate("box => box.scrollWidth - box.clientWidth") == 0
    page.get_by_label("Wrap").uncheck()
    assert output.evaluate("box => box.scrollWidth - box.clientWidth") > 0

    page.get_by_label("Line 1000", exact=True).click()
    expect(follow).not_to_be_checked()
    link, place = page.url, output.evaluate("box => box.scrollTop")
    last.touch()
    expect(page.locator("#live_run")).to_contain_text("succeeded")
    expect(page.get_by_text("This is not the end")).to_be_visible()
    assert output.evaluate("box => box.scrollTop") == place
    follow.click()
    expect(page.get_by_label("Line 1802", exact=True)).to_be_attached()
    until(lambda: output.evaluate(to_the_end) < 2)

    page.goto(link)
    expect(page.locator(".marked")).to_have_text("1000")
    expect(page.locator(".marked")).to_be_in_viewport()
    expect(page.get_by_label("Wrap")).not_to_be_checked()


def test_filters_live_in_the_address_and_a_selection_is_rerun(cluster, api, visit):
    box = add(api, "close", box={})
    add(api, "member", in_box="close")
    for name in ("a", "b"):
        run = api.post(f"/jobs/{add(api, name, command='exit 1')}/run", {})
        api.run_reaches(run["id"], "failed")
    page = visit(f"{cluster.url}/runs", "admin")
    page.get_by_label("State").select_option("Any failure")
    page.get_by_role("button", name="Search").click()
    expect(page).to_have_url(re.compile(r"/runs\?state=failed%2Ctimed_out%2Clost$"))
    page.get_by_label("Choose all").check()
    page.get_by_role("button", name="Rerun…").click()
    page.get_by_role("button", name="Rerun 2 runs").click()
    expect(page.get_by_label("State")).to_have_value("failed,timed_out,lost")
    expect(page.get_by_role("region", name="Runs").get_by_text("rerun", exact=True)).to_have_count(
        2
    )

    page.goto(f"{cluster.url}/jobs")
    page.get_by_role("link", name="The members of close").press("Enter")
    expect(page.get_by_role("link", name="member", exact=True)).to_be_visible()
    expect(page.get_by_role("link", name="The members of close")).to_be_focused()
    assert box in page.url


@pytest.mark.parametrize("has_library", [True, False])
def test_a_script_is_saved_with_the_editor_or_without(cluster, api, visit, has_library):
    job = add(api, "job", command="if true; then\n\techo 'é'\nfi")
    page = visit(f"{cluster.url}/jobs/{job}", "admin")
    if not has_library:
        page.route(
            "**/codemirror/*.js", lambda route: route.fulfill(content_type="text/javascript")
        )
    page.get_by_role("link", name="Edit").click()
    expect(page.locator(".cm-keyword")).to_have_count(3 * has_library)
    page.get_by_text("Command", exact=True).click()
    page.keyboard.press("Control+End")
    page.keyboard.type(" # end")
    page.keyboard.press("Tab")
    expect(page.get_by_label("Where (pool)")).to_be_focused()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Saved.")).to_be_visible()
    assert api.get(f"/jobs/{job}")["command"] == "if true; then\n\techo 'é'\nfi # end"
