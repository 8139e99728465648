from email import message_from_bytes, policy

import pytest
import sqlalchemy as sa
from aiosmtpd.controller import Controller

from portal.db import db, transaction
from portal.outbox import mail, sending
from portal.outbox.models import OutgoingMessage
from tests.support.make import at
from tests.support.waiting import free_port


class Mailbox:
    def __init__(self):
        self.messages = []
        self.refusals = []

    async def handle_DATA(self, server, session, envelope):
        if self.refusals:
            return self.refusals.pop(0)
        self.messages.append(
            (envelope.rcpt_tos, message_from_bytes(envelope.content, policy=policy.default))
        )
        return "250 OK"


@pytest.fixture
def mailbox(app, monkeypatch):
    mailbox = Mailbox()
    server = Controller(mailbox, hostname="127.0.0.1", port=free_port())
    server.start()
    monkeypatch.setattr(app.config["ROTA"], "smtp_url", f"smtp://127.0.0.1:{server.port}")
    yield mailbox
    server.stop()


def only_message():
    db.session.expire_all()
    return db.session.scalars(sa.select(OutgoingMessage)).one()


def test_a_message_arrives_once_with_its_text_as_text(mailbox):
    subject = "Zoë\r\nBcc: other@example.com =?utf-8?q?=0ABcc:_x@example.com?="
    mail.queue("a@example.com", subject, "Line\n.\nSecret link", at(0))
    assert [sending.send_next(at(0)), sending.send_next(at(days=1))] == [True, False]
    [(recipients, message)] = mailbox.messages
    assert (recipients, message["Bcc"]) == (["a@example.com"], None)
    assert message.get_content().splitlines() == ["Line", ".", "Secret link"]
    assert (only_message().state, only_message().body) == ("sent", "")


def test_a_temporary_refusal_is_tried_again_later(mailbox):
    mailbox.refusals = ["451 Later"]
    mail.queue("a@example.com", "S", "B", at(0))
    assert [sending.send_next(at(second)) for second in (0, 4, 5)] == [True, False, True]
    assert len(mailbox.messages) == 1


def test_a_final_refusal_is_kept_with_its_reason(mailbox):
    mailbox.refusals = ["550 No such user"]
    mail.queue("a@example.com", "S", "B", at(0))
    sending.send_next(at(0))
    assert (only_message().state, only_message().error) == ("failed", "550 No such user")


def test_a_change_that_fails_sends_nothing(mailbox):
    with pytest.raises(KeyError), transaction():
        mail.queue("a@example.com", "S", "B", at(0))
        raise KeyError
    assert not sending.send_next(at(1))


def test_with_no_server_nothing_is_queued_and_admins_are_told(admin, browse_as):
    assert not mail.queue("a@example.com", "S", "B", at(0))
    assert "No mail server is set" in browse_as(admin).get("/people").text


def test_an_address_that_cannot_be_written_is_not_the_servers_fault(mailbox):
    mail.queue("=?utf-8?q?a=0Ab?=@example.com", "S", "B", at(0))
    sending.send_next(at(0))
    assert only_message().state == "failed"


def test_text_that_is_not_ascii_needs_no_extension_of_the_server(mailbox):
    mail.queue("a@bücher.example.com", "S", "Grüße", at(0))
    sending.send_next(at(0))
    [(recipients, message)] = mailbox.messages
    assert recipients == ["a@xn--bcher-kva.example.com"]
    assert message.as_bytes().isascii() and message.get_content().strip() == "Grüße"
