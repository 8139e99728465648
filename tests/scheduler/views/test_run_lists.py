"""The list of runs: its filters, on the page and in the API, and acting on a selection."""

import re
from datetime import timedelta
from random import Random

import pytest

from portal.clock import utcnow
from portal.scheduler.actions import editing, lifecycle, manual_runs
from portal.scheduler.runs import filters, listing
from portal.scheduler.runs.models import RunState
from tests.support import make
from tests.support.client import text_of
from tests.support.forms import form_to, forms_of, press
from tests.support.output import prints
from tests.support.world import World

START = utcnow().replace(microsecond=0) - timedelta(days=3)
PARAMETERS = [
    {"name": "ID", "type": "integer"},
    {"name": "NOTE"},
    {"name": "DRY", "type": "boolean"},
]


def ran(job, minute, state=RunState.SUCCEEDED, worker="host-1-ab", text="", **options):
    now = START + timedelta(minutes=minute)
    run = manual_runs.run_ad_hoc(job.owner, job, manual_runs.AdHoc(**options), now)
    [work] = make.claim_ready(now, worker)
    prints(work, text)
    make.end(work, now, state)
    return run.id


@pytest.fixture
def ids(api):
    def ids(caller=api, **query):
        found, page = [], caller("GET", "/runs", query_string=query)
        while True:
            found += [run["id"] for run in page["items"]]
            if not page["next"]:
                return found
            page = caller("GET", page["next"].partition("/api/v1")[2])

    return ids


def listed(client, query):
    return [
        int(n) for n in re.findall(r'aria-label="Run (\d+)"', client.get(f"/runs?{query}").text)
    ]


def test_each_filter_selects_the_same_on_the_page_and_in_the_api(admin, ids, browse_as):
    other = make.person("other", "developer", teams=["others"])
    load = make.job(admin, START, "main", name="Load", parameters=PARAMETERS)
    load2 = make.job(admin, START, "main", name="load-2")
    theirs = make.job(other, START, name="load", http={"url": "https://example.com"})
    a = ran(load, 1, parameters={"ID": 1, "NOTE": "a = b"}, business_date="2020-03-03")
    b = ran(load, 2, RunState.FAILED, "Web-1-77-ab", parameters={"DRY": True, "NOTE": "é'%"})
    c = ran(load2, 3, RunState.TIMED_OUT, "web-77-ab")
    d = ran(theirs, 4)
    second = (START + timedelta(minutes=2)).strftime("%Y-%m-%dT%H:%M:%SZ")
    client = browse_as(admin)
    for query, expected in [
        ({"state": "any"}, [d, c, b, a]),
        ({"team": "Others"}, [d]),
        ({"job": "LOAD"}, [d, b, a]),
        ({"job": "main/load"}, [b, a]),
        ({"job": "oad-"}, [c]),
        ({"job": str(load2.id)}, [c]),
        ({"job": "load", "team": "main", "state": "failed"}, [b]),
        ({"state": "Failed, timed out"}, [c, b]),
        ({"business_date": "3 March 2020"}, [a]),
        ({"since": second}, [d, c, b]),
        ({"until": second}, [b, a]),
        ({"machine": "web"}, [c]),
        ({"machine": "WEB-1"}, [b]),
        ({"machine": "w%"}, []),
        ({"parameter": "ID=1"}, [a]),
        ({"parameter": "id = 1"}, [a]),
        ({"parameter": "NOTE=a = b"}, [a]),
        ({"parameter": "NOTE=é'%"}, [b]),
        ({"parameter": "DRY=True"}, [b]),
        ({"parameter": "DRY=1"}, []),
    ]:
        assert ids(**query) == expected, query
        page = client.get("/runs", query_string=query).text
        assert list(map(int, re.findall(r'aria-label="Run (\d+)"', page))) == expected, query


@pytest.mark.parametrize("seconds", [60, 0])
@pytest.mark.parametrize("few", [0, 200])
def test_paging_through_stretches_misses_and_repeats_nothing(admin, ids, monkeypatch, seconds, few):
    monkeypatch.setattr(listing, "STRETCHES", (2, 4))
    monkeypatch.setattr(listing, "TIME_LIMIT", seconds)
    monkeypatch.setattr(filters, "FEW_JOBS", few)
    chance, made = Random(1), []
    jobs = [make.job(admin, START, name=f"job{n}") for n in range(3)]
    for minute in sorted(chance.randrange(12) for _ in range(30)):  # so many are due together
        job, state = chance.choice(jobs), chance.choice(["succeeded"] * 3 + ["failed"])
        machine = chance.choice("aaab")
        made.insert(
            0, (ran(job, minute, RunState(state), f"{machine}-1-x"), job.name, state, machine)
        )
    for query in ({"team": "main"}, {"job": "job1"}, {"state": "failed"}, {"machine": "b"}):
        expected = [run[0] for run in made if "team" in query or {*query.values()} <= {*run}]
        assert ids(**query, limit=4) == expected, query


