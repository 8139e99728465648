"""`rota key reset`: switches a database to a new secret key, after the old one was lost."""

import click
import sqlalchemy as sa

from portal.accounts import audit, people
from portal.cli.context import EmptyDatabase, connected, upgraded_schema
from portal.clock import utcnow
from portal.db import db, transaction
from portal.errors import Conflict
from portal.runtime import heartbeats, installation
from portal.runtime.encryption import Installation
from portal.runtime.heartbeats import ProcessKind


def reset() -> None:
    """This deletes nothing, so running it again with the old key undoes it."""
    with connected():
        with upgraded_schema(), transaction():
            _require_used_and_stopped()
            if changed := installation.adopt_key():
                audit.record(audit.COMMAND_LINE, "system.key_reset", "the secret key", utcnow())
        unreadable = installation.count_unreadable()
    if changed:
        click.echo("The database now uses this secret key. Give every process the same one.")
    else:
        click.echo("The database already uses this secret key.")
    if unreadable:
        click.echo(describe_unreadable(unreadable))


def _require_used_and_stopped() -> None:
    if not (people.admin_exists() or db.session.scalar(sa.select(Installation.id))):
        raise EmptyDatabase
    heartbeats.mark_dead_local_processes()
    if any(each.kind is not ProcessKind.AGENT for each in heartbeats.alive()):
        raise Conflict(
            "Rota is running on this database, so its key is not lost. "
            "Take the key from one of its processes, or stop them all first."
        )


def describe_unreadable(count: int) -> str:
    return (
        f"Stored values that this key cannot read: {count:,}. Set each team's secrets and private alert addresses again, "
        "and make again each alert rule with a URL that is for every team or for the desk."
    )
