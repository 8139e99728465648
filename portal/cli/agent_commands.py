"""The commands for agents: `rota agent` and `rota agent-token`."""

import click

from portal.cli.options import capacity_option, data_option, url_option


@click.command()
@url_option
@click.option(
    "--token",
    envvar="ROTA_AGENT_TOKEN",
    default="",
    help="A one-time token, needed only the first time (ROTA_AGENT_TOKEN).",
)
@data_option
@click.option("--name", help="The machine's name, the first time.  [default: its host name]")
@capacity_option
@click.option("--enrol-only", is_flag=True, help="Exit once it is enrolled, and run nothing.")
def agent(url: str, token: str, name: str | None, capacity: int | None, enrol_only: bool) -> None:
    """Run a pool's jobs on this machine, with no database or Redis."""
    from portal.cli import agent

    agent.run(url, token.strip(), name, capacity, enrol_only)


@click.command("agent-token")
@click.option("--pool", required=True, metavar="NAME", help="The pool that the machine joins.")
@data_option
def agent_token(pool: str) -> None:
    """Print a one-time token with which to add a machine."""
    from portal.accounts.audit import COMMAND_LINE
    from portal.cli.context import application
    from portal.clock import utcnow
    from portal.fields import parse
    from portal.machines import enrolment

    wanted = parse(enrolment.NewToken, {"pool": pool})
    with application():
        click.echo(enrolment.create_token(COMMAND_LINE, wanted, utcnow()).token)


COMMANDS = (agent, agent_token)
