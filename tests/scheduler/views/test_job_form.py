import pytest

from portal.clock import utcnow
from portal.scheduler.jobs.body import KINDS, JobBody, fields_of
from portal.scheduler.jobs.versions import readable
from tests.support import make
from tests.support.client import text_of
from tests.support.job_form import as_sent


@pytest.fixture
def client(admin, browse_as):
    return browse_as(admin)


def new(client, **fields):
    return client.submit("/jobs/new", as_sent(JobBody(name="new", command="true"), **fields))


@pytest.mark.parametrize(
    ("typed", "saved"),
    [
        ({"command": "a\nb"}, {"command": "a\nb"}),
        ({"env": 'export A="x y"\n\n# note\nB = 2'}, {"env": {"A": "x y", "B": "2"}}),
        (
            {"tags": "EU; nightly", "success_codes": "0, 2 - 3"},
            {"tags": ["eu", "nightly"], "success_codes": [0, 2, 3]},
        ),
        ({"schedule": "every", "schedule.every": "1h 30m"}, {"schedule": {"every": 5400}}),
        (
            {
                "schedule": "common",
                "repeat": "week",
                "repeat_time": "7:05",
                "repeat_weekdays": ["Mon", "Fri"],
            },
            {"schedule": {"cron": "5 7 * * Mon,Fri", "timezone": "UTC"}},
        ),
        (
            {
                "schedule": "at",
                "schedule.at": "2040-07-01T09:00",
                "schedule.timezone": "Europe/Paris",
            },
            {"schedule": {"at": "2040-07-01T07:00:00.000Z", "timezone": "Europe/Paris"}},
        ),
    ],
)
def test_what_is_typed_is_what_is_saved(client, api, typed, saved):
    assert api("GET", new(client, **typed).location).items() >= saved.items()


@pytest.mark.parametrize(
    ("typed", "field"),
    [
        ({"schedule": "cron", "schedule.cron": "61 * * * *"}, "schedule-cron"),
        ({"timeout": "90"}, "timeout"),
        ({"env": "no equals"}, "env"),
        ({"kind": "file", "file.path": "x", "file.steady_for": "soon"}, "file-steady_for"),
        ({"kind": "http", "http.url": "example.com"}, "http-url"),
        ({"name": " "}, "name"),
    ],
)
def test_a_mistake_is_marked_and_the_rest_is_kept(client, typed, field):
    page = new(client, command="echo </textarea> {{ 7*7 }}", **typed)
    assert page.status_code == 422
    assert f'aria-describedby="{field}-notes" aria-invalid="true"' in page.text
    assert "echo &lt;/textarea&gt; {{ 7*7 }}" in page.text


def test_saving_the_form_untouched_changes_nothing(client, admin):
    awkward = {
        "env": {"A": ' "x"\ny '},
        "stdin": "a\r\nb",
        "schedule": {"at": "2040-01-01T00:00:01.5Z"},
    }
    job = make.job(admin, utcnow(), **awkward)
    assert (
        client.submit(
            f"/jobs/{job.id}/edit", as_sent(job.current.parsed_body, version=1)
        ).status_code
        == 303
    )
    assert job.version == 1


def test_a_conflict_keeps_both_texts(client, admin, api):
    job = make.job(admin, utcnow())
    mine = as_sent(job.current.parsed_body, version=1, command="echo mine")
    api("PATCH", f"/jobs/{job.id}", {"command": "echo theirs", "retries": 7})
    page = client.submit(f"/jobs/{job.id}/edit", mine)
    assert (page.status_code, job.version) == (409, 2)
    for kept in ("echo mine</textarea>", "+ echo theirs", 'value="7"', 'name="version" value="2"'):
        assert kept in page.text


def test_the_preview_gives_words_cost_and_three_runs(client):
    page = client.submit("/jobs/preview", {"schedule": "cron", "schedule.cron": "* * * * * *"})
    assert "Every second (UTC) · 86,400 runs a day" in text_of(page)
    assert page.text.count("<li>") == 3


