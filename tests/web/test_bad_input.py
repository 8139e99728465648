"""Awkward text in every field of every form: never a 500, markup or a library's words."""

import html
import json
import re

import pytest

from portal import failures
from tests.support import library_words, make, sample
from tests.support.client import text_of
from tests.support.forms import AWKWARD, all_forms


def test_every_field(app, admin, browse_as):
    things, client = sample.everything(admin), browse_as(admin)
    routes = sample.routes(app, things, user_id=things["advisor_id"])
    pages = [path for method, rule, path in routes if method == "GET" and "/api/" not in rule]
    found = all_forms(client, pages)
    assert len(found) > 40

    def check(response, *what):
        assert response.status_code < 500, what
        if response.mimetype == "text/html":
            assert "<script>x" not in response.text, what
            assert "'\"1337" not in html.unescape(response.text), what
            assert not library_words.found_in(text_of(response)), what
            assert failures.UNUSABLE not in response.text, what

    for form in found:
        tries = [dict.fromkeys(form.fields, text) for text in AWKWARD]
        # Most forms have these, and one function reads each, so the tries above are enough for them.
        own = form.fields.keys() - {"submission", "back", "return_to"}
        tries += [form.fields | {name: text} for name in sorted(own) for text in AWKWARD[:3]]
        for data in tries:
            check(form.send(client, data), form.path, data)
    for path in pages:
        check(client.get(path), path)


WRONG_VALUES = [
    *(None, True, -1, 1.5, 10**30, [], [None], [[1]], {}, {"a b": {}}, {"A": []}),
    *(
        "",
        "x y",
        "9" * 5000,
        "2027-02-30",
        "0001-01-01T00:00+14:00",
        "a@b..c",
        "../(",
        "http://[x:y",
    ),
]


def bodies(schema, schemas, depth=0):
    """Yields values for this schema, each of which is wrong in one place."""
    if reference := schema.get("$ref"):
        schema = schemas[reference.rpartition("/")[2]]
    for choice in schema.get("anyOf", ()):
        yield from bodies(choice, schemas, depth)
    if depth < 3:
        for name, field in schema.get("properties", {}).items():
            for value in (*WRONG_VALUES, *bodies(field, schemas, depth + 1)):
                yield {name: value}
        for value in bodies(schema["items"], schemas, depth) if "items" in schema else ():
            yield [value]


@pytest.mark.parametrize("backend", ["sqlite"])
def test_every_field_of_the_api(app, admin):
    things, client = sample.everything(admin), app.test_client()
    headers = {"Authorization": f"Bearer {make.token(admin)}"}
    spec = client.get("/api/v1/openapi.json").json
    tried = set()

    def check(method, path, **sent):
        response = client.open(path, method=method, headers=headers, **sent)
        assert response.status_code < 500, (method, path, sent)
        if response.status_code >= 400:
            message = response.json["message"]
            assert not library_words.found_in(message), (method, path, sent)
            assert failures.UNUSABLE not in message, (method, path, sent)

    def is_new(schema):
        """Many calls share a body or a parameter, which is then tried only once."""
        key = json.dumps(schema)
        return key not in tried and not tried.add(key)

    for method, rule, path in sample.routes(app, things, user_id=things["advisor_id"]):
        documented = spec["paths"].get(re.sub(r"<(?:[^>]*:)?(\w+)>", r"{\1}", rule), {})
        call = documented.get(method.lower(), {})
        for parameter in call.get("parameters", ()):
            for value in WRONG_VALUES if parameter["in"] == "query" and is_new(parameter) else ():
                check(method, path.partition("?")[0], query_string={parameter["name"]: str(value)})
        content = call.get("requestBody", {}).get("content", {})
        if (schema := content.get("application/json", {}).get("schema")) and is_new(schema):
            for body in ([], "x", *bodies(schema, spec["components"]["schemas"])):
                check(method, path, json=body)
            for text in (b"{", b'{"a": 1,}', b'"\xff"', b"9" * 5000):
                check(method, path, data=text, content_type="application/json")
    check("PATCH", "/api/v1/calendars")
    assert len(tried) > 80


@pytest.mark.parametrize("backend", ["postgresql"])  # the stricter of the two
def test_every_part_of_an_address_that_only_links_set(admin, browse_as):
    things, client = sample.everything(admin), browse_as(admin)
    job, run = f"/jobs/{things['job_id']}", f"/runs/{things['run_id']}"
    for path, names in {
        "/tonight": ("team", "hours"),
        "/jobs": ("open", "box", "failing", "cursor"),
        "/runs": ("cursor", "limit"),
        "/runs/rerun": ("ids", "back"),
        run: ("start", "attempt"),
        f"{job}/dependencies": ("chosen", "date", "until"),
        f"{job}/mark": ("business_date", "return_to"),
    }.items():
        for name in names:
            for text in (*AWKWARD, "0", "9999-12-31", "0001-01-01"):
                response = client.get(path, query_string={name: text})
                assert response.status_code < 500, (path, name, text)
                assert "<script>x" not in response.text, (path, name)
                assert not library_words.found_in(text_of(response)), (path, name, text)
