"""Awkward text in every field of every form: never a 500, and never anything but text."""

import html
import re

from tests.support import sample

MARKUP = "<script>x</script>'\"{{ 191*7 }}${x}=1+1 日本語 עברית"
AWKWARD = [MARKUP, "a\r\nBcc: b\0", "9" * 30, "-1", "\ud7ff%00%", ""]


def forms(page):
    for tag, inside in re.findall(r"(<form\b[^>]*>)(.*?)</form>", page, re.DOTALL):
        action = re.search(r'action="([^"#]+)', tag)
        fields = {}
        for field in re.findall(r"<(?:input|textarea|select|button)\b[^>]*>", inside):
            if (name := re.search(r' name="(.+?)"', field)) and name[1] != "csrf_token":
                value = re.search(r' value="(.*?)"', field)
                fields[name[1]] = html.unescape(value[1]) if value else ""
        yield 'method="post"' in tag, action and html.unescape(action[1]), fields


def test_every_field(app, admin, browse_as):
    things, client = sample.everything(admin), browse_as(admin)
    routes = sample.routes(app, things, user_id=things["advisor_id"])
    pages = [path for method, rule, path in routes if method == "GET" and "/api/" not in rule]
    found = {
        (posts, action or path, tuple(fields)): fields
        for path in pages
        for posts, action, fields in forms(client.get(path).get_data().decode(errors="replace"))
        if fields
    }
    assert len(found) > 40

    def check(response, *what):
        assert response.status_code < 500, what
        if response.mimetype == "text/html":
            assert "<script>x" not in response.text, what
            assert "'\"1337" not in html.unescape(response.text), what

    for (posts, path, _), fields in found.items():
        tries = [dict.fromkeys(fields, text) for text in AWKWARD]
        tries += [fields | {name: text} for name in fields for text in AWKWARD[:3]]
        for data in tries:
            sent = (
                client.submit(path, data)
                if posts
                else client.get(path.partition("?")[0], query_string=data)
            )
            check(sent, path, data)
    for path in pages:
        check(client.get(path), path)
