"""A page does not offer an action that cannot apply."""

from datetime import timedelta

import pytest

from portal.accounts import people
from portal.clock import utcnow
from portal.db import transaction
from portal.desk import saved_replies
from portal.desk.planning import drafts
from portal.desk.queries import erasure
from portal.desk.shifts import Rota
from portal.desk.staffing.week import Week
from portal.insight import background_loops, reports
from portal.tasks.runner import work_on_next
from tests.support import make
from tests.support.client import text_of
from tests.support.desk import holders, start, topic, weekdays


def test_only_an_admin_who_is_not_the_last_can_be_deactivated(admin, browse_as):
    browser, path = browse_as(admin), f"/people/{admin.id}"
    assert f"{path}/deactivate" not in browser.get(path).text
    make.person("second", "admin")
    assert f"{path}/deactivate" in browser.get(path).text


def test_a_transfer_needs_another_advisor_or_a_topic(admin, browse_as):
    now = utcnow()
    with transaction():
        admin.set_roles(admin.roles - {"advisor"})
    browser = browse_as(make.advisor("a", now))
    make.query(now)
    holders(now)
    alone = text_of(browser.get("/work"))
    assert "Hand back to the line" in alone and "Transfer" not in alone
    topic(admin, "Billing")
    with_a_topic = text_of(browser.get("/work"))
    assert "Transfer" in with_a_topic and "To an advisor" not in with_a_topic
    make.person("b", "advisor")
    assert "To an advisor" in text_of(browser.get("/work"))


def test_a_ticket_that_another_advisor_has_started_is_not_offered_for_a_merge(admin, browse_as):
    now = utcnow()
    for name in "ab":
        make.advisor(name, now)
    first, second = make.query(now), make.query(now)
    with transaction():
        first.email_confirmed_at = second.email_confirmed_at = now
    holders(now)
    browser = browse_as(start(first, now)[0])
    assert "merge the two" in browser.get("/work").text
    start(second, now)
    assert "merge the two" not in browser.get("/work").text
    assert "merge the two" in browse_as(admin).get(f"/desk/queries/{first.number}").text


def test_an_erased_ticket_has_no_form_to_erase_it(admin, browse_as):
    query = make.query(utcnow())
    erasure.erase(admin, query, erasure.Erasure(), utcnow())
    page = browse_as(admin).get(f"/desk/queries/{query.number}/erase", follow_redirects=True)
    assert "already been erased" in page.text and "cannot be undone" not in page.text


def test_an_advisor_gets_no_form_for_a_shared_reply(admin, browse_as):
    fields = saved_replies.ReplyFields(title="Hello", text="Hello", shared=True)
    path = f"/desk/saved-replies/{saved_replies.save(admin, None, fields, utcnow()).id}"
    assert browse_as(make.person("a", "advisor")).get(path).status_code == 403
    assert browse_as(admin).get(path).status_code == 200


@pytest.mark.parametrize(("weeks", "is_offered"), [(-1, False), (1, True), (27, False)])
def test_coverage_offers_to_plan_only_a_week_that_can_be(admin, browse_as, weeks, is_offered):
    day = utcnow().date() + timedelta(weeks=weeks)
    assert (
        "Plan this week" in browse_as(admin).get(f"/desk/coverage?day={day}").text
    ) is is_offered


def test_a_draft_can_be_published_once_it_changes_a_rota(admin, browse_as):
    now = utcnow()
    draft = drafts.create(drafts.NewDraft(week=now.date() + timedelta(7)), now)
    browser, path = browse_as(admin), f"/desk/drafts/{draft.id}"
    assert f"{path}/publish" not in browser.get(path).text
    drafts.set_rota(
        draft.id, Week(draft.monday, now), admin.id, Rota(shifts=weekdays("09:00", "17:00")), None
    )
    assert f"{path}/publish" in browser.get(path).text


def test_someone_who_has_left_their_team_is_offered_no_report(admin, developer, browse_as):
    reports.request_report(developer, reports.ReportRequest(kind="runs"), utcnow())
    work_on_next(background_loops.TASKS, utcnow())
    before = text_of(browse_as(developer).get("/reports"))
    assert "Request report" in before and "Download CSV" in before
    people.change(admin, developer, people.RolesAndTeams(roles=["developer"]), utcnow())
    after = text_of(browse_as(developer).get("/reports"))
    assert "Request report" not in after and "Download CSV" not in after


@pytest.mark.parametrize(
    ("text", "is_offered"), [("0 6 * * * tidy", True), ("@reboot tidy", False)]
)
def test_a_preview_offers_to_import_only_if_it_has_something(admin, browse_as, text, is_offered):
    preview = browse_as(admin).submit("/import", {"text": text})
    assert ("Import, paused" in preview.text) is is_offered


@pytest.mark.parametrize("has_mail", [True, False])
def test_an_email_rule_is_offered_a_test_only_with_a_mail_server(
    admin, browse_as, request, has_mail
):
    if has_mail:
        request.getfixturevalue("with_smtp")
    rule = {"team": "main", "events": "failed", "channel": "email", "target": "a@example.com"}
    shown = text_of(browse_as(admin).submit("/alerts", rule, follow_redirects=True))
    assert "The rule is added" in shown
    assert ("Send a test" in shown) == has_mail
