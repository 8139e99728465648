"""Reading a mailbox on a real IMAP server."""

import json
from datetime import timedelta
from urllib.parse import parse_qsl

import pytest
import sqlalchemy as sa
from imapclient import SEEN, IMAPClient

from portal.clock import utcnow
from portal.db import db
from portal.desk.inbox import imap_reader, intake, parsing, quarantine
from portal.desk.models import Query
from portal.desk.queries import erasure, mailbox_health
from tests.support.email import receive, write
from tests.support.servers import answering


@pytest.fixture
def mailbox(app, dovecot, monkeypatch):
    mailbox = dovecot.new_mailbox()
    monkeypatch.setattr(app.config["ROTA"], "imap_url", mailbox.url())
    return mailbox


def read():
    """Reads as a newly started worker does, and returns the subjects of all queries."""
    reader = imap_reader.Reader()
    while reader.step() == 0:
        pass
    reader.close()
    db.session.expire_all()
    return list(db.session.scalars(sa.select(Query.subject).order_by(Query.number)))


def test_email_is_taken_in_order_and_marked_as_read(mailbox, monkeypatch):
    monkeypatch.setattr(imap_reader, "BATCH", 2)
    assert read() == []
    mailbox.deliver(*(write(subject=name) for name in "abcde"))
    assert read() == read() == list("abcde")
    assert (mailbox.count(), mailbox.count("UNSEEN")) == (5, 0)


@pytest.mark.parametrize("backend", ["sqlite"])
def test_only_old_email_that_someone_has_read_is_left_alone(mailbox):
    last_year = utcnow() - timedelta(days=365)
    mailbox.deliver(write(subject="old and read"), flags=[SEEN], msg_time=last_year)
    mailbox.deliver(write(subject="old"), msg_time=last_year)
    assert read() == ["old"]
    mailbox.deliver(write(subject="moved in"), flags=[SEEN], msg_time=last_year)
    assert read() == ["old", "moved in"]


def test_a_new_uidvalidity_repeats_nothing_and_misses_nothing(mailbox, app, monkeypatch, manager):
    with mailbox.opened() as client:
        client.create_folder("Hilfe für Kunden")
    monkeypatch.setattr(app.config["ROTA"], "imap_url", mailbox.url(folder := "Hilfe für Kunden"))
    mailbox.deliver(write(subject="a"), write(subject="b", Message_ID=None), folder=folder)
    assert read() == ["a", "b"]
    later = utcnow() + timedelta(seconds=2)
    mailbox.deliver(write(subject="c"), folder=folder, flags=[SEEN], msg_time=later)
    erasure.erase(
        manager,
        db.session.scalar(sa.select(Query).filter_by(subject="a")),
        erasure.Erasure(),
        utcnow(),
    )
    mailbox.renumber(folder)
    assert read() == read() == ["Erased on request", "b", "c"]
    assert (mailbox.count(folder=folder), mailbox.count("SUBJECT a", folder)) == (2, 0)


def test_an_erasure_deletes_every_copy_in_the_mailbox_and_nothing_else(mailbox, manager):
    raw = write(subject="private")
    mailbox.deliver(raw, raw, write(subject="other", sender="other@example.com"))
    assert read() == ["private", "other"]
    with mailbox.opened() as client:
        client.select_folder("INBOX")
        client.delete_messages([3])  # a person has marked it, and may think again
    erasure.erase(
        manager,
        db.session.scalar(sa.select(Query).filter_by(subject="private")),
        erasure.Erasure(),
        utcnow(),
    )
    read()
    assert (mailbox.count(), mailbox.count("SUBJECT other")) == (1, 1)


@pytest.mark.parametrize(
    "step", [(intake, "receive"), (imap_reader.Reader, "_fetch"), (IMAPClient, "add_flags")]
)
def test_a_crash_at_any_step_leaves_each_email_taken_once(mailbox, monkeypatch, step):
    mailbox.deliver(write(subject="a"), write(subject="b"))
    real = getattr(*step)

    def crash(*args, **options):
        real(*args, **options)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(*step, crash)
        read()
    assert read() == ["a", "b"]


@pytest.mark.parametrize("backend", ["sqlite"])
def test_an_erasure_finds_the_original_after_the_servers_name_changes(
    mailbox, app, monkeypatch, manager
):
    mailbox.deliver(write())
    read()
    monkeypatch.setattr(
        app.config["ROTA"], "imap_url", mailbox.url().replace("127.0.0.1", "localhost")
    )
    assert read() == ["Help"]
    erasure.erase(manager, db.session.scalar(sa.select(Query)), erasure.Erasure(), utcnow())
    read()
    assert mailbox.count() == 0


