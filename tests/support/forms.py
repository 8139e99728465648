"""The forms of a page, as a browser would find them."""

import html
import re
from typing import NamedTuple

MARKUP = "<script>x</script>'\"{{ 191*7 }}${x}=1+1 日本語 עברית"
AWKWARD = [MARKUP, "a\r\nBcc: b\0", "9" * 30, "-1", "\ud7ff%00%", ""]


class PageForm(NamedTuple):
    posts: bool
    path: str
    fields: dict
    typed: list  # the fields that take any text

    def send(self, client, data, **options):
        if self.posts:
            return client.submit(self.path, data, **options)
        return client.get(self.path.partition("?")[0], query_string=data, **options)


def forms_of(client, path):
    page = client.get(path).get_data().decode(errors="replace")
    for tag, inside in re.findall(r"(<form\b[^>]*>)(.*?)</form>", page, re.DOTALL):
        action = re.search(r'action="([^"#]+)', tag)
        fields, typed = {}, []
        for field in re.findall(r"<(?:input|textarea|select|button)\b[^>]*>", inside):
            if (name := re.search(r' name="(.+?)"', field)) and name[1] != "csrf_token":
                value = re.search(r' value="(.*?)"', field)
                fields[name[1]] = html.unescape(value[1]) if value else ""
                if not re.search(r'^<(select|button)|type="(hidden|checkbox|radio|file)"', field):
                    typed.append(name[1])
        yield PageForm(
            'method="post"' in tag, html.unescape(action[1]) if action else path, fields, typed
        )


def all_forms(client, pages):
    """Each form of these pages, once."""
    found = (form for path in pages for form in forms_of(client, path) if form.fields)
    return list({(form.posts, form.path, tuple(form.fields)): form for form in found}.values())


def form_to(client, page, action):
    """The page's first form whose address holds `action`."""
    return next(form for form in forms_of(client, page) if action in form.path)


def press(client, form, **fields):
    """Sends a form as it was drawn, and returns the page that the browser ends on."""
    return form.send(client, form.fields | fields, follow_redirects=True)
