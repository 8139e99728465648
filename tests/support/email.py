"""Email as customers send it, and a mail server that keeps what Rota sends."""

from email import message_from_bytes, policy
from email.message import EmailMessage
from email.utils import make_msgid

from aiosmtpd.controller import Controller

from portal.clock import utcnow
from portal.db import db
from portal.desk.inbox import intake, parsing
from portal.desk.models import Query
from portal.outbox import sending
from tests.support.waiting import free_port

CUSTOMER = "Sample Customer <customer@example.com>"


def write(text="Please help.", subject="Help", sender=CUSTOMER, files=(), html=None, **headers):
    """Returns an email's bytes. In a header's name, write _ for -."""
    message = EmailMessage()
    usual = {"From": sender, "To": "help@example.com", "Subject": subject}
    usual |= {"Message_ID": make_msgid(domain="example.com"), "Date": utcnow()}
    for name, value in (usual | headers).items():
        if value is not None:
            message.set_raw(name.replace("_", "-"), str(value))
    message.set_content(html or text, subtype="html" if html else "plain")
    for name, data in files:
        message.add_attachment(data, "application", "octet-stream", filename=name)
    return message.as_bytes(policy=policy.SMTPUTF8.clone(refold_source="none"))


def reply_to(ours, text="Thank you.", **more):
    """Answers one of Rota's emails as Gmail would, with all of it quoted."""
    quoted = "".join(f"> {line}\n" for line in ours.get_body().get_content().splitlines())
    attribution = f"On Mon, 4 Jan 2027 at 09:12, Help desk <\n{ours['From']}> wrote:"
    thread = {
        "subject": f"Re: {ours['Subject']}",
        "In_Reply_To": ours["Message-ID"],
        "References": f"{ours['References'] or ''} {ours['Message-ID']}".strip(),
    }
    return write(f"{text}\n\n{attribution}\n\n{quoted}", **thread | more)


def bounce_of(ours, action="failed"):
    """A delivery report as Postfix writes one."""
    return (
        "From: MAILER-DAEMON@mail.example.com\nSubject: Undelivered Mail Returned to Sender\n"
        f"Message-ID: {make_msgid(domain='example.com')}\n"
        'Content-Type: multipart/report; report-type=delivery-status; boundary="b"\n\n'
        "--b\n\nYour message could not be delivered.\n"
        "--b\nContent-Type: message/delivery-status\n\nReporting-MTA: dns; mail.example.com\n\n"
        f"Action: {action}\nStatus: 5.2.2\nDiagnostic-Code: smtp; 552 5.2.2 Mailbox is full\n\n"
        f"--b\nContent-Type: message/rfc822\n\n{ours.as_string()}\n--b--\n"
    ).encode()


def receive(raw, now=None):
    return intake.receive(parsing.read(raw), now or utcnow())[0]


def ticket_from(raw, now=None):
    record = receive(raw, now)
    assert record.state == "taken", record.reason
    db.session.expire_all()
    return db.session.get(Query, record.query_number)


class SmtpServer:
    """`options` are aiosmtpd's. Each of `refusals` is the reply to one message."""

    def __init__(self, **options):
        self.messages, self.raw, self.recipients, self.refusals = [], [], [], []
        self.port = free_port()
        self._controller = Controller(self, hostname="127.0.0.1", port=self.port, **options)
        self._controller.start()
        self.url, self.stop = f"smtp://127.0.0.1:{self.port}", self._controller.stop

    async def handle_DATA(self, server, session, envelope):
        if self.refusals:
            return self.refusals.pop(0)
        self.recipients += envelope.rcpt_tos
        self.raw.append(envelope.content)
        self.messages.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"

    def flush(self, now=None):
        """Sends all that is queued, as a worker would, and returns every email so far."""
        while sending.send_next(now or utcnow()):
            pass
        return self.messages
