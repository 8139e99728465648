"""`rota key reset`: going on after the secret key was lost."""

import click

from portal.accounts import audit
from portal.cli.context import application
from portal.clock import utcnow
from portal.db import transaction
from portal.engine import heartbeats, installation
from portal.errors import Conflict


def reset() -> None:
    """Deletes nothing, so running it again with the old key undoes it."""
    with application(migrate=True, checked=False):
        heartbeats.forget_dead_neighbours()
        if heartbeats.alive():
            raise Conflict(
                "Rota is running on this database, so its key is not lost. "
                "Take the key from one of its processes, or stop them all first."
            )
        with transaction():
            if changed := installation.adopt_key():
                audit.record(audit.COMMAND_LINE, "system.key_reset", "the secret key", utcnow())
        unreadable = installation.count_unreadable()
    if changed:
        click.echo("The database now uses this secret key. Give every process the same one.")
    else:
        click.echo("The database already uses this secret key.")
    if unreadable:
        click.echo(describe_unreadable(unreadable))


def describe_unreadable(count: int) -> str:
    return (
        f"Stored values that this key cannot read: {count:,}. Set each team's secrets again, "
        "and make again each alert rule that has a webhook or Apprise address."
    )
