"""Parameters, a share, a trigger URL and a ping URL, with real processes, a browser and curl."""

import subprocess

from playwright.sync_api import expect


def curl(*args):
    return subprocess.run(["curl", "-fsS", "--noproxy", "*", *args], capture_output=True, text=True)


def test_support_staff_refund_a_customer_and_programs_call_private_urls(new_site, visit):
    site = new_site()
    site.up()
    api, staff = site.person("admin", "admin"), site.person("sam", "requester")
    page = visit(f"{site.url}/sign-in", "admin")
    page.get_by_role("link", name="New job").click()
    page.get_by_label("Name", exact=True).fill("refund")
    page.get_by_label("Command", exact=True).fill('echo "refunded $CUSTOMER_ID: $NOTE" # unseen')
    page.get_by_label("On demand").check()
    page.get_by_text("Parameters", exact=True).click()
    page.get_by_role("button", name="Add another").click()
    first, second = (page.locator(".parameter").nth(n) for n in range(2))
    first.get_by_label("Variable").fill("CUSTOMER_ID")
    expect(first.get_by_label("From")).to_be_hidden()
    first.get_by_label("Type").select_option("integer")
    first.get_by_label("From").fill("1")
    first.get_by_label("Label").fill("Customer number")
    first.get_by_label("Required").check()
    second.get_by_label("Variable").fill("NOTE")
    page.get_by_role("button", name="Save").click()
    page.get_by_role("link", name="Sharing").click()
    page.get_by_label("A person’s email").fill("sam@example.com")
    page.get_by_role("button", name="Share").click()

    theirs = visit(f"{site.url}/sign-in", "sam", viewport={"width": 375, "height": 700})
    theirs.get_by_role("link", name="Run refund").click()
    theirs.get_by_label("Customer number").fill("0")
    theirs.get_by_label("NOTE").fill("$(id) `id`")
    theirs.get_by_role("button", name="Run").click()
    expect(theirs.get_by_text("Use 1 or more.")).to_be_visible()
    theirs.get_by_label("Customer number").fill("42")
    theirs.get_by_role("button", name="Run").click()
    expect(theirs.get_by_role("region", name="Output")).to_have_text("refunded 42: $(id) `id`")
    assert "unseen" not in theirs.content()

    run = ["jobs", "--url", site.url, "--token", staff.token, "run", "refund", "--wait", "-p"]
    assert site.command(*run, "CUSTOMER_ID=7").stdout == "refunded 7: \n"
    typo = site.command(*run, "CUSTOMERID=7", check=False)
    assert (typo.returncode, "Did you mean CUSTOMER_ID?" in typo.stderr) == (2, True)

    page.get_by_role("link", name="Trigger URLs").click()
    page.get_by_role("button", name="Make the URL").click()
    trigger = page.locator("#new-url").input_value()
    assert '"started"' in curl("-d", "CUSTOMER_ID=9", trigger).stdout
    expect(page.get_by_role("region", name="Deliveries")).to_contain_text("CUSTOMER_ID=9")

    backup = api.post("/jobs", {"name": "backup", "placeholder": True})["id"]
    ping = api.post(f"/jobs/{backup}/hooks", {"kind": "ping"})["url"]
    assert curl(f"{ping}/start").stdout == curl("-d", "disk full", f"{ping}/3").stdout == "OK"
    page.goto(f"{site.url}/jobs/{backup}")
    expect(page.get_by_role("region", name="Latest output")).to_have_text("disk full")
    page.get_by_role("link", name="Acknowledge").click()
    page.get_by_label("Why, or what").fill("A disk is on order")
    page.get_by_role("button", name="Acknowledge").click()
    expect(page.get_by_text("A disk is on order")).to_be_visible()
    assert "/triggers/<key>" in site.logs()
    assert not any(url[-43:] in site.logs() for url in (trigger, ping))