@pytest.mark.parametrize("backend", ["sqlite"])
def test_an_email_that_also_came_by_the_pipe_is_taken_once(mailbox):
    mailbox.deliver(raw := write())
    receive(raw.replace(b"\r\n", b"\n"))
    assert read() == ["Help"]


@pytest.mark.parametrize("backend", ["sqlite"])
def test_only_the_start_of_a_huge_email_is_read(mailbox, monkeypatch):
    monkeypatch.setattr(parsing, "MAX_BYTES", 2 * 2**20)
    mailbox.deliver(write(subject="huge", files=[("a", bytes(3 * 2**20))]), write(subject="next"))
    assert read() == ["huge", "next"]


def test_an_email_that_the_server_will_not_give_holds_up_no_other(mailbox):
    mailbox.deliver(write(subject="a"), write(subject="b"))
    [file] = (f for f in mailbox.files() if b"Subject: a" in f.read_bytes())
    file.chmod(0)
    reader = imap_reader.Reader()
    for _ in range(imap_reader.FETCH_TRIES + 1):
        reader.step()
    reader.close()
    assert (read(), quarantine.counts(), mailbox.count("UNSEEN")) == (["b"], {"held": 1}, 1)
    for file in mailbox.files():
        file.chmod(0o600)
    assert (read(), quarantine.counts()) == (["b", "a"], {})


@pytest.mark.parametrize("backend", ["sqlite"])
@pytest.mark.parametrize(
    ("wrong", "problem"),
    [
        ({"password": "not this"}, "refused the user and password"),
        ({"folder": "Nowhere"}, "would not open the folder Nowhere: Mailbox doesn't exist"),
        ({"tls": True}, "add it or the authority that issued it to ROTA_CA_FILE"),
    ],
)
def test_a_problem_is_on_the_board_until_it_is_over(
    mailbox, app, dovecot, monkeypatch, api, wrong, problem
):
    mailbox.deliver(write())
    monkeypatch.setattr(app.config["ROTA"], "imap_url", mailbox.url(**wrong))
    assert read() == []
    shown = api("GET", "/desk/board")["mailbox_problem"]
    assert problem in shown
    assert "not this" not in shown
    monkeypatch.setattr(app.config["ROTA"], "imap_url", mailbox.url(tls=True))
    monkeypatch.setattr(app.config["ROTA"], "ca_file", dovecot.ca_file)
    assert read() == ["Help"]
    assert api("GET", "/desk/board")["mailbox_problem"] is None


@pytest.mark.parametrize("backend", ["sqlite"])
@pytest.mark.parametrize(
    ("greeting", "problem"),
    [
        (b"* BYE Too many connections\r\n", "The server refused: Too many connections"),
        (b"220 mail ESMTP\r\n", "The server does not answer in IMAP."),
        (b"", "The server closed the connection"),
    ],
)
def test_a_server_that_turns_rota_away_is_described(app, monkeypatch, greeting, problem):
    with answering(greeting, at_once=True) as port:
        monkeypatch.setattr(app.config["ROTA"], "imap_url", f"imap://me:pw@127.0.0.1:{port}")
        imap_reader.Reader().step()
    assert problem in mailbox_health.problem(utcnow())


@pytest.mark.parametrize("backend", ["sqlite"])
def test_oauth_keeps_the_newest_refresh_token(mailbox, app, token_provider, monkeypatch):
    asked = []

    def issue(request):
        asked.append(form := dict(parse_qsl(request.body.decode())))
        if form.get("refresh_token") == "revoked":
            return 400, {}, b'{"error": "invalid_grant"}'
        return (
            200,
            {},
            json.dumps({"access_token": "good", "refresh_token": f"r{len(asked)}"}).encode(),
        )

    def introspect(request):
        is_good = b"token=good" in request.body
        owner = {"active": True, "email": mailbox.user} if is_good else {"active": False}
        return 200, {"Content-Type": "application/json"}, json.dumps(owner).encode()

    token_provider.answers = {"/token": issue, "/introspect": introspect}
    config = app.config["ROTA"]
    monkeypatch.setattr(config, "imap_url", mailbox.url(password=""))
    monkeypatch.setattr(config, "imap_token_url", f"{token_provider.url}/token")
    monkeypatch.setattr(config, "imap_client_id", "rota")
    mailbox.deliver(write())
    for configured in (None, "first", "first", "revoked"):
        monkeypatch.setattr(config, "imap_refresh_token", configured)
        assert read() == ["Help"]
    assert asked[0] == {"grant_type": "client_credentials", "client_id": "rota"}
    assert [form["refresh_token"] for form in asked[1:]] == ["first", "r2", "revoked"]
    assert "invalid_grant" in mailbox_health.problem(utcnow())
