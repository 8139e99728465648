"""What a page says when its job, calendar or request has changed since the page was drawn."""

import re

import pytest

from portal.db import transaction
from tests.support import make
from tests.support.client import text_of
from tests.support.forms import form_to, press
from tests.support.imports import apply, bring


@pytest.fixture
def tab(admin, browse_as):
    return browse_as(admin)


@pytest.fixture
def job(admin):
    return f"/jobs/{make.job(admin, parameters=[{'name': 'WHO'}]).id}"


@pytest.fixture
def requester(api, browse_as, job):
    sam = make.person("sam", "requester")
    api("POST", f"{job}/shares", {"email": sam.email})
    return browse_as(sam)


def require_a_second_person(admin):
    with transaction():
        admin.teams[0].second_approval = True


def test_a_calendars_second_tab_replaces_the_firsts_days_only_when_saved_again(api, tab):
    path = "/calendars/closed"
    api("POST", "/calendars", {"name": "closed", "team": "main"})
    first, second = (form_to(tab, path, path) for _ in range(2))
    press(tab, first, dates="2035-01-02")
    page = press(tab, second, dates="2035-01-03")
    assert "changed since you opened this page" in text_of(page)
    assert "2035-01-03</textarea>" in page.text
    assert api("GET", "/calendars")["items"][0]["dates"] == ["2035-01-02"]
    replaces = re.search(r'name="replaces" value="(.+?)"', page.text)[1]
    press(tab, second, dates="2035-01-03", replaces=replaces)
    assert api("GET", "/calendars")["items"][0]["dates"] == ["2035-01-03"]


@pytest.mark.parametrize("path", ["{}/run", "{}/force", "/shared{}"])
def test_a_value_for_a_removed_parameter_is_named_above_the_form(api, tab, job, path):
    api("POST", f"{job}/shares", {"team": "main"})
    api("PATCH", job, {"parameters": [{"name": "WHOM"}]})
    page = tab.submit(path.format(job), {"parameters.WHO": "Ann"})
    assert "no longer takes WHO (“Ann”)" in text_of(page)
    assert 'name="parameters.WHOM"' in page.text
    assert api("GET", f"{job}/runs")["items"] == []


@pytest.mark.parametrize(("method", "action"), [("POST", "/pause"), ("DELETE", "")])
def test_a_shared_job_that_is_stopped_offers_no_run(api, job, requester, method, action):
    assert ">Run</button>" in requester.get(f"/shared{job}").text
    api(method, job + action, {})
    assert ">Run</button>" not in requester.get(f"/shared{job}").text
    refused = requester.submit(f"/shared{job}", {"parameters.WHO": "Ann"})
    assert text_of(refused).count("has stopped this job") == 1
    assert 'value="Ann"' in refused.text


def test_running_a_job_whose_share_has_ended_leads_to_the_list(api, job, requester):
    form = form_to(requester, f"/shared{job}", "/shared")
    api("DELETE", f"{job}/shares/{api('GET', f'{job}/shares')['items'][0]['id']}")
    page = press(requester, form)
    assert page.request.path == "/shared"
    assert "This job is not shared with you." in text_of(page)


def test_an_edit_of_a_deleted_url_is_kept_for_a_new_one(api, tab, job):
    hook = f"{job}/hooks/{api('POST', f'{job}/hooks', {'kind': 'trigger'})['id']}"
    api("DELETE", hook)
    page = tab.submit(hook, {"label": "Gitea"})
    assert "That URL has been deleted" in text_of(page)
    assert "Make the URL" in page.text
    assert 'value="Gitea"' in page.text
    assert tab.get(hook).status_code == 404


@pytest.mark.parametrize(
    ("method", "body"),
    [("DELETE", None), ("PATCH", {"placeholder": True, "command": None, "parameters": []})],
)
def test_a_url_that_cannot_work_can_only_be_deleted(api, tab, job, method, body):
    hook = f"{job}/hooks/{api('POST', f'{job}/hooks', {'kind': 'trigger'})['id']}"
    assert f"{hook}/rotate" in tab.get(f"{job}/hooks").text
    api(method, job, body)
    assert re.findall(f'"{hook}(.*?)"', tab.get(f"{job}/hooks").text) == ["/delete"]


@pytest.mark.parametrize("path", ["/approvals/{request}/reject", "/applies/{apply}/reject"])
def test_rejecting_what_is_decided_says_so_and_asks_for_no_reason(
    admin, api, api_as, tab, developer, path
):
    require_a_second_person(admin)
    asked = apply(api_as(developer), "team: main\njobs: [{name: a, command: b}]")
    api("POST", f"/approvals/{asked['approval_id']}/approve")
    path = path.format(request=asked["approval_id"], apply=asked["url"].rpartition("/")[2])
    assert "This request is already approved." in text_of(tab.submit(path, {"reason": ""}))


def test_a_version_that_undoes_a_waiting_one_says_that_it_changes_nothing(admin, api, tab, job):
    require_a_second_person(admin)
    api("PATCH", job, {"command": "false"})
    tab.submit(f"{job}/versions/1/revert")
    assert "the same as the version that runs now" in text_of(tab.get("/approvals"))


def test_a_refused_revert_says_which_version_it_was_for(api, tab, job):
    api("PUT", "/globals/MODE", {"value": "a"})
    api("PATCH", job, {"globals": ["MODE"]})
    api("PATCH", job, {"globals": []})
    api("DELETE", "/globals/MODE")
    shown = text_of(tab.submit(f"{job}/versions/2/revert"))
    assert "The team has no global MODE." in shown
    assert "It was not reverted to version 2." in shown


def test_a_refusals_page_offers_no_next_page_at_the_forms_address(api, tab, job):
    for number in range(21):
        api("PATCH", job, {"description": str(number)})
    assert "?cursor=" in tab.get(f"{job}/versions").text
    api("DELETE", job)
    assert "revert?cursor=" not in tab.submit(f"{job}/versions/1/revert").text


def test_a_rejected_import_shows_no_starts(api, api_as, tab, developer):
    path = bring(api_as(developer), "30 2 * * * /opt/backup.sh")
    assert 'class="starts"' in tab.get(path).text
    api("POST", f"{path}/reject", {"reason": "No"})
    page = tab.get(path)
    assert "backup rejected" in text_of(page)
    assert 'class="starts"' not in page.text


def test_a_urls_second_tab_does_not_undo_the_firsts_filter_unasked(api, tab, job):
    hook = f"{job}/hooks/{api('POST', f'{job}/hooks', {'kind': 'trigger'})['id']}"
    form = form_to(tab, hook, hook)
    api("PATCH", hook, {"filter": {"ref": "main"}})
    assert "changed since you opened this page" in text_of(press(tab, form))
    assert api("GET", f"{job}/hooks")["items"][0]["filter"] == {"ref": ["main"]}


def test_the_address_of_a_forms_answer_can_be_opened_again(api, api_as, developer, tab, job):
    api_as(developer)("PATCH", job, {"timeout": None, "confirm": True})
    [request] = api("GET", "/approvals")["items"]
    imported = bring(api, "30 2 * * * /opt/backup.sh")
    url = apply(api, "team: main\njobs: [{name: a, command: b}]")["url"]
    applied = f"/applies/{url.rpartition('/')[2]}"
    for page, form in (
        (f"{job}/versions", "1/revert"),
        (f"{job}/hooks", "1/rotate"),
        ("/approvals", f"{request['id']}/reject"),
        (imported, "resume"),
        (applied, "approve"),
    ):
        assert tab.get(f"{page}/{form}").location == page
