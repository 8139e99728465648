"""Globals, secrets and resources share one rule: each can be deleted once no job uses it."""

from typing import NamedTuple

import pytest
import sqlalchemy as sa

from portal.accounts.audit import Entry
from portal.db import db
from portal.scheduler.actions import lifecycle, set_values
from portal.scheduler.jobs.team_values import Global
from tests.support import make
from tests.support.imports import apply, lists
from tests.support.make import at


class Thing(NamedTuple):
    page: str
    name: str
    body: dict
    use: dict  # the fields of a job that uses it

    @property
    def path(self):
        return f"{self.page}/{self.name}"

    @property
    def button(self):
        return f"{self.page}/main/{self.name}/delete"


THINGS = {
    "global": Thing("/globals", "MODE", {"value": "final"}, {"globals": ["MODE"]}),
    "tested": Thing("/globals", "MODE", {"value": "final"}, {"condition": 'v(MODE) = "x"'}),
    "secret": Thing("/secrets", "KEY", {"value": "hunter2"}, {"secrets": ["KEY"]}),
    "resource": Thing("/resources", "tape", {"units": 1}, {"resources": {"tape": 1}}),
}


@pytest.fixture(params=THINGS)
def thing(request, api):
    thing = THINGS[request.param]
    api("PUT", thing.path, thing.body)
    return thing


def test_an_unused_one_is_deleted_once_and_can_be_made_again(api, developer, browse_as, thing):
    client = browse_as(developer)
    assert thing.button in client.get(thing.page).text
    assert f"{thing.name} is deleted." in client.submit(thing.button, follow_redirects=True).text
    assert client.submit(thing.button).status_code == 404
    api("DELETE", thing.path, status=404)
    api("PUT", thing.path, thing.body)
    api("DELETE", thing.path)
    details = db.session.scalars(sa.select(Entry.detail).where(Entry.action.like("%.deleted")))
    assert details.all() == ["final" if thing.name == "MODE" else ""] * 2


@pytest.mark.parametrize(("count", "named"), [(2, "by j00 and j01."), (12, "j09 and 2 more.")])
def test_its_users_are_named_and_it_is_not_offered(api, admin, browse_as, thing, count, named):
    for number in range(count):
        make.job(admin, name=f"j{number:02}", **thing.use)
    assert named in api("DELETE", thing.path, status=409)["message"]
    page = browse_as(admin).get(thing.page).text
    assert "j01" in page
    assert thing.button not in page


def test_a_waiting_version_keeps_it_until_it_is_rejected(api, developer, browse_as, thing):
    job = make.job(developer, timeout=None, **thing.use)
    api("DELETE", thing.path, status=409)
    assert thing.button not in browse_as(developer).get(thing.page).text
    api("POST", f"/jobs/{job.id}/reject", {"reason": "No"})
    api("DELETE", thing.path)


def test_only_the_teams_developers_delete_it(api_as, browse_as, thing):
    for user in (
        make.person("outsider", "developer", teams=["others"]),
        make.person("operator", "operator", teams=["main"]),
    ):
        assert thing.button not in browse_as(user).get(thing.page).text
        assert browse_as(user).submit(thing.button).status_code == 403
        api_as(user)("DELETE", f"{thing.path}?team=main", status=403)


def test_a_page_from_before_it_came_into_use_deletes_nothing(api, admin, browse_as, thing):
    make.job(admin, **thing.use)
    assert "in use by job" in browse_as(admin).submit(thing.button, follow_redirects=True).text
    assert len(api("GET", thing.page)["items"]) == 1


def test_another_teams_global_of_the_same_name_is_apart(api, api_as):
    outsider = make.person("outsider", "developer", teams=["others"])
    for team in ("main", "others"):
        api("PUT", f"/globals/MODE?team={team}", {"value": "final"})
    make.job(outsider, http={"url": "http://a.test/"}, condition='v(MODE) = "x"')
    api("DELETE", "/globals/MODE?team=main")
    api_as(outsider)("DELETE", "/globals/MODE", status=409)


def test_a_version_that_was_given_a_deleted_global_is_not_reverted_to(api, admin):
    api("PUT", "/globals/MODE", {"value": "final"})
    job = f"/jobs/{make.job(admin, globals=['MODE']).id}"
    api("PATCH", job, {"globals": []})
    api("DELETE", "/globals/MODE")
    assert "no global MODE" in api("POST", f"{job}/revert", {"version": 1}, 422)["message"]


def test_a_global_that_is_made_again_starts_an_undeleted_job(admin):
    def set_mode(value, second):
        new = set_values.NewGlobal(name="MODE", value=value)
        set_values.put(admin, admin.teams[0], new, at(second))
        return make.tick(at(second))

    job = make.job(admin, condition='v(MODE) = "final"')
    set_mode("draft", 1)
    make.end(*set_mode("final", 2), at(3))
    lifecycle.delete(admin, job, at(4))
    set_values.delete(admin, admin.teams[0], Global, "MODE", at(5))
    lifecycle.undelete(admin, job, lifecycle.Undelete(), at(6))
    assert len(set_mode("final", 7)) == 1


def test_an_undeleted_job_is_warned_of_a_global_that_has_gone(api, admin):
    api("PUT", "/globals/MODE", {"value": "final"})
    job = f"/jobs/{make.job(admin, globals=['MODE']).id}"
    api("DELETE", job)
    api("DELETE", "/globals/MODE")
    [warning] = api("POST", f"{job}/restore")["warnings"]
    assert warning.startswith("Its global MODE has been deleted")


def test_what_is_made_again_by_hand_is_not_pruned_with_its_old_source(api):
    apply(api, "globals: {MODE: a}\nresources: {tape: 1}\ncalendars: {closed: }")
    for path in ("/globals/MODE", "/resources/tape", "/calendars/closed"):
        api("DELETE", path)
    api("PUT", "/globals/MODE", {"value": "b"})
    api("PUT", "/resources/tape", {"units": 1})
    api("POST", "/calendars", {"name": "closed", "team": "main"})
    assert lists(apply(api, "globals: {OTHER: a}", prune=True)) == {"create": ["global/OTHER"]}


@pytest.mark.parametrize("page", ["/globals", "/secrets", "/resources"])
def test_the_form_stays_on_the_team_that_was_chosen(admin, browse_as, page):
    browser = browse_as(make.person("dev", "developer", teams=["main", "web"]))
    form = {"name": "thing", "value": "hunter2", "units": "1", "team": "web"}
    assert 'value="web" selected' in browser.submit(page, form, follow_redirects=True).text
