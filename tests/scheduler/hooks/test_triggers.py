"""A trigger URL starts its job once for each delivery that it should, and lists them all."""

import base64
import hmac
import io
import json
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from urllib.parse import urlsplit

import pytest
import sqlalchemy as sa

from portal.cli.logs import scrubbed
from portal.clock import utcnow
from portal.db import Model, db
from portal.ops import retention
from portal.scheduler.hooks import deliveries, webhooks
from portal.scheduler.views import hook_calls
from tests.support import make
from tests.support.client import text_of

SECRET = "s3crét word"
COMMIT = {"name": "COMMIT", "pattern": "[0-9a-f]+", "required": True}
PUSH = {"ref": "refs/heads/main", "after": "abc123", "deleted": False, "commits": [{"id": "f"}]}
MAIN = {"filter": {"ref": "refs/heads/main", "deleted": False}, "parameters": {"COMMIT": "after"}}


class Trigger:
    def __init__(self, app, api, job, **settings):
        self.app, self.api, self.job = app, api, f"/jobs/{job.id}"
        made = api("POST", f"{self.job}/hooks", {"kind": "trigger", **settings}, 201)
        self.hook, self.path = f"{self.job}/hooks/{made['id']}", urlsplit(made["url"]).path

    def send(self, status=202, headers=None, **options):
        options = options or {"json": PUSH}
        response = self.app.test_client().post(self.path, headers=headers, **options)
        assert response.status_code == status, response.text
        return response.json

    def values(self):
        return [run["parameters"] for run in self.api("GET", f"{self.job}/runs")["items"]]

    def outcomes(self):
        found = self.api("GET", f"{self.job}/deliveries?limit=500")["items"]
        return [each["outcome"] for each in reversed(found)]


@pytest.fixture
def new(app, admin, api):
    job = make.job(admin, name="deploy", parameters=[COMMIT, {"name": "TARGET", "default": "test"}])
    return lambda **settings: Trigger(app, api, job, **settings)


def signed(body, secret=SECRET):
    return {
        "X-Hub-Signature-256": "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()
    }


def test_a_push_deploys_one_branch(admin, browse_as, new):
    trigger = new(**MAIN, label="GitHub")
    trigger.send(200, {"X-GitHub-Event": "ping"})
    trigger.send(200, json=PUSH | {"ref": "refs/heads/main2"})
    trigger.send(200, json=PUSH | {"deleted": True})
    trigger.send(200, json=[])
    trigger.send(422, json=PUSH | {"after": "$(id)"})
    trigger.send(json=PUSH | {"TARGET": "production"})
    assert trigger.values() == [{"COMMIT": "abc123", "TARGET": "test"}]
    assert trigger.outcomes() == [*["ignored"] * 4, "refused", "started"]
    page = text_of(browse_as(admin).get(trigger.job))
    assert "Its ref is “refs/heads/main2”" in page
    assert "COMMIT: This must match" in page


@pytest.mark.parametrize(
    "options",
    [
        {"data": {"COMMIT": "ab"}},
        {"data": {"COMMIT": "ab"}, "content_type": "multipart/form-data"},
        {"data": {"payload": '{"COMMIT": "ab"}'}},
        {"data": ' {"COMMIT": "ab"}', "content_type": "application/x-www-form-urlencoded"},
        {"data": '\ufeff{"COMMIT": "ab"}', "content_type": "application/json"},
    ],
)
@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_required_parameter_comes_from_its_own_name_in_any_body(new, options):
    (trigger := new()).send(**options)
    assert trigger.values() == [{"COMMIT": "ab", "TARGET": "test"}]


@pytest.mark.parametrize("backend", ["sqlite"])
def test_fields_are_found_by_path_and_by_header_and_a_missing_one_is_refused(new):
    paths = {"COMMIT": "commits.-1.id", "TARGET": "header:X-Target"}
    trigger = new(parameters=paths, filter={"ref": ["refs/tags/v[1]*", "*/main"]})
    assert "no field header:X-Target" in trigger.send(422)["message"]
    trigger.send(200, {"X-Target": "eu"}, json=PUSH | {"ref": "refs/tags/v1.0"})
    trigger.send(202, {"X-Target": "eu"}, json=PUSH | {"ref": "refs/tags/v[1].0"})
    assert trigger.values() == [{"COMMIT": "f", "TARGET": "eu"}]


