"""From an email to a ticket, and from the desk's email back."""

import re
from datetime import timedelta

import pytest
import sqlalchemy as sa

from portal.clock import utcnow
from portal.db import Model, db
from portal.desk import settings
from portal.desk.inbox import intake, mime, parsing, quarantine
from portal.desk.inbox_models import IncomingMail
from portal.desk.models import Query
from portal.desk.queries import advisor_actions, attachments, bounces, erasure, reminders, tickets
from portal.desk.queries.attachments import File
from portal.errors import TooMany
from portal.ops import retention
from tests.support import make
from tests.support.client import text_of
from tests.support.desk import answer, holders, start, text_after
from tests.support.email import bounce_of, receive, reply_to, ticket_from, write


def queries():
    db.session.expire_all()
    return db.session.scalars(sa.select(Query).order_by(Query.number)).all()


def from_customer(query):
    return [each.text for each in query.messages if each.kind == "customer" and each.text]


def stored():
    return str([db.session.execute(table.select()).all() for table in Model.metadata.sorted_tables])


@pytest.fixture
def asked(smtp):
    """A query that came by email, on which its advisor now waits for the customer."""
    advisor = make.advisor("a", utcnow())
    query = ticket_from(write(subject="My bill", Message_ID=f"<{'long' * 25}@example.com>"))
    holders(utcnow())
    question = advisor_actions.MessageText(text="Which month?")
    advisor_actions.wait_for_customer(
        *start(query, utcnow()), question, utcnow(), [File("ä.pdf", b"%")]
    )
    smtp.flush()
    return query, advisor


def test_a_new_email_is_a_query_whose_receipt_holds_none_of_its_words(smtp):
    query = ticket_from(write("Buy pills", "Re: Cheap pills", files=[("a", b"1"), ("b", b"2")]))
    assert (query.name, query.email) == ("Sample Customer", "customer@example.com")
    assert (query.subject, query.body, query.email_confirmed) == ("Cheap pills", "Buy pills", False)
    assert [each.file_name for each in query.messages] == ["a", "b"]
    [receipt] = smtp.flush()
    assert "pills" not in receipt.as_string()
    assert "reply to this email" in receipt.get_content()
    assert receipt["Auto-Submitted"] == "auto-replied"


def test_the_desks_email_is_a_reply_with_the_advisors_files(asked, smtp):
    query, _ = asked
    question = smtp.messages[1]
    assert question["Subject"] == f"Re: [Ticket {query.number}] My bill"
    assert f"In-Reply-To: <{'long' * 25}@example.com>".encode() in smtp.raw[1]
    assert [(f.get_filename(), f.get_content()) for f in question.iter_attachments()] == [
        ("ä.pdf", b"%")
    ]
    assert query.key not in question["Message-ID"]
    assert query.reply_token not in str(db.session.execute(sa.text("SELECT * FROM outbox")).all())
    assert db.session.scalar(sa.text("SELECT count(*) FROM outbox_files")) == 0


def test_email_about_a_query_from_the_form_is_one_thread(smtp):
    make.advisor("a", utcnow())
    query = make.query(utcnow())
    holders(utcnow())
    answer(query, utcnow())
    receipt, answered = smtp.flush()
    assert answered["In-Reply-To"] == receipt["Message-ID"]
    assert answered["Subject"] == f"Re: {receipt['Subject']}"
    assert "not by email" in receipt.get_content()  # nothing reads email at this desk


def test_a_reply_joins_its_ticket_proves_the_address_and_shows_no_token(asked, smtp, client):
    query, _ = asked
    raw = reply_to(smtp.messages[1], "March.", files=[("bill.pdf", b"%PDF")])
    assert ticket_from(raw) is query
    assert (query.state, query.email_confirmed) == ("waiting", True)
    page = client.get(f"/ticket/{query.key}").text
    assert "Which month?" in page.partition("Show the whole email")[2]
    assert query.reply_token not in page
    assert query.email_token not in page
    assert intake.receive(parsing.read(raw), utcnow())[1] is False
    assert from_customer(query) == ["March."]

    holders(utcnow())
    answer(query, utcnow())
    assert smtp.flush()[-1]["In-Reply-To"] == parsing.read(raw).message_id


def test_a_number_a_key_or_a_sender_matches_no_ticket(asked, smtp):
    query, _ = asked
    guesses = [
        write(subject=smtp.messages[1]["Subject"]),
        write(In_Reply_To=query.mail_ids[0]),
        write(f"rota-{'0' * 32} {query.key}", In_Reply_To=f"<rota.00000000.{'0' * 32}@localhost>"),
    ]
    assert all(ticket_from(raw) is not query for raw in guesses)
    assert (query.state, from_customer(query)) == ("awaiting_customer", [])
    assert not any(each.email_confirmed for each in queries())
    assert not any(query.key in each.get_content() for each in smtp.flush()[2:])


