"""The commands under `rota jobs`."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from portal.cli.options import token_option, url_option

if TYPE_CHECKING:
    from portal.cli.remote import ApiClient


@click.group()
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
