import pytest

from portal.clock import utcnow
from portal.executor.attempt import AttemptResult, AttemptState
from portal.scheduler.runs.attempts import attempt_results
from tests.support import make

JOB = {"name": "job", "command": "true"}


def test_a_size_is_stored_in_bytes_and_shown_in_words(api, admin, browse_as):
    job = api("POST", "/jobs", JOB | {"memory_limit": "512 MB"})
    assert job["memory_limit"] == 512_000_000
    client = browse_as(admin)
    assert 'value="512 MB"' in client.get(f"/jobs/{job['id']}/edit").text
    assert api("PATCH", f"/jobs/{job['id']}", {"memory_limit": 2**31})["memory_limit"] == 2**31
    assert "2 GiB" in client.get(f"/jobs/{job['id']}/versions").text
    assert api("PATCH", f"/jobs/{job['id']}", {"memory_limit": None})["memory_limit"] is None


@pytest.mark.parametrize(
    ("typed", "message"), [("lots", "such as 512 MB"), ("512", "A number with no unit is bytes")]
)
def test_a_bad_size_is_explained_and_kept(admin, browse_as, typed, message):
    page = browse_as(admin).submit("/jobs/new", JOB | {"team": "main", "memory_limit": typed})
    assert page.status_code == 422
    assert message in page.text and f'value="{typed}"' in page.text


@pytest.mark.parametrize(
    ("reason", "is_shown"), [("Stopped at its memory limit.", True), ("Exit code 137.", False)]
)
def test_the_history_says_why_unless_the_exit_code_does(api, admin, browse_as, reason, is_shown):
    job = api("POST", "/jobs", JOB)
    api("POST", f"/jobs/{job['id']}/run")
    [work] = make.tick(now := utcnow())
    result = AttemptResult(work.attempt_id, AttemptState.FAILED, now, reason, 137)
    attempt_results.record([result], now)
    assert (reason in browse_as(admin).get(f"/jobs/{job['id']}").text) == is_shown
