"""The commands for accounts: `rota user`, `rota team` and `rota token`."""

import sys
from collections.abc import Sequence

import click

from portal.cli.options import data_option

# These are spelt out here, as importing the models would slow every command's start.
_ROLES = ("admin", "developer", "operator", "viewer", "requester", "auditor", "manager", "advisor")


@click.group()
def user() -> None:
    """Add people and reset their passwords."""


@user.command("add")
@click.argument("email")
@click.option(
    "--role",
    type=click.Choice(_ROLES, case_sensitive=False),
    multiple=True,
    required=True,
    help="A role to give the person; may repeat.",
)
@click.option(
    "--team",
    multiple=True,
    help="A team to join, which is made if it is new; may repeat. NAME:ROLE gives a narrower role there.",
)
@click.option("--name", default="", help="The person's name, as others see it.")
@click.option("--password-stdin", is_flag=True, help="Read a password from stdin; make no link.")
@data_option
def add_user(
    email: str, role: tuple[str, ...], team: tuple[str, ...], name: str, password_stdin: bool
) -> None:
    """Make an account, and print its invitation link."""
    from portal.cli import accounts

    password = sys.stdin.readline().rstrip("\r\n") if password_stdin else None
    accounts.add_user(email, name, role, team, password)


@user.command("reset")
@click.argument("email")
@data_option
def reset_user(email: str) -> None:
    """Print a new link with which to set a password."""
    from portal.cli import accounts

    accounts.reset_user(email)


@click.group()
def team() -> None:
    """Let teams run commands."""


@team.command("grant")
@click.argument("name")
@click.option("--pool", default="default", show_default=True)
@click.option("--folder", multiple=True, metavar="PATH", help="Add it to the sandbox, read-only.")
@click.option(
    "--writable-folder", multiple=True, metavar="PATH", help="Add it to the sandbox, writable."
)
@click.option("--account", help="Use this OS account, and no sandbox. The worker must be root.")
@click.option(
    "--worker-account",
    is_flag=True,
    help="Use the worker's own account, and no sandbox. That gives the team an admin's power.",
)
@data_option
def grant_team(
    name: str,
    pool: str,
    folder: Sequence[str],
    writable_folder: Sequence[str],
    account: str | None,
    worker_account: bool,
) -> None:
    """Let a team run commands in a pool, in a sandbox unless you name an account.

    This replaces the team's grant in that pool, with its folders.
    """
    from portal.cli import accounts

    accounts.grant_team(name, pool, account, worker_account, folder, writable_folder)


@click.group()
def token() -> None:
    """Make API tokens."""


@token.command("create")
@click.argument("email")
@click.option(
    "--scope",
    type=click.Choice(["read", "run", "full"], case_sensitive=False),
    default="full",
    show_default=True,
)
@click.option("--team", metavar="NAME", help="The one team that it is for.  [default: all]")
@click.option("--days", type=int, metavar="N", help="Days until it expires.  [default: never]")
@click.option("--label", default="Made on the command line", help="What it is for.")
@data_option
def create_token(email: str, **options: object) -> None:
    """Print a new API token for a person, or for a service account such as service:web/ci."""
    from portal.cli import accounts

    accounts.create_token(email, options)


COMMANDS = (user, team, token)
