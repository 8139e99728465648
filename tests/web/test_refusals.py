"""A refusal is shown on the page that it was asked from, and never as an error page."""

import re
from datetime import timedelta

import pytest

from portal.clock import utcnow
from portal.scheduler.actions import maintenance, manual_runs
from tests.support import make, sample
from tests.support.client import text_of
from tests.support.forms import MARKUP, all_forms, form_to, press

pytestmark = pytest.mark.parametrize("backend", ["sqlite"])


def is_an_error_page(response):
    return response.mimetype == "text/html" and 'id="error-page"' in response.text


def test_no_form_leads_to_an_error_page(app, admin, browse_as):
    """Each form gets bad text in each field, and is then sent twice, as from two tabs."""
    things, client = sample.everything(admin), browse_as(admin)
    sample.resource_in_use(admin)
    routes = sample.routes(app, things, user_id=things["advisor_id"])
    pages = [path for method, rule, path in routes if method == "GET" and "/api/" not in rule]
    forms = [form for form in all_forms(client, pages) if "sign-out" not in form.path]
    forms.sort(key=lambda form: bool(re.search("merge|delete|erase|deactivate", form.path)))
    led_away = {}
    for form in forms:
        tries = [form.fields | {name: text} for name in form.typed for text in (MARKUP * 20, "")]
        for number, data in enumerate([*tries, form.fields, form.fields]):
            data = data | ({"submission": f"tab {number}"} if form.posts else {})
            response = form.send(client, data, follow_redirects=True)
            if is_an_error_page(response):
                message = re.search(r'id="error-page".*?<p>(.*?)</p>', response.text, re.DOTALL)[1]
                led_away.setdefault(f"{form.posts} {form.path} {form.typed}", set()).add(
                    message[:70]
                )
    assert len(forms) > 40
    assert not led_away, "\n".join(f"{k} {v}" for k, v in led_away.items())


def test_a_button_from_a_stale_page_leads_back_to_that_page(admin, browse_as):
    client, now = browse_as(admin), utcnow()
    run = manual_runs.run_ad_hoc(admin, make.job(admin, now), manual_runs.AdHoc(), now)
    stale = form_to(client, f"/runs/{run.id}?find=x", "cancel")
    manual_runs.cancel(admin, run, now)
    page = press(client, stale)
    assert page.request.full_path == f"/runs/{run.id}?find=x"
    assert "This run is already over: cancelled." in page.text
    assert 'aria-label="Close this notice"' in page.text


@pytest.mark.parametrize("back", ["//example.com", "/\\example.com", "https://example.com", ""])
def test_a_form_cannot_send_its_reader_to_another_site(admin, browse_as, back):
    job, client = make.job(admin), browse_as(admin)
    done = client.submit(f"/jobs/{job.id}/mode", {"mode": "hold", "back": back, "return_to": back})
    assert done.location == f"/jobs/{job.id}"
    assert client.submit("/runs/1/cancel", {"back": back}).status_code == 404


def test_no_page_shows_a_raw_utc_stamp(app, admin, browse_as):
    things, client, now = sample.everything(admin), browse_as(admin), utcnow()
    window = maintenance.Maintenance(ends_at=now + timedelta(hours=1), reason="Disks")
    maintenance.declare(admin, window, now)
    job = make.job(admin, now, name="held", schedule={"at": now + timedelta(days=1)})
    run = manual_runs.run_ad_hoc(admin, job, manual_runs.AdHoc(), now)
    make.tick(now)
    assert "Held for maintenance until <time" in client.get(f"/runs/{run.id}").text
    for its in (things, things | {"run_id": run.id, "job_id": job.id}):
        for method, rule, path in sample.routes(app, its, user_id=admin.id):
            if method == "GET" and "api" not in rule and "export" not in rule:
                page = client.get(path)
                text = text_of(page) if page.mimetype == "text/html" else ""
                assert not re.findall(r".{0,60}\dT\d\d:\d\d:[\d.]+(?:Z|\+00)", text), path


def test_an_address_that_only_takes_a_form_leads_to_the_nearest_page(admin, browse_as):
    client = browse_as(admin)
    for path, page in {
        "/runs/7/rerun": "/runs/7",
        "/jobs/pause": "/jobs",
        "/sign-out": "/",
    }.items():
        assert client.get(path).location == page


def test_an_error_on_a_box_that_is_not_ticked_is_shown_once(admin, browse_as):
    page = browse_as(admin).submit("/people/invite", {"email": "new@example.com"}).text
    [message] = re.findall(r'invalid-feedback d-block">(.*?)<', page)
    assert page.count(message) == 1
