"""Before an action that starts other jobs, the page lists them."""

import pytest

from tests.support import make
from tests.support.client import text_of
from tests.support.make import at
from tests.support.world import TODAY, TUESDAY, World


@pytest.fixture
def world(admin):
    world = World(admin)
    world.add("feed")
    world.add("other")
    world.add("load", "s(feed)", inputs={"PATH_IN": "feed.path"})
    world.add("report", "s(load)")
    world.add("both", "s(feed) & s(other)")
    world.add("handler", "f(feed)")
    return world


@pytest.fixture
def pages(world, browse_as, monkeypatch):
    for view in ("operator_actions", "run_forms", "run_pages", "job_pages", "workflows"):
        monkeypatch.setattr(f"portal.scheduler.views.{view}.utcnow", lambda: world.now)
    return browse_as(world.user)


def words(pages, path):
    return text_of(pages.get(path)).replace(" ,", ",").replace(" .", ".").replace(" :", ":")


def test_the_operators_page_lists_exactly_what_a_mark_then_starts(world, pages):
    world.edit("load", inputs={})
    page = words(pages, f"/jobs/{world.jobs['feed'].id}/mark")
    assert f"A success for {TODAY} starts load. Then these may follow: report." in page
    assert "Not both: it needs s(other)." in page
    assert "A failure starts handler." in page
    pages.submit(f"/jobs/{world.jobs['feed'].id}/mark", {"state": "succeeded"})
    assert world.started() == ["load"]


def test_the_operators_page_shows_the_unmended_date_and_previews_another(world, pages):
    world.ran("feed", day=TODAY, state=make.RunState.FAILED)
    world.second += 2 * 86400
    path = f"/jobs/{world.jobs['feed'].id}/force"
    assert f'value="{TODAY}"' in pages.get(path).text
    page = words(pages, f"{path}?business_date={TUESDAY}")
    assert f"Not load: {TUESDAY} is not the newest date" in page


def test_a_date_that_cannot_be_read_stays_in_the_form(world, pages):
    answer = pages.submit(f"/jobs/{world.jobs['feed'].id}/force", {"business_date": "3/4/35"})
    assert answer.status_code == 422
    assert "two ways" in answer.text
    assert 'value="3/4/35"' in answer.text


@pytest.mark.parametrize(
    ("choice", "starts"), [("none", []), ("release", ["load"]), ("along", ["load"])]
)
def test_run_now_offers_the_choice_where_there_are_dependants(world, pages, choice, starts):
    path = f"/jobs/{world.jobs['feed'].id}"
    assert "Run now…" in words(pages, path)
    assert "Run now…" not in words(pages, f"/jobs/{world.jobs['report'].id}")
    assert "whatever its own schedule: both, handler, load, report." in words(pages, f"{path}/run")
    pages.submit(f"{path}/run", {"dependants": choice})
    world.started()
    assert world.end("feed", path="/in/a") == starts


def test_an_extra_run_says_why_nothing_follows_and_can_release_its_dependants(world, pages, api):
    world.run("feed")
    assert world.end("feed", path="/in/a") == []
    run = world.last("feed")
    page = words(pages, f"/jobs/{world.jobs['load'].id}/dependencies")
    assert "s(feed) Its last run succeeded, but was an extra run" in page
    assert "Letting it count starts load." in words(pages, f"/runs/{run.id}")
    pages.submit(f"/runs/{run.id}/release-dependants")
    assert world.started() == ["load"]
    assert world.running["load"].inputs == {"PATH_IN": "/in/a"}
    api("POST", f"/runs/{run.id}/release-dependants", status=409)


def test_an_extra_run_cannot_undo_a_newer_result(world, api):
    world.run("feed")
    world.end("feed")
    extra = world.last("feed")
    world.mark("feed", "failed")
    refusal = api("POST", f"/runs/{extra.id}/release-dependants", status=409)
    assert "newer result" in refusal["message"]


def test_an_older_dates_run_offers_to_take_its_dependants_along(world, pages, api):
    world.ran("feed", day=TUESDAY, state=make.RunState.FAILED)
    older = world.last("feed")
    assert "A rerun that succeeds starts load." in words(pages, f"/runs/{older.id}")
    world.mark("feed", "failed", TODAY)
    assert f"these run for {TUESDAY} too" in words(pages, f"/runs/{older.id}")
    listed = api("GET", f"/jobs/{older.job_id}/dependants")["items"]
    assert [each["name"] for each in listed] == ["both", "handler", "load", "report"]
    pages.submit(f"/runs/{older.id}/rerun", {"with_dependants": "on"})
    world.started()
    assert world.end("feed", path="/in/tuesday") == ["load"]


def test_a_held_job_says_what_its_release_leads_to(world, pages):
    world.edit("feed", schedule={"at": at(100)})
    world.mode("feed", "hold")
    world.at(100)
    assert "Its success starts load." in words(pages, f"/jobs/{world.jobs['feed'].id}")


def test_another_teams_condition_is_not_shown(world, pages):
    guest = make.person("guest", "developer", teams=["guests"])
    call = {"url": "https://example.com"}
    make.job(guest, name="theirs", http=call, condition='s(main/feed) & v(PRIVATE) = "x"')
    page = words(pages, f"/jobs/{world.jobs['feed'].id}/dependencies")
    page += words(pages, f"/jobs/{world.jobs['feed'].id}/force")
    assert page.count("guests/theirs") > 1
    assert "PRIVATE" not in page


def test_a_mended_boxs_timeline_has_one_row_for_each_member(world, pages):
    world.add("box", box={})
    world.add("a", in_box="box")
    world.add("b", "s(a)", in_box="box")
    world.force("box")
    world.fail("a")
    path = f"/runs/{world.last('box').id}"
    assert f"That repeats, for {TODAY}: a." in words(pages, path)
    pages.submit(f"{path}/rerun-failures")
    world.started()
    world.end("a")
    world.end("b")
    timeline = words(pages, path).partition("Timeline")[2].partition("What happened")[0]
    assert (timeline.count("succeeded"), timeline.count("skipped")) == (2, 0)


def test_the_globals_page_lists_what_a_value_can_start(world, pages):
    world.add("gated", 'v(GO) = "yes"')
    assert "GO: gated" in words(pages, "/globals")
    for _ in range(2):
        answer = pages.submit("/globals", {"name": "GO", "value": "yes"}, follow_redirects=True)
    assert "had that value already" in answer.text


def test_a_rerun_is_not_said_to_start_anything_while_a_newer_date_runs(world, pages):
    world.ran("feed", day=TUESDAY, state=make.RunState.FAILED)
    older = world.last("feed")
    world.force("feed", day=TODAY)
    assert "A rerun that succeeds starts no other job." in words(pages, f"/runs/{older.id}")


def test_a_false_term_is_not_blamed_on_a_run_for_another_day(world, pages):
    world.mark("feed", "failed")
    world.force("feed", day=TUESDAY)
    page = words(pages, f"/jobs/{world.jobs['load'].id}/dependencies")
    assert "s(feed) Its result is failed." in page
