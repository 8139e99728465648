import sqlite3
from dataclasses import replace
from datetime import timedelta

import pytest
import sqlalchemy as sa

from portal import derived_data
from portal.clock import utcnow
from portal.db import db, on_sqlite, transaction
from portal.desk.queries import advisor_actions, erasure, merging, tickets
from portal.desk.queries.attachments import File
from portal.desk.queries.search import SOURCE
from portal.ops import retention
from portal.search import indexing, lookup, storage
from portal.search.models import Change, IndexState
from tests.support import make, search
from tests.support.client import text_of
from tests.support.search import index_all


@pytest.fixture
def found(api):
    return lambda q, **more: search.found(api, "/desk/queries", "number", q=q, **more)


def indexed_under(term):
    return list(storage.matches(SOURCE, [storage.code(term)], (), 2**20))


def erase(admin, query):
    erasure.erase(admin, query, erasure.Erasure(), utcnow())


def test_every_part_of_a_query_is_found_before_and_after_it_is_indexed(admin, found):
    index_all()
    query = make.query(name="Zoë O’Brien", email="zoe.ob@example.org", body="账单错误 INV-2291 50%")
    advisor_actions.add_note(admin, query, "Rang the landlord", utcnow())
    tickets.add_message(query, tickets.CustomerMessage(), utcnow(), [File("lease.pdf", b"1")])
    make.query()
    for _ in range(2):
        for words in ("ZOE o'brien", "zoe.ob@example.org", "错误 inv-229", "landl lease.pdf", "%"):
            assert found(words) == [query.number], words
        assert found(f"Ticket #{query.number} zoe") == [query.number]
        for words in ("zoe OR help", "NEAR(zoe", "terms:zoe", '!zoe & | \\ {} "', "\u0301"):
            assert found(words) == [], words
        index_all()
    assert indexed_under("landlord") == [query.number]
    assert db.session.scalars(sa.select(Change)).all() == []


def test_a_later_message_and_a_merge_are_found_at_once(admin, found):
    older, newer = make.query(subject="rent"), make.query(subject="deposit")
    index_all()
    tickets.add_message(newer, tickets.CustomerMessage(text="boiler"), utcnow())
    assert found("deposit boiler") == [newer.number]
    index_all()
    with transaction():
        older.email_confirmed_at = newer.email_confirmed_at = utcnow()
    merging.merge(admin, newer, merging.Merge(other=older.number), utcnow())
    assert found("boiler") == found("rent deposit") == [older.number]
    index_all()
    assert found("boiler") == indexed_under("boiler") == [older.number]


def test_pages_and_the_state_filter_cover_indexed_and_new_queries(found, monkeypatch):
    monkeypatch.setattr(lookup, "_FEW", 4)
    monkeypatch.setattr(storage, "_BLOCK", 1)
    monkeypatch.setattr(storage, "_BLOCKS_TO_TRY", (1, 2))
    queries = [make.query(subject="rent") for _ in range(6)]
    with transaction():
        tickets.cancel(queries[0], utcnow())
    index_all()
    numbers = [each.number for each in (*queries, make.query(subject="rent"))][::-1]
    assert found("rent", limit=2) == numbers
    assert found("rent", limit=1, state="waiting") == numbers[:-1]
    assert found("rent", limit=1, state="cancelled") == numbers[-1:]


def test_an_erased_customers_words_leave_the_index_and_the_file(app, admin, found):
    query, other = make.query(name="Xanthippe"), make.query(email=None, body="Quixotic")
    index_all()
    erase(admin, query)
    assert found("xanthippe") == indexed_under("xanthippe") == []
    index_all()
    assert (found("erased"), found("quixotic")) == ([query.number], [other.number])
    if on_sqlite():
        stored = b"".join(file.read_bytes() for file in app.config["ROTA"].data.glob("rota.db*"))
        # FTS5 may leave out the start that a term shares with the one before.
        gone, kept = (
            storage.entry(0, [storage.code(each)])[2:].encode()
            for each in ("xanthippe", "quixotic")
        )
        assert (b"xanthippe" in stored.lower(), gone in stored) == (False, False)
        assert kept in stored


def test_text_that_is_erased_while_a_scheduler_reads_it_is_not_indexed(admin):
    index_all()
    query = make.query(name="Xanthippe")

    def read_then_erase(numbers):
        documents = list(SOURCE.read(numbers))
        erase(admin, query)
        yield from documents

    assert indexing.step(replace(SOURCE, read=read_then_erase), utcnow())
    assert indexed_under("xanthippe") == []


