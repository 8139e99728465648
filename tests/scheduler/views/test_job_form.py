import pytest

from portal.clock import utcnow
from portal.scheduler.jobs.spec import JobSpec
from portal.scheduler.views.job_form import to_text
from tests.support import make
from tests.support.client import text_of


def as_sent(spec, **changes):
    fields = to_text(spec, "UTC") | changes
    return {
        name: text.replace("\n", "\r\n") if isinstance(text, str) else text
        for name, text in fields.items()
    }


@pytest.fixture
def client(admin, browse_as):
    return browse_as(admin)


def new(client, **fields):
    return client.submit("/jobs/new", as_sent(JobSpec(name="new", command="true"), **fields))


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
        client.submit(f"/jobs/{job.id}/edit", as_sent(job.current.spec, version=1)).status_code
        == 303
    )
    assert job.version == 1


def test_a_conflict_keeps_both_texts(client, admin, api):
    job = make.job(admin, utcnow())
    mine = as_sent(job.current.spec, version=1, command="echo mine")
    api("PATCH", f"/jobs/{job.id}", {"command": "echo theirs", "retries": 7})
    page = client.submit(f"/jobs/{job.id}/edit", mine)
    assert (page.status_code, job.version) == (409, 2)
    for kept in ("echo mine</textarea>", "+ echo theirs", 'value="7"', 'name="version" value="2"'):
        assert kept in page.text


def test_the_preview_gives_words_cost_and_three_runs(client):
    page = client.submit("/jobs/preview", {"schedule": "cron", "schedule.cron": "* * * * * *"})
    assert "Every second (UTC) · 86,400 runs a day" in text_of(page)
    assert page.text.count("<li>") == 3
