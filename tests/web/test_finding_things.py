"""The menu and the search box."""

import re

import pytest

from portal.clock import utcnow
from portal.db import transaction
from portal.scheduler.actions import editing, lifecycle, manual_runs
from portal.scheduler.jobs import shares
from portal.tasks.models import TaskState, submit
from tests.support import make
from tests.support.client import text_of
from tests.support.forms import form_to, press
from tests.support.output import prints


def menu_of(client):
    menu = client.get("/account").text.partition('<nav id="menu"')[2].partition("</nav>")[0]
    sections = re.findall(r"</span>([\w ]+)</summary>(.*?)</details>", menu, re.DOTALL)
    return {name: re.findall(r">([\w -]+)</a>", links) for name, links in sections}


@pytest.mark.parametrize(
    ("role", "page", "section"),
    [
        ("operator", "Alerts", "Operate"),
        ("developer", "Calendars", "Build"),
        ("manager", "Alerts", "Run the desk"),
        ("manager", "Calendars", "Run the desk"),
        ("manager", "Rotas", "Run the desk"),
        ("advisor", "Rotas", "Answer queries"),
    ],
)
def test_a_page_stands_once_where_its_reader_would_look(admin, browse_as, role, page, section):
    menu = menu_of(browse_as(make.person("someone", role)))
    assert [name for name, pages in menu.items() if page in pages] == [section]


def found(client, text):
    page = client.get("/search", query_string={"q": text}, headers={"HX-Request": "true"})
    groups = re.findall(r"<h2>(.*?)</h2>(.*?)(?=<h2>|\Z)", page.text, re.DOTALL)
    return {name: re.findall(r'<a href="([^"?#]+)', links) for name, links in groups}


@pytest.fixture
def things(admin):
    now = utcnow()
    job = make.job(admin, now, name="Refund-batch")
    run = manual_runs.run_ad_hoc(admin, job, manual_runs.AdHoc(), now)
    [work] = make.claim_ready(now)
    prints(work, "one refund sent\n")
    make.end(work, now)
    return job, run, make.query(now, subject="A refund, please")


def test_one_box_finds_jobs_runs_tickets_and_pages(admin, browse_as, things):
    (job, run, query), client = things, browse_as(admin)
    assert found(client, "REFUND") == {
        "Jobs": [f"/jobs/{job.id}"],
        "Runs": [f"/runs/{run.id}"],
        "Tickets": [f"/desk/queries/{query.number}"],
    }
    assert found(client, "main/ref") == {"Jobs": [f"/jobs/{job.id}"]}
    assert found(client, f"run #{run.id}")["Runs"] == [f"/runs/{run.id}"]
    assert found(client, f"ticket {query.number}")["Tickets"] == [f"/desk/queries/{query.number}"]
    assert found(client, "holi") == {"Pages": ["/calendars"]}
    assert "Nothing matches" in client.get("/search?q=zeppelin").text
    assert "at most 50 words" in text_of(client.get("/search?q=" + "a+" * 60))


@pytest.mark.parametrize(
    ("role", "kinds"),
    [("developer", {"Jobs"}), ("advisor", set()), ("manager", {"Tickets"}), ("requester", set())],
)
def test_each_role_finds_only_what_it_may_see(admin, browse_as, things, role, kinds):
    client = browse_as(make.person("someone", role, teams=["others"]))
    assert found(client, "refund").keys() == kinds
    assert "Runs" not in found(client, str(things[1].id))
    assert "Pages" not in found(client, "machines")


def test_a_requester_finds_the_jobs_that_are_shared_with_them(admin, browse_as, things):
    user = make.person("someone", "requester")
    shares.add(admin, things[0], shares.NewShare(email=user.email), utcnow())
    assert found(browse_as(user), "refund") == {"Shared jobs": [f"/shared/jobs/{things[0].id}"]}


def test_the_exact_name_comes_first_and_follows_a_rename_and_a_delete(admin, browse_as):
    jobs = [make.job(admin, name=name) for name in ("a-load", "b-load", "load")]
    client, paths = browse_as(admin), [f"/jobs/{job.id}" for job in jobs]
    assert found(client, "load")["Jobs"] == [paths[2], paths[0], paths[1]]
    editing.edit(admin, jobs[0], {"name": "other"}, utcnow())
    lifecycle.delete(admin, jobs[1], utcnow())
    assert found(client, "load")["Jobs"] == [paths[2]]


def test_a_tasks_notice_stays_closed(admin, browse_as):
    with transaction():
        task = submit(admin, "report", "A report", {}, utcnow())
        task.state, task.next_try_at = TaskState.FAILED, None
    client = browse_as(admin)
    page = press(client, form_to(client, "/jobs", "/seen"))
    assert (page.request.path, "A report" in page.text) == ("/jobs", False)
