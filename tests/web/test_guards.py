import re

import pytest

from portal import migrations
from portal.factory import create_app
from portal.settings import Settings
from tests.support import make
from tests.support.client import Client, text_of

QUERY = {"name": "A", "email": "a@example.com", "subject": "S", "body": "B"}


def test_a_form_needs_its_csrf_token_and_its_text_is_shown_back(client):
    response = client.post("/ask", data=QUERY | {"body": "A long story"})
    assert response.status_code == 400 and "A long story" in response.text


def test_the_api_takes_no_cookie(admin, browse_as):
    assert browse_as(admin).get("/api/v1/jobs").status_code == 401


def test_pages_load_nothing_from_elsewhere(client):
    response = client.get("/ask")
    assert "default-src 'self'" in response.headers["Content-Security-Policy"]
    assert all(
        url.startswith(("/", "#")) for url in re.findall('(?:src|href)="(.*?)"', response.text)
    )


def test_an_expired_sign_in_sends_a_live_page_to_the_form(client):
    headers = {"HX-Request": "true", "HX-Current-URL": "http://localhost/jobs"}
    assert client.get("/jobs", headers=headers).headers["HX-Redirect"] == "/sign-in?next=/jobs"


def test_a_live_part_answers_204_until_it_changes(admin, browse_as, api):
    client = browse_as(admin)
    stamp = re.search(r'id="live_jobs".*?"X-Stamp": "(\w+)"', client.get("/jobs").text)[1]
    headers = {"HX-Request": "true", "HX-Target": "live_jobs", "X-Stamp": stamp}
    assert client.get("/jobs", headers=headers).status_code == 204
    api("POST", "/jobs", {"name": "fresh", "command": "true"})
    changed = client.get("/jobs", headers=headers)
    assert "fresh" in changed.text and "<html" not in changed.text


@pytest.mark.parametrize(
    ("data", "status", "cause"),
    [
        (b"{nope", 422, "not valid JSON"),
        (b"[" * 100_000, 422, "nested too deeply"),
        (b"[]", 422, "JSON object"),
        (b'{"name": "a\\u0000", "command": "x"}', 422, "NUL"),
        (b'{"name": "a", "command": "\\ud800"}', 422, "command"),
        (b'{"name": "a", "command": "x", "retrys": 1}', 422, "retrys"),
        (b" " * 3_000_000, 413, "2 MB"),
    ],
    ids=range(7),
)
def test_a_bad_body_gets_its_cause(api, data, status, cause):
    assert cause in api("POST", "/jobs", status=status, data=data)["message"]


def test_a_missing_page_is_a_page_and_a_missing_call_is_json(client):
    assert "Not found" in text_of(client.get("/nowhere"))
    assert client.get("/api/v1/nowhere").json.keys() == {"message", "detail"}


def test_a_missing_role_is_named_with_how_to_get_it(developer, browse_as):
    page = text_of(browse_as(developer).get("/people"))
    assert "You do not have access" in page
    assert "This needs the role admin, which you do not have. Ask an admin for it." in page


def test_an_admin_is_told_where_to_give_themselves_a_role(admin, browse_as):
    page = text_of(browse_as(make.person("second", "admin")).get("/work"))
    assert "Add it to your account under People." in page


def test_a_refusal_does_not_name_the_team_that_owns_a_run(admin, api, api_as):
    job = api("POST", "/jobs", {"name": "private", "command": "true"})
    run = api("POST", f"/jobs/{job['id']}/run")
    outsider = api_as(make.person("outsider", "developer", teams=["others"]))
    message = outsider("GET", f"/runs/{run['id']}", status=403)["message"]
    assert "ask an admin" in message
    assert "main" not in message


def test_an_idempotency_key_replays_only_for_the_same_caller_and_body(api, api_as, developer):
    key, body = {"Idempotency-Key": "k"}, {"name": "once", "command": "true"}
    first = api("POST", "/jobs", body, 201, key)
    assert api("POST", "/jobs", body, 201, key) == first
    api("POST", "/jobs", body | {"name": "other"}, 409, key)
    assert "already has" in api_as(developer)("POST", "/jobs", body, 409, key)["message"]
    tickets = [api_as()("POST", "/queries", QUERY | {"body": b}, 201, key)["key"] for b in "aab"]
    assert tickets[0] == tickets[1] != tickets[2]


def test_the_openapi_document_has_every_call(app, client):
    documented = {
        re.sub("{.*?}", "_", path) for path in client.get("/api/v1/openapi.json").json["paths"]
    }
    rules = {
        re.sub("<.*?>", "_", r.rule) for r in app.url_map.iter_rules() if "_api." in r.endpoint
    }
    assert documented >= rules


@pytest.mark.parametrize("backend", ["sqlite"])
@pytest.mark.parametrize(("proxies", "believed"), [(0, False), (1, True)])
def test_forwarded_headers_count_only_when_told_to(app, tmp_path, redis_server, proxies, believed):
    config = Settings(
        data=tmp_path,
        redis_url=redis_server.url,
        trusted_proxies=proxies,
        public_url="https://rota.example.com",
    )
    behind = create_app(config)
    behind.test_client_class = Client
    with behind.app_context():
        migrations.upgrade()
        client = behind.test_client()
        assert "Secure" in client.get("/sign-in").headers["Set-Cookie"]
        guess = {"email": "a@example.com", "password": "wrong"}
        answers = [
            client.submit(
                "/sign-in", guess, headers={"X-Forwarded-For": f"192.0.2.{n}"}
            ).status_code
            for n in range(12)
        ]
    assert answers[-1] == (422 if believed else 429)


def test_a_rate_limit_keeps_no_customers_address(api_as, redis_server):
    query = {"name": "C", "email": "private@example.com", "subject": "S", "body": "B"}
    api_as()("POST", "/queries", query)
    keys = b" ".join(redis_server.client.keys("LIMITS*"))
    assert b"one customer" in keys and b"private" not in keys
