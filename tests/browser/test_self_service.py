"""Parameters, a share, a trigger URL and a ping URL, with real processes, a browser and curl."""

import hmac
import json
import os
import subprocess

from playwright.sync_api import expect


def curl(*args):
    return subprocess.run(["curl", "-fsS", "--noproxy", "*", *args], capture_output=True, text=True)


def test_support_staff_refund_a_customer(new_site, visit):
    site = new_site()
    site.up()
    api = site.person("admin", "admin")
    staff = site.person("sam", "requester")
    site.command("user", "add", "kim@example.com", "--role", "developer", "--team", "main:Viewer")
    page = visit(f"{site.url}/sign-in", "admin")
    page.goto(f"{site.url}/people")
    expect(page.get_by_text("main (viewer at most)")).to_be_visible()
    page.goto(f"{site.url}/jobs")
    page.get_by_role("link", name="New job").click()
    page.get_by_label("Name", exact=True).fill("refund")
    page.get_by_label("Command", exact=True).fill('echo "refunded $CUSTOMER_ID: $NOTE" # unseen')
    page.get_by_label("On demand").check()
    page.get_by_text("More settings").click()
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
    api.call(
        "PATCH", page.url.removeprefix(site.url).removesuffix("/shares"), {"command": "exit 3"}
    )
    failed = site.command(*run, "CUSTOMER_ID=7", check=False)
    assert (failed.returncode, f"failed: {site.url}/shared/runs/" in failed.stderr) == (3, True)
    typo = site.command(*run, "CUSTOMERID=7", check=False)
    assert (typo.returncode, "Did you mean CUSTOMER_ID?" in typo.stderr) == (2, True)


def test_a_signed_push_deploys_one_branch_and_a_cron_job_reports_its_failure(
    new_site, visit, tmp_path
):
    site = new_site()
    site.up()
    api, page = site.person("admin", "admin"), visit(f"{site.url}/sign-in", "admin")
    body = {"command": 'echo "$COMMIT"', "parameters": [{"name": "COMMIT", "required": True}]}
    page.goto(f"{site.url}/jobs/{api.post('/jobs', {'name': 'deploy', **body})['id']}/hooks")
    page.get_by_label("Secret").fill("a secret")
    page.get_by_label("Start a run only").fill("ref = refs/heads/main")
    page.get_by_label("COMMIT").fill("after")
    page.get_by_role("button", name="Make the URL").click()
    trigger = page.locator("#new-url").input_value()
    for branch, outcome in (("topic", "ignored"), ("main", "started")):
        push = json.dumps({"ref": f"refs/heads/{branch}", "after": "abc123"})
        signature = hmac.new(b"a secret", push.encode(), "sha256").hexdigest()
        answer = curl("-d", push, "-H", f"X-Hub-Signature-256: sha256={signature}", trigger)
        assert json.loads(answer.stdout)["outcome"] == outcome
    expect(page.get_by_role("region", name="Deliveries")).to_contain_text("COMMIT=abc123")

    backup = api.post("/jobs", {"name": "backup", "placeholder": True})["id"]
    page.goto(f"{site.url}/jobs/{backup}/hooks")
    page.get_by_role("button", name="Make the URL").click()
    ping, recipe = (
        page.locator("#new-url").input_value(),
        page.get_by_text("./your-job").inner_text(),
    )
    script = recipe.replace("./your-job", "(echo disk full; exit 3)")
    subprocess.run(["sh", "-c", script], cwd=tmp_path, env={"PATH": os.environ["PATH"]}, check=True)
    page.goto(f"{site.url}/jobs/{backup}")
    expect(page.get_by_role("region", name="Latest output")).to_have_text("disk full")
    page.get_by_role("link", name="Acknowledge").click()
    page.get_by_label("Why, or what").fill("A disk is on order")
    page.get_by_role("button", name="Acknowledge").click()
    expect(page.get_by_text("A disk is on order")).to_be_visible()
    assert "/triggers/<key>" in site.logs()
    assert not any(url[-43:] in site.logs() for url in (trigger, ping))