@pytest.mark.parametrize(
    "body", ["{", "[" * 100_000, '{"COMMIT": "\\u0000"}', '{"COMMIT": "\\ud800"}', b"{\xff"]
)
def test_a_bad_body_is_refused_and_listed(new, body):
    (trigger := new()).send(422, data=body)
    assert trigger.outcomes() == ["refused"]


@pytest.mark.parametrize("backend", ["sqlite"])
def test_with_a_secret_only_a_sender_who_has_it_gets_in(new):
    trigger, body = new(**MAIN, secret=SECRET), json.dumps(PUSH).encode()
    in_a_header = SECRET.encode().decode("latin-1")
    for headers in (
        {},
        signed(body, "other"),
        signed(body + b" "),
        {"X-Gitlab-Token": "other"},
        {"X-Rota-Token": ""},
    ):
        trigger.send(403, headers, data=body)
    for headers in (signed(body), {"X-Gitlab-Token": in_a_header}, {"X-Rota-Token": in_a_header}):
        trigger.send(202, headers, data=body)
    assert trigger.api("PATCH", trigger.hook, {"label": "Renamed"})["has_secret"]
    trigger.api("PATCH", trigger.hook, {"secret": None})
    trigger.send()
    assert len(trigger.values()) == 4


@pytest.mark.parametrize("backend", ["sqlite"])
@pytest.mark.parametrize(("age", "status"), [(0, 202), (600, 403)])
def test_a_standard_webhooks_signature_is_good_for_a_few_minutes(new, age, status):
    key, at, body = b"k" * 32, str(int(time.time()) - age), json.dumps(PUSH).encode()
    trigger = new(**MAIN, secret="whsec_" + base64.b64encode(key).decode())
    signature = base64.b64encode(hmac.digest(key, f"id1.{at}.".encode() + body, "sha256")).decode()
    headers = {
        "webhook-id": "id1",
        "webhook-timestamp": at,
        "webhook-signature": f"v1,old v1,{signature}",
    }
    trigger.send(status, headers, data=body)


@pytest.mark.parametrize("header", ["X-GitHub-Delivery", "Idempotency-Key", "X-Gitlab-Event-UUID"])
def test_a_repeated_delivery_starts_one_run_even_at_the_same_moment(app, new, header):
    trigger = new(**MAIN)

    def send(_):
        return app.test_client().post(trigger.path, json=PUSH, headers={header: "1"}).json

    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(send, range(4)))
    assert sorted(it["outcome"] for it in answers) == [*["repeated"] * 3, "started"]
    assert len({it["run_id"] for it in answers}) == 1
    trigger.send(202, {header: "2"})
    assert len(trigger.values()) == 2


def test_a_delivery_that_was_refused_can_be_sent_again(new):
    trigger, headers = new(**MAIN), {"X-GitHub-Delivery": "1"}
    trigger.api("POST", f"{trigger.job}/pause")
    assert "it is paused" in trigger.send(409, headers)["message"]
    trigger.api("POST", f"{trigger.job}/resume")
    trigger.send(202, headers)


def test_neither_a_flood_nor_a_rotation_makes_it_forget_a_delivery(new, monkeypatch):
    monkeypatch.setattr(deliveries, "KEPT", 3)
    trigger, headers = new(**MAIN), {"X-GitHub-Delivery": "1"}
    trigger.send(202, headers)
    for _ in range(5):
        trigger.send(200, json={})
    assert trigger.outcomes() == ["started", *["ignored"] * 3]
    url = trigger.api("POST", f"{trigger.hook}/rotate")["url"]
    trigger.send(404)
    trigger.path = urlsplit(url).path
    assert trigger.send(200, headers)["outcome"] == "repeated"
    retention.clean_up(utcnow() + timedelta(31))
    assert "started" not in trigger.outcomes()
    trigger.api("DELETE", trigger.hook)
    trigger.send(404)


@pytest.mark.parametrize("backend", ["sqlite"])
def test_the_rate_is_limited_and_a_stranger_cannot_use_it_up(new, monkeypatch):
    monkeypatch.setattr(hook_calls, "MAX_RATE", 2)
    trigger, proof = new(**MAIN, secret="word"), {"X-Rota-Token": "word"}
    for status in (403, 403, 429, 429):
        trigger.send(status)
    for status in (202, 202, 429, 429):
        trigger.send(status, proof)
    assert trigger.outcomes() == [
        "refused",
        "refused",
        "rate_limited",
        "started",
        "started",
        "rate_limited",
    ]


