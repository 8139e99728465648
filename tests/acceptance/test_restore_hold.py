import sqlalchemy as sa
from aiosmtpd.controller import Controller

from portal.db import db
from portal.outbox.models import OutgoingMessage
from tests.support.site import Client
from tests.support.waiting import free_port, until


def test_a_restored_rota_sends_no_mail_until_it_is_released(new_site):
    received = []

    class Mailbox:
        async def handle_DATA(self, _server, _session, envelope):
            received.extend(envelope.rcpt_tos)
            return "250 OK"

    smtp = Controller(Mailbox(), hostname="127.0.0.1", port=free_port())
    old, new = new_site("old"), new_site("new", ROTA_SMTP_URL=f"smtp://127.0.0.1:{smtp.port}")
    old.command("migrate")
    token = old.person("admin", "admin").token
    old.command("backup", new.folder / "backup.zip")
    new.command("restore", "backup.zip")
    smtp.start()
    try:
        new.up()
        api = Client(new.url, token)
        api.call("PUT", "/me/presence", {"presence": "on"})
        api.post("/queries", {"name": "C", "email": "c@example.com", "subject": "S", "body": "B"})
        # By the time that the worker has made the offer and a report, it has heard of the mail too.
        until(lambda: api.items("/me/assignments"))
        report = api.post("/reports", {"kind": "desk"})
        until(lambda: api.get(f"/reports/{report['id']}")["state"] == "done")
        with new.inside():
            assert (received, set(db.session.scalars(sa.select(OutgoingMessage.tries)))) == (
                [],
                {0},
            )
        new.command("release")
        until(lambda: "c@example.com" in received)
    finally:
        smtp.stop()
