import pytest
import sqlalchemy as sa

from portal.db import db, transaction
from portal.outbox import mail, sending
from portal.outbox.models import OutgoingMessage
from tests.support.make import at
from tests.support.servers import answering


def only_message():
    db.session.expire_all()
    return db.session.scalars(sa.select(OutgoingMessage)).one()


def test_a_message_arrives_once_with_its_text_as_text(smtp):
    subject = "Zoë\r\nBcc: other@example.com =?utf-8?q?=0ABcc:_x@example.com?="
    mail.queue("a@example.com", subject, "Line\n.\nSecret link", at(0))
    assert [sending.send_next(at(0)), sending.send_next(at(days=1))] == [True, False]
    [message] = smtp.messages
    assert (smtp.recipients, message["Bcc"]) == (["a@example.com"], None)
    assert message.get_content().splitlines() == ["Line", ".", "Secret link"]
    assert (only_message().state, only_message().body) == ("sent", "")


def test_a_temporary_refusal_is_tried_again_later(smtp):
    smtp.refusals = ["451 Later"]
    mail.queue("a@example.com", "S", "B", at(0))
    assert [sending.send_next(at(second)) for second in (0, 4, 5)] == [True, False, True]
    assert len(smtp.messages) == 1


def test_a_final_refusal_is_kept_with_its_reason(smtp):
    smtp.refusals = ["550 No such user"]
    mail.queue("a@example.com", "S", "B", at(0))
    sending.send_next(at(0))
    assert (only_message().state, only_message().error) == (
        "failed",
        "The mail server refused the message (550): No such user",
    )


def test_a_change_that_fails_sends_nothing(smtp):
    with pytest.raises(KeyError), transaction():
        mail.queue("a@example.com", "S", "B", at(0))
        raise KeyError
    assert not sending.send_next(at(1))


def test_with_no_server_nothing_is_queued_and_admins_are_told(admin, browse_as):
    assert not mail.queue("a@example.com", "S", "B", at(0))
    assert "No mail server is set" in browse_as(admin).get("/people").text


def test_an_address_that_cannot_be_written_is_not_the_servers_fault(smtp):
    mail.queue("=?utf-8?q?a=0Ab?=@example.com", "S", "B", at(0))
    sending.send_next(at(0))
    assert only_message().state == "failed"


def test_text_that_is_not_ascii_needs_no_extension_of_the_server(smtp):
    mail.queue("a@bücher.example.com", "S", "Grüße", at(0))
    sending.send_next(at(0))
    [message] = smtp.messages
    assert smtp.recipients == ["a@xn--bcher-kva.example.com"]
    assert message.as_bytes().isascii() and message.get_content().strip() == "Grüße"


@pytest.mark.parametrize(
    ("greeting", "says"),
    [
        (b"421 down\r\n", "The mail server refused for now (421): down"),
        (b"554 caf\xc3\xa9\r\n", "The mail server refused (554): café"),
        (b"* OK IMAP\r\n", "It does not answer in SMTP."),
        (b"", "The server closed the connection"),
    ],
)
def test_a_server_that_turns_rota_away_is_described(app, monkeypatch, caplog, greeting, says):
    with answering(greeting, at_once=True) as port:
        monkeypatch.setattr(app.config["ROTA"], "smtp_url", f"smtp://127.0.0.1:{port}")
        mail.queue("mail@example.com", "S", "B", at(0))
        sending.send_next(at(0))
    assert only_message().state == "pending"
    assert says in only_message().problem
    assert "SMTP" in caplog.text  # the name of smtplib's own error


def test_the_recipient_is_taken_out_of_a_reply_and_of_the_log(smtp, caplog):
    smtp.refusals = ["550 <mail@example.com> is unknown"]
    mail.queue("mail@example.com", "S", "B", at(0))
    sending.send_next(at(0))
    reply = "<the recipient> is unknown"
    assert only_message().problem == f"The mail server refused the message (550): {reply}"
    assert reply in caplog.text
