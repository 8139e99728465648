"""A workflow's page, the buttons of a job, and the job list."""

import re
from datetime import timedelta

import pytest
import sqlalchemy as sa

from portal.db import db
from portal.scheduler.actions import lifecycle
from portal.scheduler.diagrams import loading
from tests.support import make
from tests.support.client import text_of
from tests.support.forms import form_to, press
from tests.support.world import TODAY, TUESDAY, World


@pytest.fixture
def world(admin, monkeypatch):
    world = World(admin)
    for view in ("workflows", "operator_actions", "run_forms", "job_pages", "job_list"):
        monkeypatch.setattr(f"portal.scheduler.views.{view}.utcnow", lambda: world.now)
    monkeypatch.setattr("portal.alerts.views.deadlines.utcnow", lambda: world.now)
    world.add("feed")
    world.add("box", "s(feed)", box={})
    world.add("quick", in_box="box")
    world.add("inner", box={}, in_box="box")
    world.add("slow", in_box="inner")
    world.add("last", "s(quick) & s(inner)", in_box="box")
    world.add("unrelated")
    return world


@pytest.fixture
def client(admin, browse_as):
    return browse_as(admin)


def address(world, name, query=""):
    return f"/jobs/{world.jobs[name].id}/dependencies?{query}"


def nodes(client, path):
    labels = re.findall(r'data-name="[^"]+" aria-label="([^"]+)"', client.get(path).text)
    return dict(label.split(": ") for label in labels)


def night(world, day=None):
    world.force("feed", day=day)
    world.end("feed")
    world.force("box", day=day) if "quick" not in world.running else None
    world.end("quick")
    world.second += 60


def test_each_job_of_a_workflow_shows_all_of_it(world, client):
    for name in ("feed", "box", "slow"):
        assert nodes(client, address(world, name)).keys() == world.jobs.keys() - {"unrelated"}
    assert client.get(address(world, "slow")).text.count('class="frame"') == 2
    assert "It stands alone" in client.get(address(world, "unrelated")).text


def test_the_chain_that_took_longest_is_the_critical_path(world, client):
    night(world)
    world.end("slow")
    world.end("last")
    found = nodes(client, address(world, "box"))
    assert {name for name in found if "critical path" in found[name]} == {"feed", "slow", "last"}
    assert client.get(address(world, "box")).text.count('class="edge critical"') == 2


def test_with_a_deadline_the_critical_path_is_what_is_in_its_way(world, client):
    world.edit("box", deadline={"at": make.T0 + timedelta(hours=6)})
    night(world)
    world.fail("slow")
    found = nodes(client, address(world, "box"))
    assert found["slow"] == "failed, on the critical path"
    assert found["quick"] == "succeeded"
    assert "for the next deadline of box" in client.get(address(world, "slow")).text


def test_the_grid_and_the_graph_show_each_date(world, client):
    night(world, TUESDAY)
    world.fail("slow")
    night(world, TODAY)
    page = client.get(address(world, "box")).text
    assert re.findall(r'id="day-(\S+)"', page) == [str(TUESDAY), str(TODAY)]
    rows = re.findall(r'<th scope="row">.*?>(\w+)</a>(.*?)</tr>', page, re.DOTALL)
    grid = {name: re.findall(r"cell state-(\w+)", cells) for name, cells in rows}
    assert list(grid) == ["feed", "box", "inner", "slow", "quick", "last"]
    assert grid["slow"] == ["failed", "running"]
    assert nodes(client, address(world, "box", f"date={TUESDAY}"))["slow"] == "failed"
    earlier = client.get(address(world, "box", f"until={TUESDAY}")).text
    assert re.findall(r'id="day-(\S+)"', earlier) == [str(TUESDAY)]


def test_a_node_offers_its_actions_and_stays_chosen(world, client):
    night(world)
    world.fail("slow")
    page = address(world, "box", f"chosen={world.jobs['slow'].id}")
    after = press(client, form_to(client, page, f"/runs/{world.last('slow').id}/rerun"))
    assert after.request.full_path == page
    assert world.started() == ["slow"]
    held = press(client, form_to(client, page, f"{world.jobs['slow'].id}/mode"))
    assert "slow is on hold." in held.text
    [link] = re.findall(rf'href="(\S+{world.jobs["slow"].id}/pause\S*)"', client.get(page).text)
    assert client.submit(link.replace("&amp;", "&")).location == page


def test_a_skipped_slot_does_not_hide_the_run_that_caused_it(world, client):
    world.add("often", schedule={"every": 100})
    world.add("next", "s(often)")
    world.at(120)
    world.at(220)
    assert world.states("often") == ["running", "skipped"]
    assert nodes(client, address(world, "often"))["often"] == "running"
    world.fail("often")
    assert nodes(client, address(world, "often", f"date={TODAY}"))["often"] == "failed"


def test_an_outsider_sees_only_names_and_states(world, browse_as):
    night(world)
    world.fail("slow")
    outsider = browse_as(make.person("outsider", "developer", teams=["others"]))
    for name in ("slow", "last"):
        page = outsider.get(address(world, "box", f"chosen={world.jobs[name].id}")).text
        assert "slow: failed" in page
        assert not re.search(r'went wrong|s\(quick\)|href="/runs/\d|/mode|/rerun', page)


