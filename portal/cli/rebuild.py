"""`rota rebuild`."""

import click

from portal import derived_data
from portal.accounts import people
from portal.accounts.audit import COMMAND_LINE
from portal.cli.context import EmptyDatabase, application
from portal.clock import utcnow
from portal.timetable.words import listed


def run() -> None:
    with application():
        if not people.admin_exists():
            raise EmptyDatabase
        derived_data.rebuild(COMMAND_LINE, utcnow())
    titles = listed([kind.title for kind in derived_data.KINDS])
    click.echo(f"A scheduler will rebuild {titles}. The System page shows the progress.")
