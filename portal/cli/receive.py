"""`rota desk receive`, to which a mail server pipes each email for the desk."""

import os
import sys
from typing import BinaryIO

import click
import sqlalchemy as sa

from portal.cli import context
from portal.clock import utcnow
from portal.db import db
from portal.desk.inbox import intake, parsing
from portal.desk.inbox_models import MailState
from portal.errors import Invalid, Refusal


def run(source: BinaryIO) -> None:
    raw = source.read(parsing.MAX_BYTES + 1)
    while source.read(2**20):  # a mail server takes a closed pipe for a failure
        pass
    if not raw.strip():
        raise Invalid("There is no email on standard input.")
    try:
        click.echo(_receive(raw))
    except Exception as error:
        # With any other status, the mail server would return the email to its sender for good.
        is_plain = isinstance(error, Refusal | intake.StoreIsFull)
        cause = error if is_plain else f"An internal error ({type(error).__name__})."
        click.echo(f"rota: The email was not taken, and should be tried again. {cause}", err=True)
        sys.exit(os.EX_TEMPFAIL)


def _receive(raw: bytes) -> str:
    with context.connected():
        # A mail server runs this as another account, with another default data folder. Email must
        # not vanish into a new database there.
        if not sa.inspect(db.engine).get_table_names():
            raise context.EmptyDatabase
        context.check_installation()
        record, is_new = intake.receive(parsing.read(raw), utcnow())
        if not is_new:
            return "This email has been received before."
        if record.state is MailState.TAKEN:
            return f"The email is on ticket {record.query_number}."
        return f"The email is set aside. {record.reason}"
