"""The `rota` command. Each subcommand imports what it needs when it runs, to start quickly."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from portal.cli import agent_commands, definition_commands, desk_commands, startup
from portal.cli.options import (
    capacity_option,
    data_option,
    host_option,
    port_option,
    token_option,
    url_option,
)
from portal.errors import Refusal

if TYPE_CHECKING:
    from portal.cli.remote import ApiClient

# These are spelt out here, as importing the models would slow every command's start.
_ROLES = ("admin", "developer", "operator", "viewer", "requester", "auditor", "manager", "advisor")


@click.group()
@click.version_option(package_name="rota")
def rota() -> None:
    """Rota: jobs go to machines, queries go to people."""


@rota.command()
@host_option
@port_option
@data_option
@capacity_option
@click.option("--demo", is_flag=True, help="Start with sample data, in a folder of its own.")
def up(host: str, capacity: int | None, demo: bool) -> None:
    """Run everything on this machine."""
    from portal.cli import up

    up.run(host, capacity, demo, run_command=main)


@rota.command()
@data_option
def migrate() -> None:
    """Bring the database's schema up to date."""
    from portal.cli import context

    with context.connected():
        context.migrate()
    click.echo("The database is up to date.")


@rota.command()
@host_option
@port_option
@data_option
@click.option("--fd", type=int, hidden=True)  # `rota up` hands over a listening socket
def web(host: str, fd: int | None) -> None:
    """Serve the portal and the API."""
    from portal.cli import web

    web.run(host, fd)


@rota.command()
@data_option
def scheduler() -> None:
    """Plan runs and fire timers."""
    from portal.cli import scheduler

    scheduler.run()


@rota.command()
@capacity_option
@data_option
@click.option("--pool", multiple=True, help="A pool to serve; may repeat.  [default: default]")
@click.option(
    "--only",
    type=click.Choice(["runs", "chores"]),
    help="Do only runs, or only chores: the desk, mail, reports and clean-up.  [default: both]",
)
def worker(
    capacity: int | None, pool: tuple[str, ...], only: Literal["runs", "chores"] | None
) -> None:
    """Run jobs and assign queries."""
    from portal.cli import worker

    worker.run(capacity, pool, only)


@rota.group()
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


@rota.group()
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


@rota.group()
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


@rota.command("next")
@click.argument("expression")
@click.option("--tz", default="UTC", show_default=True, metavar="ZONE")
@click.option("--after", metavar="ISO", help="With no offset, a time in ZONE.  [default: now]")
@click.option("--count", type=click.IntRange(1, 100_000), default=5, show_default=True)
def next_times(expression: str, tz: str, after: str | None, count: int) -> None:
    """Print when a cron expression fires."""
    from portal.cli import next_times

    next_times.run(expression, tz, after, count)


for command in (*definition_commands.COMMANDS, *agent_commands.COMMANDS, desk_commands.desk):
    rota.add_command(command)


@rota.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--without-key", is_flag=True, help="A restore then needs the same ROTA_SECRET_KEY.")
@data_option
def backup(file: Path, without_key: bool) -> None:
    """Write everything to one file. Rota may be running."""
    from portal.cli import backups

    backups.write(file, not without_key)


@rota.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--lost-key", is_flag=True, help="Restore even if no key decrypts the secrets.")
@data_option
def restore(file: Path, lost_key: bool) -> None:
    """Fill an empty database from a backup."""
    from portal.cli import backups

    backups.restore(file, lost_key)


@rota.group()
def key() -> None:
    """Manage the secret key."""


@key.command("reset")
@data_option
def reset_key() -> None:
    """Switch to a new secret key, after the old one was lost."""
    from portal.cli import keys

    keys.reset()


@rota.command()
@data_option
def release() -> None:
    """Resume scheduling after a restore."""
    from portal.cli import backups

    backups.release()


@rota.command()
@data_option
def rebuild() -> None:
    """Build derived data, such as the search indexes, again."""
    from portal.cli import rebuild

    rebuild.run()


@rota.group()
@url_option
@token_option
@click.pass_context
def jobs(context: click.Context, url: str, token: str) -> None:
    """Work with the jobs of a portal, from anywhere. JOB is a name, team/name or an id."""
    from portal.cli.remote import ApiClient

    context.obj = ApiClient(url, token)


@jobs.command("list")
@click.option("--team", metavar="NAME")
@click.option("--json", "as_json", is_flag=True)
@click.pass_obj
def list_jobs(client: "ApiClient", team: str | None, as_json: bool) -> None:
    """List the jobs."""
    client.list_jobs(team, as_json)


@jobs.command("run")
@click.argument("job")
@click.option("--wait", is_flag=True, help="Print the run's output, and exit with its exit code.")
@click.option(
    "--param", "-p", multiple=True, metavar="NAME=VALUE", help="A parameter's value; may repeat."
)
@click.option(
    "--env", multiple=True, metavar="NAME=VALUE", help="A variable for this run; may repeat."
)
@click.option("--timeout", type=float, metavar="SECONDS")
@click.option("--date", "business_date", metavar="DATE", help="The business date to run it for.")
@click.option(
    "--with-dependants", is_flag=True, default=None, help="Run its dependants for that date too."
)
@click.pass_obj
def run_job(
    client: "ApiClient",
    /,
    job: str,
    wait: bool,
    param: Sequence[str],
    env: Sequence[str],
    **options: object,
) -> None:
    """Run a job now, and print the run's number."""
    run_id = client.run(job, param, env, options)
    click.echo(run_id, err=wait)
    if wait:
        sys.exit(client.follow(run_id))


@jobs.command()
@click.argument("run", type=int)
@click.pass_obj
def follow(client: "ApiClient", run: int) -> None:
    """Print a run's output as it is written, and exit with its exit code."""
    sys.exit(client.follow(run))


@jobs.command()
@click.argument("job")
@click.option("--reason", default="")
@click.pass_obj
def pause(client: "ApiClient", job: str, reason: str) -> None:
    """Pause a job."""
    client.act(job, "pause", {"reason": reason})


@jobs.command()
@click.argument("job")
@click.pass_obj
def resume(client: "ApiClient", job: str) -> None:
    """Resume a job."""
    client.act(job, "resume", {})


def main(args: Sequence[str] | None = None) -> None:
    startup.begin()
    try:
        sys.exit(rota.main(args, prog_name="rota", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        message = error.format_message()
    except click.ClickException as error:
        message = f"rota: {' '.join(error.format_message().split())}"
    except Refusal as refusal:
        message = f"rota: {refusal.message}"
    except click.Abort:
        sys.exit(130)
    click.echo(message, err=True)
    sys.exit(2)
