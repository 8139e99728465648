"""Moving in, in a browser: several files, their mapping, the import, and a changed file."""

from pathlib import Path

from playwright.sync_api import expect

FILES = Path(__file__).parent.parent / "importers"


def test_files_are_imported_resumed_and_changed(new_site, visit):
    site = new_site()
    site.up()
    api = site.person("admin", "admin")
    page = visit(f"{site.url}/import", "admin")
    upload = page.get_by_label("Crontabs, or JIL")
    upload.set_input_files([FILES / "close.jil", FILES / "team.crontab"])
    page.get_by_role("button", name="Preview").click()
    page.get_by_label("Time zone").fill("Europe/London")
    for machine in ("batch01", "batch02", "its machine"):
        page.get_by_label(f"Pool for {machine}").select_option("default")
    page.get_by_label("I accept").check()
    page.get_by_role("button", name="Import, paused").click()
    expect(page.get_by_role("status").filter(has_text="team main")).to_contain_text("12 jobs")
    page.get_by_role("link", name="Continue").click()
    expect(page.get_by_role("row").filter(has_text="eod_rates")).to_contain_text("06:00, 18:30")
    page.get_by_role("button", name="Resume 12 jobs").click()
    expect(page.get_by_text("Resumed 12 jobs.")).to_be_visible()

    changed = site.folder / "close.jil"
    changed.write_text((FILES / "close.jil").read_text().replace("06:00", "06:15"))
    page.goto(f"{site.url}/import")
    upload.set_input_files(changed)
    page.get_by_role("button", name="Preview").click()
    expect(page.get_by_text("For the team main: 1 to update.")).to_be_visible()
    page.get_by_label("I accept").check()
    page.get_by_role("button", name="Import, paused").click()
    expect(page.get_by_role("link", name="Continue")).to_be_visible()
    assert [job["name"] for job in api.items("/jobs") if job["version"] == 2] == ["eod_rates"]
