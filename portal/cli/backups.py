"""`rota backup`, `rota restore` and `rota release`."""

import os
from pathlib import Path

import click

from portal.accounts import grant_checks, people
from portal.accounts.audit import COMMAND_LINE
from portal.cli.context import EmptyDatabase, application, connected, current_schema
from portal.cli.keys import describe_unreadable
from portal.clock import utcnow
from portal.errors import Conflict, Refusal
from portal.executor.sandbox import private_paths
from portal.ops import backup
from portal.runtime import installation
from portal.scheduler.actions import maintenance
from portal.scheduler.runs.admission import maintenance_windows
from portal.settings import load


def write(file: Path, with_key: bool) -> None:
    with connected():
        with current_schema():
            if not people.admin_exists():
                raise EmptyDatabase
        if with_key:
            installation.check_key()
        if os.path.isdir(file):  # or the whole folder would be hidden from sandboxes for good
            raise Refusal(f"Cannot write {file}: Is a directory.")
        _refuse_in_sight_of_sandboxes(file)
        # A process that is killed leaves its draft behind.
        private_paths.record_backup([file, backup.draft_of(file)], load().data)
        try:
            rows = backup.write(file, with_key)
        except OSError as error:
            raise Refusal(f"Cannot write {file}: {error.strerror}.") from None
    warning = " It holds the secret key, so keep it private." if with_key else ""
    click.echo(f"Wrote {rows:,} rows of {load().database()} to {file}.{warning}")


def _refuse_in_sight_of_sandboxes(file: Path) -> None:
    """A sandbox covers files as it starts, and a cover is lost when its file is replaced."""
    folder = os.path.realpath(file.parent)
    if names := grant_checks.teams_that_see(folder):
        raise Refusal(
            f"Cannot write {file}: A running command of the team {names[0]} could read it. "
            f"Choose another folder, or add {folder} to ROTA_SANDBOX_HIDE where it runs."
        )


def restore(file: Path, lost_key: bool = False) -> None:
    with connected(stall_limit=0):
        rows, unreadable = backup.restore(file, utcnow(), lost_key)
        installation.adopt_key()
    private_paths.record_backup([file], load().data)
    click.echo(
        f"Restored {rows:,} rows to {load().database()}. "
        "Scheduling is held: release it under System, or with `rota release`."
    )
    if unreadable:
        click.echo(describe_unreadable(unreadable))


def release() -> None:
    with application():
        windows = [each for each in maintenance_windows.coming(utcnow()) if each.after_restore]
        if not windows:
            raise Conflict(f"Scheduling is not held in {load().database()}.")
        maintenance.end(COMMAND_LINE, windows[0], utcnow())
    click.echo("Scheduling is released.")
