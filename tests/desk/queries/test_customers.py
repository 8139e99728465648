import io

import pytest

from portal.clock import utcnow
from portal.db import Model, db
from portal.desk import settings
from portal.desk.forecast import estimates
from portal.desk.queries import advisor_actions, tickets
from portal.desk.queries.attachments import File
from tests.support import make
from tests.support.desk import answer, holders, outgoing_messages, start, weekdays
from tests.support.make import at

QUERY = {"name": "Zoë", "email": "zoe@example.com", "subject": "A <b>bill</b>", "body": "Too high"}


@pytest.fixture
def held(app):
    make.advisor("a", utcnow())
    query = make.query(utcnow(), **QUERY)
    holders(utcnow())
    return query, *start(query, utcnow())


def test_a_double_click_makes_one_ticket(client):
    form = QUERY | {"submission": "once"}
    first, again, other = (
        client.submit("/ask", form | more).location for more in ({}, {}, {"body": "New"})
    )
    assert first == again != other
    assert tickets.line_length() == 2
    page = client.get(first)
    assert "You are next in line" in page.text and "A &lt;b&gt;bill" in page.text
    assert "We will not email it" in page.text


def test_a_number_opens_nothing(client, api_as):
    number = make.query().number
    assert client.get(f"/ticket/{number}").status_code == 404
    api_as()("GET", f"/queries/{number}", status=404)


def test_a_customer_sees_no_private_note(held, client, api_as):
    query, user, assignment = held
    advisor_actions.note(user, assignment, advisor_actions.MessageText(text="difficult"), utcnow())
    advisor_actions.reply(user, assignment, advisor_actions.MessageText(text="Looking"), utcnow())
    advisor_actions.hand_back(
        user, assignment, advisor_actions.HandBack(note="difficult"), utcnow()
    )
    seen = client.get(f"/ticket/{query.key}").text + str(api_as()("GET", f"/queries/{query.key}"))
    assert "difficult" not in seen and seen.count("Looking") == 2


def test_rate_reopen_hold_and_cancel(held, api_as):
    query, anyone = held[0], api_as()
    ticket = f"/queries/{query.key}"
    anyone("PUT", f"{ticket}/rating", {"rating": 5}, 409)
    answer(query, utcnow())
    assert anyone("PUT", f"{ticket}/rating", {"rating": 4})["answer"] == "Done"
    make.query(utcnow(), subject="later")
    assert anyone("POST", f"{ticket}/reopen")["position"] == 1
    anyone("PUT", f"{ticket}/not-before", {"not_before": "2199-01-01T00:00:00Z"}, 422)
    assert anyone("POST", f"{ticket}/cancel")["state"] == "cancelled"
    assert holders(utcnow()) == {"later": "a"}


def test_a_file_is_limited_and_only_ever_a_download(client):
    query, other = make.query(), make.query()
    add = f"/ticket/{query.key}/add"
    big = client.submit(add, {"text": "Keep me", "file": (io.BytesIO(b"x" * 6_000_000), "big")})
    assert (big.status_code, "5 MB" in big.text, "Keep me" in big.text) == (422, True, True)
    client.submit(add, {"file": (io.BytesIO(b"<script>"), "../Zoë.html")})
    path = f"/files/{query.messages[0].id}"
    got = client.get(f"/ticket/{query.key}{path}")
    assert (got.data, got.mimetype) == (b"<script>", "application/octet-stream")
    assert got.headers["Content-Disposition"].startswith("attachment; filename=Zoe.html")
    assert client.get(f"/ticket/{other.key}{path}").status_code == 404


def test_a_full_line_says_so_and_keeps_the_text(manager, client):
    settings.change(manager, {"line_limit": 1}, utcnow())
    make.query()
    page = client.submit("/ask", QUERY)
    assert (page.status_code, "line is full" in page.text, "Too high" in page.text) == (
        429,
        True,
        True,
    )


