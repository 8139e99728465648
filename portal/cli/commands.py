"""The `rota` command. Each subcommand imports what it needs when it runs, to start quickly."""

import sys
from collections.abc import Sequence
from typing import Literal

import click

from portal.cli import (
    account_commands,
    agent_commands,
    data_commands,
    definition_commands,
    desk_commands,
    job_commands,
    startup,
    usage_errors,
)
from portal.cli.options import capacity_option, data_option, host_option, port_option
from portal.errors import Refusal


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


@rota.command("next")
@click.argument("expression")
@click.option("--tz", default="UTC", show_default=True, metavar="ZONE")
@click.option("--after", metavar="ISO", help="With no offset, a time in ZONE.  [default: now]")
@click.option("--count", type=click.IntRange(1, 100_000), default=5, show_default=True)
def next_times(expression: str, tz: str, after: str | None, count: int) -> None:
    """Print when a cron expression fires."""
    from portal.cli import next_times

    next_times.run(expression, tz, after, count)


for command in (
    *account_commands.COMMANDS,
    *agent_commands.COMMANDS,
    *data_commands.COMMANDS,
    *definition_commands.COMMANDS,
    desk_commands.desk,
    job_commands.jobs,
):
    rota.add_command(command)


def main(args: Sequence[str] | None = None) -> None:
    startup.begin()
    try:
        sys.exit(rota.main(args, prog_name="rota", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        message = error.format_message()
    except click.ClickException as error:
        message = f"rota: {usage_errors.describe(error)}"
    except Refusal as refusal:
        message = f"rota: {refusal.message}"
    except click.Abort:
        sys.exit(130)
    click.echo(message, err=True)
    sys.exit(2)