def test_a_token_in_the_text_counts_only_from_the_tickets_address(asked, smtp):
    query, _ = asked
    bare = {"In_Reply_To": None, "References": None}
    other = ticket_from(reply_to(smtp.messages[1], "Mine", sender="other@example.com", **bare))
    assert other is not query
    assert query.key not in other.full_body
    assert ticket_from(reply_to(smtp.messages[1], **bare)) is query


def test_a_reply_from_another_address_does_not_change_where_answers_go(asked, smtp):
    query, _ = asked
    assert ticket_from(reply_to(smtp.messages[1], sender="alias@example.com")) is query
    assert query.email == "customer@example.com"
    assert any("came from alias@example.com" in each.text for each in query.messages)
    assert not any("alias" in each.text for each in query.public_messages)


def test_a_disowned_ticket_takes_no_more_replies(smtp, client):
    query = make.query(utcnow())
    smtp.flush()
    text_after(client, f"/ticket/{query.key}/disown", {"token": query.email_token})
    assert ticket_from(reply_to(smtp.messages[0])) is not query


@pytest.mark.parametrize(
    "automatic",
    [
        lambda ours: reply_to(ours, "I am away", Auto_Submitted="auto-replied"),
        lambda ours: ours.as_bytes(),
        lambda ours: bounce_of(ours, "delayed"),
        bounce_of,
    ],
    ids=["out of office", "our own", "delay", "bounce"],
)
def test_automatic_email_reopens_proves_and_causes_nothing(asked, smtp, automatic):
    query, _ = asked
    assert receive(automatic(smtp.messages[1])).state == "ignored"
    assert [(each.state, each.email_confirmed) for each in queries()] == [
        ("awaiting_customer", False)
    ]
    assert len(smtp.flush()) == 2
    assert bool(query.bounce) == (automatic is bounce_of)


def test_a_robot_that_does_not_say_so_gets_five_receipts_a_day(smtp):
    for _ in range(7):
        receive(write("Your email is important to us"))
    assert len(smtp.flush()) == 5


def test_the_sixth_email_of_a_day_still_gets_its_answer(smtp):
    make.advisor("a", utcnow())
    *earlier, sixth = (ticket_from(write()) for _ in range(6))
    for query in earlier:
        tickets.cancel(query, utcnow())
    holders(utcnow())
    answer(sixth, utcnow())
    assert "a answered" in smtp.flush()[5].get_content()


def test_a_bounce_is_shown_to_the_advisor_until_they_have_seen_it(asked, smtp, browse_as):
    query, advisor = asked
    receive(bounce_of(smtp.messages[1]))
    browser = browse_as(advisor)
    assert "did not reach the customer. 552 5.2.2 Mailbox is full" in text_of(browser.get("/work"))
    assert "did not reach" not in text_after(browser, f"/work/bounces/{query.number}")
    assert "Mailbox is full" in browser.get(f"/desk/queries/{query.number}").text
    receive(reply_to(smtp.messages[1]))
    assert query.bounce is None


def test_a_refusal_by_our_own_mail_server_is_a_bounce_too(asked, smtp):
    query, advisor = asked
    tickets.reopen(query, utcnow())
    holders(utcnow())
    smtp.refusals.append("550 No such user")
    answer(query, utcnow())
    smtp.flush()
    with_the_same_address = make.query(utcnow(), email=query.email)
    for _ in range(2):
        bounces.note_refused_mail(utcnow())
    assert with_the_same_address.bounce is None
    assert bounces.unseen_by(advisor) == [query]
    assert sum("(550): No such user" in each.text for each in query.messages) == 1


def test_email_waits_for_room_in_a_full_line_and_keeps_its_order(manager, smtp, api):
    settings.change(manager, {"line_limit": 1}, utcnow())
    first = make.query(utcnow(), email=None)
    assert [receive(write(subject=name)).state for name in "ab"] == ["waiting"] * 2
    assert "line is full" in smtp.flush()[0].get_content()
    assert api("GET", "/desk/board")["email_waiting"] == 2
    assert not quarantine.take_next_waiting(utcnow())

    tickets.cancel(first, utcnow())
    assert receive(write(subject="c")).state == "waiting"
    with pytest.raises(TooMany):
        make.query(utcnow())
    settings.change(manager, {"line_limit": 9}, utcnow())
    while quarantine.take_next_waiting(utcnow()):
        pass
    assert [each.subject for each in queries()[1:]] == ["a", "b", "c"]
    assert api("GET", "/desk/inbox")["items"] == []


