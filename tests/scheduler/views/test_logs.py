import re

import pytest

from portal.clock import utcnow
from portal.scheduler.actions import manual_runs
from portal.scheduler.runs.models import RunState
from portal.scheduler.views.logs import PAGE, LogQuery, read
from tests.support import make
from tests.support.client import text_of
from tests.support.output import prints

LONG = "".join(f"line {n}\n" for n in range(1, 2501)).encode()


def shown(data, **asked):
    return [(line.number, str(line.html)) for line in read(data, LogQuery(**asked)).lines]


@pytest.mark.parametrize(
    ("data", "lines"),
    [
        (b"", []),
        (b"\n", [""]),
        (b"a", ["a"]),
        (b"a\r\n\r\nb\n", ["a", "", "b"]),
        (b"10%\r50%\r100%\ndone", ["100%", "done"]),
        ("a\x0bb\u2028c\x85d\n<i>".encode(), ["a\ufffdb\u2028c\x85d", "&lt;i&gt;"]),
        (b"\xff\0", ["\ufffd\ufffd"]),
        (b"\x1b[31ma\nb\x1b[0m\nc", [*(f'<span class="ansi-fg1">{x}</span>' for x in "ab"), "c"]),
    ],
)
def test_only_a_line_feed_ends_a_line(data, lines):
    assert shown(data) == list(enumerate(lines, 1))
    assert read(data, LogQuery()).total == len(lines)


@pytest.mark.parametrize(
    ("asked", "first", "earlier", "later"),
    [
        ({}, 1501, 501, None),
        ({"line": 1}, 1, None, 1001),
        ({"line": 1200}, 700, 1, 1700),
        ({"line": 2500}, 1501, 501, None),
        ({"line": 9999}, 1501, 501, None),
        ({"start": 1001}, 1001, 1, 2001),
    ],
)
def test_a_page_holds_the_line_that_was_asked_for(asked, first, earlier, later):
    log = read(LONG, LogQuery(**asked))
    assert shown(LONG, **asked) == [(n, f"line {n}") for n in range(first, first + PAGE)]
    assert (log.earlier, log.later) == (earlier, later)


def test_a_search_covers_the_whole_output_and_is_paged():
    assert shown(LONG, find="LINE 7")[:2] == [
        (7, "<mark>line 7</mark>"),
        (70, "<mark>line 7</mark>0"),
    ]
    first = read(LONG, LogQuery(find="line"))
    assert (first.matches, len(first.lines), first.later) == (2500, PAGE, 1001)
    assert [number for number, _ in shown(LONG, find="line", start=2001)] == list(range(2001, 2501))


def test_a_search_ignores_colours_and_accents_and_takes_no_pattern():
    data = "x\n\x1b[1mCa\x1b[0mfé café\na.*[b\nlast".encode()
    assert [number for number, _ in shown(data, find="cafe")] == [2]
    assert shown(data, find=".*[") == [(3, "a<mark>.*[</mark>b")]
    assert shown(data, find="last") == [(4, "<mark>last</mark>")]
    assert shown(data, find="\u0301") == []


def test_long_lines_share_a_bounded_room_and_a_match_stays_in_view():
    assert read(b"x" * 100_000, LogQuery()).lines[0].left_out == 0
    data = (b"x" * 5000 + b"needle" + b"y" * 5000 + b"\n") * 900
    assert sum(len(html) for _, html in shown(data)) < 500_000
    assert all("<mark>needle</mark>" in html for _, html in shown(data, find="needle"))


def test_a_huge_line_shows_its_end_and_a_match_with_other_accents():
    data = b"x" * 1_000_000 + "ERRÖR".encode()
    assert read(data, LogQuery()).lines[0].end.endswith("ERRÖR")
    assert shown(data, find="error")[0][1].endswith("ERRÖR")


def test_a_line_whose_number_may_still_change_cannot_be_linked_to():
    data = (b"x" * 999_999 + b"\n") * 8
    assert [read(data, LogQuery(), is_growing).settled for is_growing in (True, False)] == [6, 8]


def test_a_search_from_the_list_finds_the_attempt_that_printed_it(admin, browse_as):
    now, client = utcnow(), browse_as(admin)
    job = make.job(admin, now, retries=1, retry_delay=0)
    run = manual_runs.run_ad_hoc(admin, job, manual_runs.AdHoc(), now)
    for text, state in (("one\nno answer\n", RunState.FAILED), ("done\n", RunState.SUCCEEDED)):
        [work] = make.claim_ready(now)
        prints(work, text)
        make.end(work, now, state)
    page = client.get(f"/runs/{run.id}?find=answer").text
    [link] = re.findall(r'href="(\S+)" data-line', page)
    assert link == f"/runs/{run.id}?attempt=1&amp;line=2"
    assert re.search('class="marked">.*?no answer', client.get(link.replace("&amp;", "&")).text)
    assert "No line matches" in client.get(f"/runs/{run.id}?find=answer&attempt=2").text
    assert "There is no line 9." in text_of(client.get(f"/runs/{run.id}?line=9"))
    assert "Give a whole number" in text_of(client.get(f"/runs/{run.id}?line=x"))
