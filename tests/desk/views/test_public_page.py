"""The desk's look, embedding, and what a customer is told of a later start."""

import io
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from portal.clock import utcnow
from portal.desk import branding, settings
from portal.desk.queries import tickets
from portal.web.links import with_links
from tests.support import make
from tests.support.desk import text_after, topic

ASK = {"name": "C", "email": "c@example.com", "subject": "S", "body": "B"}
SVG = b'<svg xmlns="http://www.w3.org/2000/svg"><script>alert(1)</script></svg>'
EVERY_DAY = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")


@given(st.binary(min_size=3, max_size=3))
def test_any_colour_keeps_its_contrast(rgb):
    palette = branding.palette(f"#{rgb.hex()}")
    pairs = [(palette["button_text"], palette[name]) for name in ("button", "button_hover")]
    pairs += [(palette["link_on_light"], "#f6f8fb"), (palette["link_on_dark"], "#1f2937")]
    assert all(branding.contrast(*pair) >= 4.5 for pair in pairs)


def test_contrast_is_as_wcag_defines_it():
    assert round(branding.contrast("#767676", "#ffffff"), 2) == 4.54


@pytest.mark.parametrize(
    ("text", "href", "after"),
    [
        ("(https://example.com/a).", "https://example.com/a", ")."),
        ("https://example.com/a_(b)", "https://example.com/a_(b)", ""),
        ("(https://example.com/a_(b))", "https://example.com/a_(b)", ")"),
        ("www.example.com, or", "https://www.example.com", ", or"),
        ("help@example.com.", "mailto:help@example.com", "."),
        ("[our policy](https://example.com/p)!", "https://example.com/p", "!"),
        ('https://example.com/"onclick="x', "https://example.com/", "&#34;onclick=&#34;x"),
    ],
)
def test_addresses_become_links(text, href, after):
    assert f'<a href="{href}" ' in with_links(text)
    assert with_links(text).endswith(f"</a>{after}")


def test_nothing_else_becomes_a_link():
    assert "<" not in with_links("[x](javascript:alert(1)) <a href=x> report.pdf")


def test_a_logo_is_an_image_and_runs_no_script(manager, browse_as, client):
    staff, path = browse_as(manager), "/desk/public-page"
    refused = staff.submit(path, {"logo": (io.BytesIO(b"<html>"), "a.png"), "colour": "#123456"})
    assert "is not a PNG" in refused.text
    assert settings.current().colour is None
    text_after(staff, path, {"logo": (io.BytesIO(SVG), "a.svg")})
    assert 'src="/logo"' in client.get("/ask").text
    logo = client.get("/logo")
    assert (logo.data, logo.mimetype) == (SVG, "image/svg+xml")
    assert logo.headers["Content-Security-Policy"].startswith("sandbox")
    assert "Nothing was changed" in text_after(staff, path)
    text_after(staff, path, {"remove_logo": "on"})
    assert client.get("/logo").status_code == 404


def test_a_link_chooses_the_topic(manager, client):
    topic(manager, "Tax & rates")
    assert 'rates" selected' in client.get("/ask?topic=TAX+%26+rates").text
    assert " selected" not in client.get("/ask?topic=gone").text


def test_only_listed_sites_embed_the_form_and_nothing_else(manager, browse_as, app):
    def ancestors(path):
        return (
            app.test_client()
            .get(path)
            .headers["Content-Security-Policy"]
            .rpartition("ancestors ")[2]
        )

    def post_from(origin, path="/ask?embedded"):
        return app.test_client().post(path, data=ASK, headers={"Origin": origin})

    assert (ancestors("/ask"), post_from("http://localhost").status_code) == ("'none'", 400)
    staff = browse_as(manager)
    for wrong in ("*", "https://*.com", "javascript://x", "https://a.example'self'"):
        assert (
            "is not a site’s address"
            in staff.submit("/desk/public-page", {"embedding_sites": wrong}).text
        )
    text_after(
        staff, "/desk/public-page", {"embedding_sites": "WWW.example.com/help\nhttp://b.test:81, "}
    )
    assert ancestors("/ask") == "https://www.example.com http://b.test:81"
    assert ancestors(f"/ticket/{make.query().key}") == ancestors("/sign-in") == "'none'"
    assert "Open my ticket" in post_from("http://localhost").text
    assert post_from("https://evil.example").status_code == 400
    assert post_from("http://localhost", "/lost-link").status_code == 400


def test_the_board_puts_later_starts_last_and_they_count_in_nobodys_place(api):
    days = [3, None, 2, None]
    posted = [make.query(utcnow(), not_before=n and utcnow() + timedelta(n)) for n in days]
    board = api("GET", "/desk/board")
    assert [each["number"] for each in board["line"]] == [posted[n].number for n in (1, 3, 2, 0)]
    assert (board["waiting"], board["starting_later"]) == (4, 2)
    assert [tickets.position(each, utcnow()) for each in posted] == [1, 1, 2, 2]


def test_a_customer_is_told_of_a_time_with_too_few_advisors(api_as, client):
    make.advisor(
        "a", utcnow(), shifts=[{"day": day, "start": "09:00", "end": "17:00"} for day in EVERY_DAY]
    )
    make.advisor("without-a-rota", utcnow())
    day = utcnow() + timedelta(days=40)

    def notice(clock):
        return api_as()("POST", "/queries", ASK | {"not_before": f"{day:%F}T{clock}Z"})["notice"]

    assert f"first chance after it is {day:%A %-d %B} at 09:00 UTC" in notice("07:00")
    assert notice("10:00") is None
    assert "More people have asked" in notice("10:15")
    assert notice("11:00") is None
    assert "More people have asked" in text_after(
        client, "/ask", ASK | {"not_before": f"{day:%F}T11:10"}
    )