def test_a_list_that_runs_out_of_time_says_so(admin, api, browse_as, monkeypatch):
    monkeypatch.setattr(listing, "STRETCHES", (2,))
    monkeypatch.setattr(listing, "TIME_LIMIT", 0)
    job = make.job(admin, START)
    for minute in range(6):
        ran(job, minute)
    assert api("GET", "/runs?machine=elsewhere")["incomplete"]
    page = text_of(browse_as(admin).get("/runs?machine=elsewhere"))
    assert "This search is not complete" in page
    assert "No run matches" not in page


def test_an_outsider_cannot_probe_values_or_machines(admin, ids, api_as, browse_as):
    job = make.job(admin, START, parameters=PARAMETERS)
    run = ran(job, 1, RunState.FAILED, parameters={"NOTE": "private"}, text="private")
    outsider = make.person("outsider", "developer", teams=["others"])
    theirs, client = api_as(outsider), browse_as(outsider)
    assert ids(theirs, team="main") == [run]
    for probe in ({"parameter": "NOTE=private"}, {"machine": "host"}, {"q": "private"}):
        assert ids(**probe) == [run]
        assert ids(theirs, **probe) == []
    page = client.get("/runs").text
    assert "main/job" in page
    assert not re.search('private|went wrong|name="ids"', page)


def test_history_outlasts_a_rename_and_a_delete(admin, ids, browse_as):
    job = make.job(admin, START, name="old")
    run = ran(job, 1)
    editing.edit(admin, job, {"name": "new"}, utcnow())
    lifecycle.delete(admin, job, utcnow())
    assert ids(job="new") == [run]
    page = browse_as(admin).get(f"/runs?job={job.id}").text
    assert 'value="main/new"' in page
    assert 'name="ids"' not in page


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("team=nobody", "There is no team"),
        ("job=nothing", "No job has this in its name"),
        ("state=broken", "Choose from"),
        ("business_date=3/4/27", "two ways"),
        ("parameter=4711", "Give a name and a value"),
        ("since=2027-01-02T00:00Z&until=2027-01-01T00:00Z", "before the start"),
    ],
)
def test_a_bad_filter_names_its_cause(admin, api, browse_as, query, message):
    assert message in api("GET", f"/runs?{query}", status=422)["message"]
    page = browse_as(admin).get(f"/runs?{query}")
    assert (page.status_code, "Search output" in page.text) == (422, True)
    assert message in text_of(page)


@pytest.mark.parametrize("path", ["/runs", "/jobs", "/desk/queries", "/teams", "/dead-letters"])
def test_the_api_refuses_a_filter_that_it_does_not_know(api, path):
    assert "no filter 'status'" in api("GET", f"{path}?status=failed", status=422)["message"]
    api("GET", f"{path}?limit=500")


def test_the_api_refuses_a_filter_that_is_given_twice(api):
    assert "only once" in api("GET", "/runs?state=failed&state=lost", status=422)["message"]


def test_with_no_filter_the_api_lists_what_is_running(admin, ids):
    ran(job := make.job(admin, START), 1)
    running = manual_runs.run_ad_hoc(admin, job, manual_runs.AdHoc(), utcnow())
    make.claim_ready(utcnow())
    assert ids(limit=5) == [running.id]


def test_a_search_shows_the_matching_lines_and_takes_the_other_filters(admin, browse_as):
    job, text = (
        make.job(admin, START),
        "start\nDisk <b> full\nfine\nretry: disk\nx\ndisk\nerror 7\n",
    )
    failed = ran(job, 1, RunState.FAILED, text=text)
    ran(job, 2, text=text)
    client = browse_as(admin)
    assert listed(client, "q=disk+error&state=failed") == [failed]
    page = client.get("/runs?q=disk+error&state=failed").text
    assert re.findall(r'class="excerpt" href="\S+find=(\w+)#log">(.*?)</a>', page) == [
        ("disk", "<mark>Disk</mark> &lt;b&gt; full"),
        ("disk", "retry: <mark>disk</mark>"),
        ("error", "<mark>error</mark> 7"),
    ]


@pytest.fixture
def world(admin, monkeypatch):
    world = World(admin)
    monkeypatch.setattr("portal.scheduler.views.run_selections.utcnow", lambda: world.now)
    world.add("box", box={})
    for name, condition in (("first", None), ("second", "s(first)"), ("third", "s(second)")):
        world.add(name, condition, in_box="box")
    world.add("alone")
    world.add("after", "s(alone)")
    world.force("box", "alone")
    world.end("first")
    world.fail("second", "alone")
    return world