def test_the_url_is_nowhere_but_in_the_answer_that_made_it(app, admin, api, new, caplog):
    caplog.set_level(logging.INFO)
    trigger = new(**MAIN, secret="hunter2")
    body, once = {"kind": "trigger"}, {"Idempotency-Key": "1"}
    first, again = (api("POST", f"{trigger.job}/hooks", body, 201, once) for _ in range(2))
    assert first == again
    trigger.send(403)
    trigger.send(202, {"X-Rota-Token": "hunter2"})
    stored = "".join(
        repr(db.session.execute(sa.select(it)).all()) for it in Model.metadata.sorted_tables
    )
    for private in (trigger.path[-43:], first["url"][-43:], "hunter2"):
        assert private not in stored + caplog.text
    assert trigger.path[-43:] not in scrubbed(f"Error handling request {trigger.path}")


def test_it_starts_one_job_unless_it_is_told_to_release_dependants(app, admin, api, new):
    make.job(admin, utcnow(), name="after", condition="s(deploy)")
    for settings, followers in (({}, []), ({"release_dependants": True}, ["after"])):
        trigger = new(**MAIN, **settings)
        trigger.send()
        make.end(*make.tick(utcnow()), utcnow())
        assert [work.job_name for work in make.tick(utcnow())] == followers
    assert app.test_client().get(trigger.path).status_code == 405
    assert app.test_client().get(trigger.path.replace("triggers", "pings")).status_code == 404


def test_a_field_can_give_the_business_date(api, new):
    run_id = new(business_date="day").send(json={"COMMIT": "a", "day": "25 Mar 2020"})["run_id"]
    assert api("GET", f"/runs/{run_id}")["business_date"] == "2020-03-25"


@pytest.mark.parametrize("backend", ["sqlite"])
def test_the_form_makes_and_changes_one(admin, api, browse_as, new):
    client, job = browse_as(admin), new().job
    form = {"kind": "trigger", "secret": "word", "parameters.COMMIT": " after "}
    assert "Write line 1" in client.submit(f"{job}/hooks", form | {"filter": "ref != a"}).text
    assert "mean COMMIT" in client.submit(f"{job}/hooks", form | {"parameters.COMIT": "a"}).text
    form["filter"] = 'ref == "a b"\r\n\r\nref=c'
    assert "/api/v1/triggers/" in client.submit(f"{job}/hooks", form).text
    made = api("GET", f"{job}/hooks")["items"][0]
    assert (made["filter"], made["parameters"]) == ({"ref": ["a b", "c"]}, {"COMMIT": "after"})
    client.submit(f"{job}/hooks/{made['id']}", form | {"secret": ""})
    assert api("GET", f"{job}/hooks")["items"][0] == made
    assert "/api/v1/triggers/" not in client.get(f"{job}/hooks").text


@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_body_that_is_too_long_or_too_dense_starts_nothing(app, admin, api):
    trigger = Trigger(app, api, make.job(admin, parameters=[COMMIT]))
    dense = b'{"COMMIT": "a", "p": [%b1]}' % (b"1.1," * webhooks.MAX_VALUES)
    assert "values" in trigger.send(413, data=dense)["message"]
    long = io.BytesIO(b"p=%b&COMMIT=123456" % (b"a" * (hook_calls.MAX_DELIVERY - 12)))
    chunked = {"wsgi.input": long, "wsgi.input_terminated": True, "CONTENT_LENGTH": ""}
    form = "application/x-www-form-urlencoded"
    assert "25 MB" in trigger.send(413, environ_overrides=chunked, content_type=form)["message"]
    assert trigger.values() == []


def test_another_token_cannot_replay_the_reply_that_has_the_url(admin, api, api_as):
    call = ("POST", f"/jobs/{make.job(admin).id}/hooks", {"kind": "trigger"}, 201)
    first, again, other = (
        who(*call, {"Idempotency-Key": "1"})["url"] for who in (api, api, api_as(admin))
    )
    assert first == again != other


def test_a_ping_url_is_kept_out_of_the_log():
    assert "a" * 43 not in scrubbed(f"GET /api/v1/pings/{'a' * 43}/start?rid=1")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_that_windows_saved_is_not_taken_for_a_form(encoding):
    assert webhooks.document_of(json.dumps(PUSH).encode(encoding), dict, is_json=False) == PUSH


@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_refused_form_keeps_the_secret_and_a_saved_one_does_not_show_it(admin, browse_as, new):
    client, path = browse_as(admin), f"{new().job}/hooks"
    form = {"kind": "trigger", "secret": "open sesame"}
    assert 'value="open sesame"' in client.submit(path, form | {"filter": "nonsense"}).text
    assert "open sesame" not in client.submit(path, form).text
