"""An admin adds a machine, and a developer runs a job on it."""

import shlex

from playwright.sync_api import expect


def test_a_machine_is_added_used_drained_and_revoked(new_site, visit):
    site = new_site()
    site.up()
    site.person("admin", "admin")
    site.command("team", "grant", "main", "--pool", "dmz", "--worker-account")
    page = visit(f"{site.url}/machines", "admin")
    page.get_by_label("Pool", exact=True).fill("dmz")
    page.get_by_role("button", name="Make its command").click()
    command = shlex.split(page.get_by_label("Run this on the machine").input_value())
    agent = site.start(*command[1:], "--name", "app1", ROTA_DATA=str(site.folder / "agent"))
    row = page.get_by_role("row").filter(has_text="app1")
    expect(row).to_contain_text("0 of 100")
    expect(page.get_by_text("Commands not yet used")).to_have_count(0)

    page.goto(f"{site.url}/jobs/new")
    page.get_by_label("Name", exact=True).fill("everywhere")
    page.get_by_label("Command", exact=True).fill("echo on $ROTA_ITEM")
    page.get_by_label("On demand").check()
    page.get_by_label("Where (pool)").fill("dmz")
    page.get_by_label("On every machine").check()
    page.get_by_role("button", name="Save").click()
    page.get_by_role("button", name="Run now").click()
    expect(page.locator("main")).to_contain_text("succeeded")

    page.goto(f"{site.url}/machines")
    row.get_by_role("button", name="Drain").click()
    expect(row).to_contain_text("drained")
    row.get_by_role("link", name="Revoke app1").click()
    page.get_by_role("button", name="Revoke it").click()
    expect(row).to_contain_text("revoked")
    assert agent.wait(20) == 2
