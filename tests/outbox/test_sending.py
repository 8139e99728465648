"""Leases and retries of outgoing messages."""

import pytest
import sqlalchemy as sa

from portal.db import db, transaction
from portal.outbox import mail, sending
from portal.outbox.models import Channel, Deferred, OutgoingMessage, Undeliverable
from tests.outbox.test_mail import only_message
from tests.support.make import at
from tests.support.waiting import free_port

pytestmark = pytest.mark.usefixtures("with_smtp")


@pytest.fixture
def send_with(monkeypatch):
    """Queues one email, and sets the function that sends it."""

    def send_with(sender):
        monkeypatch.setitem(sending._SENDERS, Channel.EMAIL, sender)
        mail.queue("a@example.com", "S", "B", at(0), about="ticket 1")

    return send_with


def test_a_message_is_taken_again_only_when_its_lease_has_ended(send_with):
    def die(_message):
        raise SystemExit

    send_with(die)
    with pytest.raises(SystemExit):
        sending.send_next(at(0))
    assert not sending.send_next(at(239))
    with pytest.raises(SystemExit):
        sending.send_next(at(240))
    assert only_message().tries == 2


def test_a_stalled_worker_does_not_overwrite_the_result_of_the_next_try(app, send_with):
    def stall_on_the_first_try(message):
        if message.tries == 1:
            with app.app_context():  # another worker, which has its own session
                assert sending.send_next(at(minutes=5))
            raise Undeliverable("550 Too late")

    send_with(stall_on_the_first_try)
    assert sending.send_next(at(0))
    assert (only_message().state, only_message().error) == ("sent", None)


def test_a_message_may_be_erased_while_it_is_being_sent(app, send_with):
    def erase(_message):
        with app.app_context(), transaction():
            mail.delete_tagged(["ticket 1"])

    send_with(erase)
    assert sending.send_next(at(0))
    assert db.session.scalars(sa.select(OutgoingMessage.id)).all() == []


def test_the_delay_doubles_up_to_an_hour_and_the_message_fails_after_32_tries(send_with):
    def defer(_message):
        raise Deferred("451 Later")

    send_with(defer)
    now = at(0)
    delays = []
    while sending.send_next(now) and (retry_at := only_message().next_try_at):
        delays.append((retry_at - now).total_seconds())
        now = retry_at
    assert delays == [5, 10, 20, 40, 80, 160, 320, 640, 1280, 2560] + [3600] * 21
    assert (only_message().state, only_message().body) == ("failed", "B")


@pytest.mark.parametrize(("hours", "state"), [(23, "pending"), (24, "failed")])
def test_mail_outlasts_its_tries_for_a_day_while_the_server_is_down(send_with, hours, state):
    def refuse_connection(_message):
        raise ConnectionRefusedError

    send_with(refuse_connection)
    with transaction():
        only_message().tries = 100
    sending.send_next(at(hours=hours))
    assert only_message().state == state
    assert "refused the connection" in only_message().error


def test_mail_waits_while_its_server_is_down_and_is_not_given_up(app, monkeypatch):
    monkeypatch.setattr(app.config["ROTA"], "smtp_url", f"smtp://127.0.0.1:{free_port()}")
    for n in range(8):
        mail.queue("a@example.com", str(n), "B", at(0))
    assert sum(sending.send_next(at(0)) for _ in range(8)) == 5
    assert [sending.send_next(at(6)), sending.send_next(at(6))] == [True, False]
    assert set(db.session.scalars(sa.select(OutgoingMessage.state))) == {"pending"}