EACH_KIND = {
    "command": {"command": "a\nb", "shell": "sh -e", "stop_on_error": False, "stdin": "\n"},
    "http": {"http": {"url": "http://a.test/", "headers": {"A": "b: c"}, "asynchronous": True}},
    "file": {
        "file": {"path": "{{env.A}}", "setup": "a\nb", "min_size": 9, "steady_for": 90},
        "cwd": "/srv/in",
    },
    "box": {"box": {"success": 'v(DONE) = "yes"'}},
    "placeholder": {"placeholder": True},
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_form_offers_each_kind_and_all_of_its_fields(client, kind):
    page = client.get("/jobs/new").text
    own = fields_of(KINDS[kind])
    names = [name for name in as_sent(JobBody.model_construct()) if name.split(".")[0] in own]
    assert f'name="kind" value="{kind}"' in page
    assert [name for name in names if f'name="{name}"' not in page] in ([], ["placeholder"])


@pytest.mark.parametrize("kind", KINDS)
def test_a_copy_of_each_kind_is_the_same_job(client, admin, api, kind):
    job = make.job(admin, utcnow(), retries=2, retry_delay=0, max_late=None, **EACH_KIND[kind])
    page = client.submit("/jobs/new", as_sent(readable(job), name="copy"))
    original, copy = api("GET", f"/jobs/{job.id}"), api("GET", page.location)
    assert copy | {"id": "", "name": ""} == original | {"id": "", "name": ""}


def test_an_empty_field_takes_the_models_default(client, api):
    empty = dict.fromkeys(("success_codes", "pool", "retries", "timeout", "retry_delay"), "")
    saved = api("GET", new(client, confirm="on", **empty).location)
    assert [saved[name] for name in empty] == [[0], "default", 0, None, 0]


def test_an_emptied_pool_does_not_move_a_job(client, admin):
    job = make.job(admin, utcnow(), http={"url": "http://a.test/"}, pool="dmz")
    client.submit(f"/jobs/{job.id}/edit", as_sent(readable(job), version=1, pool="", retries="1"))
    assert (job.current.spec.pool, job.current.spec.retries) == ("dmz", 1)


@pytest.mark.parametrize(
    "picked",
    [
        {"repeat": "15"},
        {"repeat": "hour"},
        {"repeat": "day", "repeat_time": "00:05"},
        {"repeat": "weekday", "repeat_time": "23:59"},
        {"repeat": "week", "repeat_time": "07:00", "repeat_weekdays": ["Mon", "Sun"]},
        {"repeat": "month", "repeat_time": "10:30", "repeat_day": "28"},
        {"repeat": "month", "repeat_time": "10:30", "repeat_day": "LW"},
    ],
)
def test_a_picked_schedule_reopens_as_it_was_picked(client, api, picked):
    path = new(client, schedule="common", **picked).location
    body = JobBody(name="new", command="true", schedule=api("GET", path)["schedule"])
    reopened = as_sent(body, version=1)
    assert reopened.items() >= {"schedule": "common", **picked}.items()
    assert 'name="schedule" value="common" checked' in client.get(f"{path}/edit").text
    saved = client.submit(f"{path}/edit", reopened, follow_redirects=True)
    assert "Nothing was changed" in saved.text


@pytest.mark.parametrize(
    "cron", ["*/10 * * * *", "0 3 31 * *", "0 3 * * 1-5", "00 3 * * *", "5 2 * * Tue,Mon"]
)
def test_an_expression_that_the_picker_cannot_write_reopens_as_cron(cron):
    assert as_sent(JobBody(name="a", command="true", schedule={"cron": cron}))["schedule"] == "cron"


def test_a_picked_time_is_not_lost_to_someone_elses_expression(client, api):
    body = JobBody(name="new", command="true", schedule={"cron": "0 3 * * *"})
    path = client.submit("/jobs/new", as_sent(body)).location
    api("PATCH", path, {"schedule": {"cron": "0 3 * * 1-5"}})
    conflict = client.submit(f"{path}/edit", as_sent(body, version=1, repeat_time="04:00")).text
    assert 'name="schedule" value="common" checked' in conflict
    assert 'value="04:00"' in conflict


def test_a_new_job_has_its_other_settings_folded_until_one_is_wrong(client):
    is_open = 'id="more-settings" open'
    assert is_open not in client.get("/jobs/new").text
    assert is_open in new(client, retries="many").text