def test_a_reply_that_was_asked_for_gets_into_a_full_line(asked, manager, smtp):
    settings.change(manager, {"line_limit": 0}, utcnow())
    assert ticket_from(reply_to(smtp.messages[1])).state == "waiting"


def test_an_email_that_is_too_large_gives_its_text_and_its_sender_is_told(asked, smtp, monkeypatch):
    monkeypatch.setattr(parsing, "MAX_BYTES", 2 * 2**20)
    query = ticket_from(reply_to(smtp.messages[1], "The video", files=[("v.mp4", bytes(2**21))]))
    assert from_customer(query) == ["The video"]
    assert [each.file_name for each in query.messages if each.kind == "customer"] == [None]
    assert "over the limit of 2 MB" in query.public_messages[-1].text
    assert "over the limit of 2 MB" in smtp.flush()[-1].get_content()
    assert ticket_from(reply_to(smtp.messages[-1], "A smaller one")) is query


def test_files_beyond_a_tickets_limit_are_reported(smtp, monkeypatch):
    monkeypatch.setattr(attachments, "MAX_FILES", 2)
    query = ticket_from(write(files=[(name, b"x") for name in "abc"]))
    assert [each.file_name for each in query.messages] == ["a", "b", None]
    assert "at most 2 files" in smtp.flush()[-1].get_content()


def test_a_signatures_logo_is_kept_once(asked, smtp):
    for text in "ab":
        raw = reply_to(smtp.messages[1], text, files=[("logo.png", b"PNG")])
        query = ticket_from(
            raw.replace(b"Disposition: attachment", b"ID: <l>\r\nContent-Disposition: inline")
        )
    assert [each.file_name for each in query.messages if each.kind == "customer"] == [
        "logo.png",
        None,
    ]


def test_a_reply_that_looks_like_list_email_reopens_nothing_but_is_held(asked, smtp):
    query, _ = asked
    assert receive(reply_to(smtp.messages[1], List_Id="<all.example.com>")).state == "held"
    assert (query.state, query.email_confirmed, len(smtp.flush())) == (
        "awaiting_customer",
        False,
        2,
    )


def test_nobody_is_reminded_while_no_worker_reads_the_mailbox(asked, app, monkeypatch):
    monkeypatch.setattr(app.config["ROTA"], "imap_url", "imap://help:password@127.0.0.1:1")
    reminders.follow_up_silent_customers(utcnow() + timedelta(days=9))
    assert not asked[0].reminded


def test_a_token_in_a_forged_message_id_leads_no_reply_astray(asked, smtp):
    strangers, _ = asked
    forged = write(
        sender="victim@example.com", Message_ID=f"<x.rota.00000000.{strangers.reply_token}@x>"
    )
    victims = ticket_from(forged)
    assert strangers.reply_token not in smtp.flush()[-1].as_string()
    assert ticket_from(reply_to(smtp.messages[-1])) is victims


def test_a_held_reply_keeps_its_ticket_from_closing(asked, smtp, manager, browse_as, monkeypatch):
    query, _ = asked
    monkeypatch.setattr(mime, "MAX_PARTS", 2)
    record = receive(reply_to(smtp.messages[1], "In parts", files=[("a", b"1"), ("b", b"2")]))
    assert (record.state, record.query_number) == ("held", query.number)
    assert "member of staff will look at it" in smtp.flush()[-1].get_content()
    reminders.follow_up_silent_customers(utcnow() + timedelta(days=9))
    assert not query.reminded

    staff = browse_as(manager)
    assert "could not take 1 email" in text_of(staff.get("/desk")).replace("  ", " ")
    assert b"In parts" in staff.get(f"/desk/inbox/{record.id}/original").data
    assert staff.submit(f"/desk/inbox/{record.id}/take").status_code == 409
    assert "is dismissed" in text_after(staff, f"/desk/inbox/{record.id}/dismiss")
    assert staff.submit(f"/desk/inbox/{record.id}/dismiss").status_code == 409
    reminders.follow_up_silent_customers(utcnow() + timedelta(days=9))
    assert query.reminded


def test_a_manager_can_take_what_was_set_aside_once(api):
    for raw in (write(sender=None), write(Precedence="bulk")):
        path = f"/desk/inbox/{receive(raw).id}/take"
        assert api("POST", path)["state"] == "taken"
        api("POST", path, status=409)
    assert [each.email for each in queries()] == [None, "customer@example.com"]