@pytest.mark.parametrize("backend", ["sqlite"])
def test_an_old_sqlite_gets_a_new_index_before_purges_would_corrupt_it(admin, found, monkeypatch):
    monkeypatch.setattr(storage, "MAX_PURGES", 2)
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 40, 1))
    kept = make.query(subject="rent")
    for _ in range(2):
        index_all()
        erase(admin, make.query(email=None))
    index_all()
    assert db.session.get(IndexState, "queries").erasures == 0
    assert indexed_under("rent") == [kept.number]


def test_an_expired_query_leaves_the_index(api, found):
    with transaction():
        tickets.cancel(make.query(subject="rent"), utcnow())
    index_all()
    api("PATCH", "/system/keeping", {"queries": 1})
    retention.clean_up(max(utcnow(), make.T0) + timedelta(2))
    assert found("rent") == []
    index_all()
    assert indexed_under("rent") == []


def test_a_query_with_too_many_terms_is_read_by_each_search(found, monkeypatch):
    monkeypatch.setattr(indexing, "MAX_TERMS", 100)
    query = make.query(body=" ".join(f"word{n}" for n in range(200)))
    index_all()
    assert (found("word150"), indexed_under("word150")) == ([query.number], [])


def test_a_search_during_a_rebuild_is_whole_or_says_that_it_is_not(
    admin, api, browse_as, found, monkeypatch
):
    monkeypatch.setattr(indexing, "BATCH_DOCUMENTS", 2)
    numbers = [make.query(subject=each).number for each in ("rent", "rent", "gas", "rent")]
    index_all()
    derived_data.rebuild(admin, utcnow())
    shares, browser = set(), browse_as(admin)
    assert "building the search index of queries" in text_of(browser.get("/system"))
    with monkeypatch.context() as patch:
        patch.setattr(lookup, "TIME_LIMIT", 0)
        pages = search.every_page(api, "/desk/queries", q="gas")
        assert [(len(each["items"]), each["incomplete"]) for each in pages[:2]] == [
            (0, True),
            (1, True),
        ]
        assert pages[-1]["incomplete"] is False
        page = text_of(browser.get("/desk/queries?q=gas"))
        assert ("still being built (0% done)" in page, "No query" in page) == (True, False)
    while indexing.step(SOURCE, utcnow()):
        assert found("rent") == [numbers[3], numbers[1], numbers[0]]
        shares.update(api("GET", "/system")["being_built"].values())
    assert shares == {0, 0.5}
    assert "building the search index" not in text_of(browser.get("/system"))


@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_rebuild_that_begins_during_a_search_hides_nothing(found, monkeypatch):
    query = make.query(subject="rent")
    index_all()

    def empty_first(*arguments):
        monkeypatch.undo()
        indexing.rebuild(SOURCE)
        indexing.step(SOURCE, utcnow())
        return storage.matches(*arguments)

    monkeypatch.setattr(storage, "matches", empty_first)
    assert found("rent") == [query.number]


@pytest.mark.parametrize("backend", ["sqlite"])
@pytest.mark.parametrize("limit", [{"_FEW": 4}, {"TIME_LIMIT": 0}])
def test_an_advisors_search_does_not_go_through_everybody_elses_matches(
    admin, api_as, monkeypatch, limit
):
    advisor = make.person("advisor", "advisor")
    queries = [make.query(subject="rent", email=None) for _ in range(6)]
    with transaction():
        queries[0].prefer_id = queries[1].prefer_id = advisor.id
    index_all()
    named, matches = [], storage.matches
    monkeypatch.setattr(
        storage, "matches", lambda *given: (named.append(n) or n for n in matches(*given))
    )
    for name, value in limit.items():
        monkeypatch.setattr(lookup, name, value)
    found = search.found(api_as(advisor), "/desk/queries", "number", q="rent", limit=1)
    assert found == [queries[1].number, queries[0].number]
    assert queries[2].number not in named


@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_stream_of_new_queries_does_not_hold_up_the_build(app):
    oldest = make.query(subject="rent")
    for _ in range(10):
        make.query(email=None)
        indexing.step(SOURCE, utcnow())
    assert (indexing.progress(SOURCE), indexed_under("rent")) == (None, [oldest.number])


@pytest.mark.parametrize("backend", ["sqlite"])
@pytest.mark.parametrize("path", ["/desk/queries", "/runs"])
def test_a_very_long_search_is_refused(admin, api, browse_as, path):
    for words, refusal in (("a" * 501, "at most 500 characters"), ("a " * 51, "at most 50 words")):
        assert refusal in api("GET", f"{path}?q={words}", status=422)["detail"]["q"]
        answer = browse_as(admin).get(f"{path}?q={words}")
        assert (answer.status_code, refusal in answer.text) == (422, True)