@pytest.mark.parametrize("backend", ["sqlite"])
def test_one_person_is_slowed_but_a_campus_is_not(client, api):
    answers = [client.submit("/ask", QUERY) for _ in range(21)]
    assert [each.status_code for each in answers[-2:]] == [303, 429]
    assert "Too high" in answers[-1].text
    api("POST", "/queries", QUERY, 201)
    assert {
        client.submit("/ask", QUERY | {"email": f"s{n}@example.com"}).status_code
        for n in range(200)
    } == {303}


def test_the_form_cannot_flood_a_mailbox_or_carry_words_to_it(with_smtp, client):
    for n in range(8):
        client.submit("/ask", QUERY | {"email": f"z.oe+{n}@example.com"})
        client.submit("/lost-link", {"email": "z.oe+0@example.com"})
    assert (
        len(outgoing_messages()) == 5 + 5
    )  # receipts, and lost links, which a flood must not use up
    assert not any(
        word in each.subject + each.body
        for each in outgoing_messages()
        for word in ("Zoë", "bill", "Too high")
    )


def test_mail_tells_of_the_ticket_a_reply_the_answer_and_a_lost_link(with_smtp, held, client):
    query, user, assignment = held
    advisor_actions.reply(user, assignment, advisor_actions.MessageText(text="Looking"), utcnow())
    answer(query, utcnow())
    client.submit("/lost-link", {"email": "ZOE@example.com"})
    assert [query.key in each.body for each in outgoing_messages()] == [True] * 4
    assert "Looking" in outgoing_messages()[1].body and "Done" in outgoing_messages()[2].body


def test_erasing_leaves_no_trace_in_any_table_or_file(with_smtp, held, api, api_as, app):
    query, user, assignment = held
    second = api_as()("POST", "/queries", QUERY, headers={"Idempotency-Key": "k"})
    advisor_actions.note(user, assignment, advisor_actions.MessageText(text="Zoë rang"), utcnow())
    tickets.add_message(query, tickets.CustomerMessage(), utcnow(), [File("zoe.txt", b"Too high")])
    erased = api("POST", f"/desk/queries/{query.number}/erase", {"also": [second["number"]]})
    assert erased["numbers"] == [query.number, second["number"]]
    stored = str(
        [db.session.execute(table.select()).all() for table in Model.metadata.sorted_tables]
    )
    assert not any(word in stored for word in ("Zoë", "zoe@", "zoe.txt", "bill", "Too high"))
    files = app.config["ROTA"].data.glob("rota.db*")
    assert [file.name for file in files if b"Too high" in file.read_bytes()] == []
    api_as()("GET", f"/queries/{second['key']}", status=404)
    assert holders(utcnow()) == {}


def test_a_walk_in_needs_no_email_and_search_finds_any_word(manager, api, api_as):
    made = api("POST", "/desk/walk-ins", QUERY | {"email": None}, 201)
    api_as()("POST", "/queries", QUERY | {"email": None}, 422)
    make.query()
    for words in ("ZOË high", f"%23{made['number']}"):
        assert [each["number"] for each in api("GET", f"/desk/queries?q={words}")["items"]] == [
            made["number"]
        ]


def test_a_receipt_out_of_hours_says_when_the_desk_opens(with_smtp):
    make.advisor("a", shifts=weekdays("09:00", "17:00"))
    estimates.refresh(at(1))
    make.query(at(2))
    assert "open again on Monday 1 January at 09:00 UTC" in outgoing_messages()[0].body


def test_the_api_gives_a_messages_kind_as_voice(held, api, api_as):
    query, _, _ = held
    answer(query, utcnow())
    public = api_as()("GET", f"/queries/{query.key}")["messages"]
    private = api("GET", f"/desk/queries/{query.number}")["messages"]
    assert [each["voice"] for each in public] == ["answer"]
    assert {each["voice"] for each in private} == {"answer", "staff_event"}