def test_a_flood_from_one_sender_is_held_and_not_answered(smtp, monkeypatch):
    monkeypatch.setattr(intake, "MAX_NEW_QUERIES", 2)
    monkeypatch.setattr(intake, "MAX_FROM_ONE_AUTHOR", 5)
    states = [receive(write(Reply_To=f"{name}@example.com")).state for name in "aaabcd"]
    assert states == ["taken", "taken", "held", "taken", "taken", "held"]
    assert len(smtp.flush()) == 4


def test_replies_that_wait_keep_their_order_and_need_no_room_once_the_ticket_is_open(
    asked, smtp, manager
):
    query, _ = asked
    tickets.cancel(query, utcnow())
    settings.change(manager, {"line_limit": 0}, utcnow())
    first, _ = (receive(reply_to(smtp.messages[1], text)) for text in "12")
    quarantine.take(manager, first, utcnow())
    receive(reply_to(smtp.messages[1], "3"))
    while quarantine.take_next_waiting(utcnow()):
        pass
    assert from_customer(query) == ["1", "2", "3"]


def test_after_a_reply_the_first_link_can_still_say_no(smtp, client):
    query = make.query(utcnow())
    token = query.email_token
    receive(reply_to(smtp.flush()[0], "I never sent this"))
    page = client.get(f"/ticket/{query.key}?confirm={token}").text
    assert ("Remove my address" in page, "Yes, I sent it" in page) == (True, False)
    text_after(client, f"/ticket/{query.key}/disown", {"token": token})
    assert query.email is None


def test_automatic_email_cannot_use_up_the_room_for_held_email(app, monkeypatch):
    for name in ("MAX_KEPT_BYTES", "MAX_IGNORED_BYTES"):
        monkeypatch.setattr(intake, name, 500)
    assert [bool(receive(write(Precedence="bulk")).size) for _ in range(2)] == [True, False]
    assert receive(write(sender=None)).size


def test_an_email_on_no_ticket_can_be_erased_even_after_it_is_dismissed(manager, smtp, api):
    settings.change(manager, {"line_limit": 0}, utcnow())
    path = f"/desk/inbox/{receive(write()).id}/dismiss"
    assert [api("POST", path, {"erase": erase})["state"] for erase in (False, True)] == [
        "dismissed",
        "erased",
    ]
    assert "customer@" not in stored()


def test_a_fault_in_taking_an_email_holds_it_and_leaves_nothing_else(app, monkeypatch):
    monkeypatch.setattr(tickets.emails, "send_receipt", lambda *_: 1 / 0)
    record = receive(write())
    assert (record.state, queries()) == ("held", [])
    assert "ZeroDivisionError" in record.reason


def test_past_its_store_the_desk_records_nothing(app, monkeypatch):
    monkeypatch.setattr(intake, "MAX_KEPT_BYTES", 10)
    with pytest.raises(intake.StoreIsFull):
        receive(write(sender=None))
    assert db.session.scalar(sa.select(IncomingMail)) is None


def test_erasure_covers_email_and_it_does_not_come_back(asked, smtp, manager, app):
    query, _ = asked
    raw = reply_to(smtp.messages[1], "Secret words", files=[("secret.pdf", b"Secret file")])
    receive(raw)
    receive(reply_to(smtp.messages[1], "Secret holiday", Auto_Submitted="auto-replied"))
    receive(write("Secret list", "Secret subject", Precedence="bulk"))
    receive(bounce_of(smtp.messages[1]))
    erasure.erase(manager, query, erasure.Erasure(), utcnow())
    assert not re.search("(?i)secret[ .]|customer@|sample|my bill|which month|longlong", stored())
    files = app.config["ROTA"].data.glob("rota.db*")
    assert [file.name for file in files if b"Secret words" in file.read_bytes()] == []
    assert receive(raw).state == "erased"
    assert len(queries()) == 1


def test_a_strangers_ticket_does_not_erase_the_email_of_the_address_that_it_names(manager):
    record = receive(write(Precedence="bulk"))
    erasure.erase(manager, make.query(), erasure.Erasure(), utcnow())
    assert record.state == "ignored"


def test_old_email_is_forgotten_with_its_ticket(asked, smtp, manager):
    query, _ = asked
    tickets.cancel(query, utcnow())
    held = receive(write(sender=None))
    receive(write("A newsletter", Precedence="bulk"))
    retention.change(manager, retention.Retention(queries=30), utcnow())
    retention.clean_up(utcnow() + timedelta(days=40))
    assert not re.search("customer@|newsletter", stored())
    assert held.state == "held"
    erasure.erase(manager, make.query(), erasure.Erasure(mail=True), utcnow())
    assert sorted(db.session.scalars(sa.select(IncomingMail.state))) == ["erased", "erased", "held"]