def test_a_selection_is_previewed_and_a_box_goes_on_from_its_failures(world, browse_as):
    client = browse_as(world.user)
    box, second, alone = (world.last(name).id for name in ("box", "second", "alone"))
    form = form_to(client, "/runs?state=failed", "/runs/rerun")
    preview = press(client, form, ids=[box, second, alone])
    words = text_of(preview)
    assert "It goes on from its failures: second." in words
    assert "A success starts after" in words
    assert f"Run {second} is left out. It is part of run {box}" in words
    assert world.started() == []
    fields = {"ids": [box, alone], "return_to": "/runs?state=failed"}
    done = client.submit("/runs/rerun", fields, follow_redirects=True)
    assert done.request.full_path == "/runs?state=failed"
    assert "Asked for a rerun of 2 runs." in done.text
    assert world.started() == ["alone", "second"]
    again = client.submit("/runs/rerun", fields, follow_redirects=True)
    assert "Nothing was changed. 2 refused" in again.text
    assert world.started() == []


@pytest.mark.parametrize("mend", ["rerun", "mark", "force", "for the date"])
def test_a_failure_that_is_mended_meanwhile_is_not_done_again(world, browse_as, mend):
    client, failed = browse_as(world.user), world.last("alone")
    selection = form_to(client, f"/runs/rerun?ids={failed.id}", "/runs/rerun")
    button = form_to(client, f"/runs/{failed.id}", "/rerun")
    {
        "rerun": lambda: world.rerun(failed),
        "mark": lambda: world.mark("alone"),
        "force": lambda: world.force("alone"),
        "for the date": lambda: world.run("alone", failed.business_date),
    }[mend]()
    world.end(*{"alone"} & world.running.keys())
    for stale in (selection, button):
        assert f"Run {world.last('alone').id} has done its work since." in press(client, stale).text
    assert len(world.runs("alone")) == 2
    page = client.get("/runs?state=failed").text
    assert "Mended by run" in page
    assert f"Choose run {failed.id}" not in page
    press(client, form_to(client, f"/runs/{failed.id}", "/rerun"))
    assert world.started() == ["alone"]


def test_the_rerun_of_a_failed_force_start_mends_the_first_failure_too(world, api):
    failed = world.last("alone")
    world.force("alone")
    world.fail("alone")
    world.rerun(world.last("alone"))
    world.end("alone")
    assert api("POST", "/runs/rerun", {"ids": [failed.id]})["ids"] == []


def test_another_dates_success_mends_nothing(world, api):
    failed = world.last("alone")
    world.ran("alone", day=failed.business_date + timedelta(1))
    assert api("POST", "/runs/rerun", {"ids": [failed.id]})["ids"] == [failed.id]


def test_a_box_that_has_succeeded_since_the_preview_is_not_run_whole(world, browse_as):
    client, box, member = browse_as(world.user), world.last("box"), world.last("second")
    stale = form_to(client, f"/runs/rerun?ids={box.id}", "/runs/rerun")
    world.rerun_failures(box)
    world.end("second")
    world.end("third")
    assert "It has succeeded." in press(client, stale).text
    assert "has done its work since" in client.get(f"/runs/rerun?ids={member.id}").text
    assert world.started() == []
    press(client, form_to(client, f"/runs/rerun?ids={box.id}", "/runs/rerun"))
    assert world.started() == ["first"]


def test_a_failure_and_its_failed_rerun_are_rerun_once(world, api):
    world.rerun(world.last("alone"))
    world.fail("alone")
    first, again = (run.id for run in world.runs("alone"))
    outcome = api("POST", "/runs/rerun", {"ids": [again, first, first, 10**6]})
    assert outcome["ids"] == [first]
    assert [each.partition(": ")[2][:11] for each in outcome["refused"]] == [
        "It is gone.",
        "It did the ",
    ]
    assert world.started() == ["alone"]


def test_cancelling_a_selection_leaves_what_is_over_or_not_yours(world, api, api_as):
    world.mode("after", "hold")
    world.mark("alone")
    held, over = world.last("after").id, world.last("alone").id
    outsider = api_as(make.person("outsider", "developer", teams=["others"]))
    assert outsider("POST", "/runs/cancel", {"ids": [held]})["ids"] == []
    outcome = api("POST", "/runs/cancel", {"ids": [held, over]})
    assert outcome == {
        "ids": [held],
        "refused": [f"Run {over}: This run is already over: succeeded."],
    }
    assert world.last("after").state == "cancelled"


def test_a_selection_of_none_or_too_many_is_refused(world, api, browse_as):
    client = browse_as(world.user)
    form = form_to(client, "/runs", "/runs/rerun")
    assert "Tick the runs to rerun first." in press(client, form, ids=[]).text
    api("POST", "/runs/rerun", {"ids": []}, 422)
    api("POST", "/runs/rerun", {"ids": list(range(1, 52))}, 422)


def test_a_viewer_is_offered_no_selection(world, browse_as):
    client = browse_as(make.person("viewer", "viewer", teams=["main"]))
    assert listed(client, "state=failed")
    assert not any("ids" in form.fields for form in forms_of(client, "/runs"))
