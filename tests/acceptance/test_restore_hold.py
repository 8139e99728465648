import sqlalchemy as sa

from portal.db import db
from portal.outbox.models import OutgoingMessage
from tests.support.site import Client
from tests.support.waiting import until


def test_a_restored_rota_sends_no_mail_until_it_is_released(new_site, smtp_server):
    old, new = new_site("old"), new_site("new", ROTA_SMTP_URL=smtp_server.url)
    old.command("migrate")
    token = old.person("admin", "admin").token
    old.command("backup", new.folder / "backup.zip")
    new.command("restore", "backup.zip")
    new.up()
    api = Client(new.url, token)
    api.call("PUT", "/me/presence", {"presence": "on"})
    api.post("/queries", {"name": "C", "email": "c@example.com", "subject": "S", "body": "B"})
    # By the time that the worker has made the offer and a report, it has heard of the mail too.
    until(lambda: api.items("/me/assignments"))
    report = api.post("/reports", {"kind": "desk"})
    until(lambda: api.get(f"/reports/{report['id']}")["state"] == "done")
    with new.inside():
        assert (
            smtp_server.recipients,
            set(db.session.scalars(sa.select(OutgoingMessage.tries))),
        ) == (
            [],
            {0},
        )
    new.command("release")
    until(lambda: "c@example.com" in smtp_server.recipients)