def test_a_workflow_that_is_too_large_keeps_the_job_and_the_failures(
    world, client, monkeypatch, api
):
    for n in range(6):
        world.add(f"member{n}", in_box="box")
    night(world)
    world.fail("member5")
    monkeypatch.setattr(loading, "MAX_JOBS", 5)
    assert {"member5", "slow", "inner", "box"} <= nodes(client, address(world, "slow")).keys()
    assert "too large to draw whole" in client.get(address(world, "slow")).text
    assert not api("GET", address(world, "box"))["complete"]


def test_a_larger_workflow_takes_no_more_statements(world, client):
    said = []

    def count():
        said.clear()
        client.get(address(world, "box"))
        return len(said)

    def note(*arguments):
        said.append(arguments[2])

    night(world)
    sa.event.listen(db.engine, "before_cursor_execute", note)
    try:
        few = [count(), count()][1]
        for n in range(8):
            world.add(f"member{n}", "s(quick)", in_box="box")
        assert count() <= few
    finally:
        sa.event.remove(db.engine, "before_cursor_execute", note)


def test_the_api_gives_the_graph_with_edges_into_boxes(world, api):
    graph = api("GET", address(world, "box"))
    names = {node["id"]: node["name"] for node in graph["nodes"]}
    assert sorted(f"{names[a]}>{names[b]}" for a, b in graph["edges"]) == [
        *("box>inner", "box>quick", "feed>box", "inner>last", "inner>slow", "quick>last")
    ]
    assert [node["name"] for node in graph["nodes"] if node["outside"]] == ["feed"]


def buttons(client, job):
    heading = (
        client.get(f"/jobs/{job.id}").text.partition('id="live_buttons"')[2].partition("<nav")[0]
    )
    return set(re.findall(r'<(?:a|button) class="(?:btn|option)[^>]*>([^<…]+)', heading))


def test_only_the_buttons_that_apply_are_offered(world, client, browse_as):
    job = world.jobs["unrelated"]
    always = {"Edit", "Mark", "Silence", "Copy", "Delete", "Ice", "No-exec"}
    running = {"Run now", "Run with options", "Force start"}
    assert buttons(client, job) == {*always, *running, "Pause", "Hold"}
    world.mode("unrelated", "hold")
    lifecycle.pause(world.user, job, lifecycle.Pause(), world.now)
    assert buttons(client, job) == {*always, *running, "Resume", "Release"}
    assert buttons(client, world.add("outside", placeholder=True)) == {*always, "Pause", "Hold"}
    assert "Backfill" in buttons(client, world.add("timed", schedule={"cron": "0 3 * * *"}))
    assert "Backfill" not in buttons(client, world.add("delayed", schedule={"delay": 3600}))
    assert "Edit" not in buttons(browse_as(make.person("op", "operator", teams=["main"])), job)
    assert buttons(browse_as(make.person("viewer", "viewer", teams=["main"])), job) == set()
    lifecycle.delete(world.user, job, world.now)
    assert buttons(client, job) == {"Undelete"}


def test_a_second_hold_says_that_nothing_was_changed(world, client):
    form = form_to(client, f"/jobs/{world.jobs['feed'].id}", "/mode")
    assert "feed is on hold." in press(client, form).text
    assert (
        "Nothing was changed: feed is on hold already." in press(client, form, submission="2").text
    )


def rows(client, query=""):
    return re.findall(r'class="fw-medium">([\w-]+)</a>', client.get(f"/jobs?{query}").text)


def test_the_list_folds_members_under_their_box(world, client):
    box, inner = world.jobs["box"].id, world.jobs["inner"].id
    assert rows(client) == rows(client, f"open={inner}") == ["box", "feed", "unrelated"]
    assert rows(client, f"open={box}&team=main")[:5] == ["box", "inner", "last", "quick", "feed"]
    assert rows(client, f"open={box},{inner}")[:4] == ["box", "inner", "slow", "last"]
    assert rows(client, "q=slow") == ["slow"]
    assert rows(client, f"box={box}") == ["inner", "last", "quick"]


def test_a_folded_box_does_not_hide_trouble_inside_it(world, client):
    world.mode("last", "hold")
    world.mark("slow", "failed")
    assert "box 3 members main active 1 failing 1 stopped" in text_of(client.get("/jobs"))
    assert rows(client, "failing=on") == ["slow"]


def test_a_member_whose_box_is_deleted_is_still_listed(world, client):
    world.add("spare", box={})
    member = world.add("member", in_box="spare")
    lifecycle.delete(world.user, member, world.now)
    lifecycle.delete(world.user, world.jobs["spare"], world.now)
    client.submit(f"/jobs/{member.id}/undelete")
    assert ("member" in rows(client)) == (member.state == "active")


def test_a_refused_pause_keeps_the_list_the_ticks_and_the_reason(world, client):
    form = form_to(client, "/jobs?team=main", "/jobs/pause")
    page = press(client, form, ids=[], reason="Disks")
    assert "Tick the jobs first." in page.text
    assert 'value="Disks"' in page.text
    page = press(client, form, ids=[world.jobs["feed"].id], reason="x" * 5000)
    assert 'aria-label="Choose feed" checked' in page.text
    page = press(client, form, ids=[world.jobs["feed"].id])
    assert (page.request.full_path, "Paused 1 job." in page.text) == ("/jobs?team=main", True)
