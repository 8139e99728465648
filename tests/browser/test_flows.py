import re

from playwright.sync_api import expect

from tests.support.site import PASSWORD


def test_a_developer_schedules_a_job(new_site, visit):
    site = new_site()
    page = visit(re.search(r"http://\S+/setup/\S+", site.up().log.read_text())[0])
    page.get_by_label("Your name").fill("First")
    page.get_by_label("Email").fill("first@example.com")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Make the account").click()

    page.get_by_role("link", name="New job").click()
    page.get_by_label("Name", exact=True).fill("greeter")
    go = site.folder / "go"
    script = (
        f'echo "part $((0 + 1))"\nuntil [ -e {go} ]; do sleep 0.1; done\necho "part $((1 + 1))"'
    )
    page.get_by_label("Command", exact=True).fill(script)
    cron = page.get_by_label("Cron expression")
    cron.press_sequentially("30 2 * * mon")
    expect(page.locator("#preview")).to_contain_text("At 02:30, on Monday (Europe/London)")
    expect(page.locator("#preview li")).to_have_count(3)
    cron.fill("61 * * * *")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#schedule-cron-notes")).to_contain_text("not a valid minute")
    expect(page.locator("#command")).to_have_value(script)
    cron.fill("*/3 * * * * *")
    page.get_by_role("button", name="Save").click()
    page.get_by_label("Yes, I mean this").check()
    page.get_by_role("button", name="Save").click()

    history, output = (
        page.get_by_role("region", name=name) for name in ("History", "Latest output")
    )
    expect(history).to_contain_text("running")
    expect(output).to_have_text("part 1")
    go.touch()
    expect(output).to_contain_text("part 2")
    page.get_by_role("button", name="Run now").click()
    expect(history.get_by_role("row").filter(has_text="ad hoc")).to_contain_text("succeeded")


def ask(visit, site, subject):
    page = visit(site.url, viewport={"width": 375, "height": 700})
    page.get_by_label("Your name").fill("Customer")
    page.get_by_label("Your email").fill("customer@example.com")
    page.get_by_label("Subject").fill(subject)
    page.get_by_label("How can we help?").fill("Please help.")
    page.get_by_role("button", name="Send").click()
    return page


def test_a_customer_gets_an_answer(new_site, visit):
    site = new_site()
    site.up()
    site.person("advisor", "advisor")
    desk = visit(f"{site.url}/work", "advisor")
    desk.get_by_role("button", name="Go on duty").click()
    expect(desk.get_by_text("Nothing for you just now")).to_be_visible()

    first = ask(visit, site, "First")
    expect(desk.get_by_role("heading", name="Ticket 1: First")).to_be_visible()
    expect(desk).to_have_title(re.compile("New offer"))
    desk.get_by_role("button", name="Start").click()
    answer = desk.get_by_label("Your answer")
    answer.press_sequentially("Turn it")
    desk.reload()
    expect(answer).to_have_value("Turn it")
    answer.press("End")
    answer.press_sequentially(" off")

    ask(visit, site, "Second")
    third = ask(visit, site, "Third")
    expect(third.get_by_text("You are number 2 in line")).to_be_visible()
    expect(third.get_by_text("We expect to start between")).to_be_visible()
    # The page has been redrawn under the advisor's hands, and they carry on typing.
    expect(desk.get_by_label("My state")).to_contain_text("In line2")
    desk.keyboard.type(" and on.")
    desk.get_by_role("button", name="Answer and resolve").click()

    expect(first.get_by_text("Turn it off and on.")).to_be_visible()
    expect(desk.get_by_role("heading", name="Ticket 2: Second")).to_be_visible()
    expect(third.get_by_text("You are next in line")).to_be_visible()
