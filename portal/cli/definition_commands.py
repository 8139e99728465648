"""The commands that take definitions in and out: import, export, plan, apply and schema."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from portal.cli.options import data_option, token_option, url_option

Command = Callable[..., None]


@click.command("import")
@click.argument(
    "files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option("--team", metavar="NAME")
@click.option(
    "--pool", metavar="NAME", help="The pool for a crontab, or for all of a JIL file's machines."
)
@click.option(
    "--machine", multiple=True, metavar="NAME=POOL", help="The pool for a JIL machine; may repeat."
)
@click.option(
    "--owner",
    "owners",
    multiple=True,
    help="A user in the file whose jobs may run as the team's account; may repeat.",
)
@click.option("--tz", "timezone", metavar="ZONE", help="The time zone, if the file names none.")
@click.option("--system/--user", default=None, help="Whether a crontab has a user column.")
@click.option(
    "--as", "author", metavar="EMAIL", help="The jobs' owner.  [default: the first admin]"
)
@click.option("--overwrite", is_flag=True, help="Replace what has been edited in Rota.")
@click.option("--dry-run", is_flag=True, help="Show what a new team would get. Needs no database.")
@click.option("--json", "as_json", is_flag=True)
@data_option
def import_files(
    files: tuple[Path, ...],
    machine: tuple[str, ...],
    author: str | None,
    dry_run: bool,
    as_json: bool,
    **options: object,
) -> None:
    """Import crontabs, or JIL with its calendars. The jobs arrive paused."""
    from portal.cli import importing

    machines = dict(each.partition("=")[::2] for each in machine)
    importing.run(files, options | {"machines": machines}, author, dry_run, as_json)


@click.command()
@click.option("--team", metavar="NAME")
@url_option
@token_option
def export(team: str | None, url: str, token: str) -> None:
    """Print a team's definitions as YAML."""
    from portal.cli import definitions
    from portal.cli.remote import ApiClient

    definitions.export(ApiClient(url, token), team)


def _plan_options(command: Command) -> Command:
    options = (
        click.argument("path", type=click.Path(exists=True, path_type=Path)),
        click.option("--prune", is_flag=True, help="Delete what has left this source's files."),
        click.option(
            "--source",
            metavar="NAME",
            help="[default: the git remote and the path in it, or else the absolute path]",
        ),
        click.option("--commit", metavar="ID", help="[default: git's HEAD]"),
        click.option("--team", metavar="NAME", help="For files that name no team."),
        click.option(
            "--overwrite", is_flag=True, help="Replace drift, and take over from other sources."
        ),
        click.option("--json", "as_json", is_flag=True),
        url_option,
        token_option,
    )
    for option in reversed(options):
        command = option(command)
    return command


def _send(verb: str, path: Path, url: str, token: str, as_json: bool, **options: Any) -> bool:
    from portal.cli import definitions
    from portal.cli.remote import ApiClient

    return definitions.plan_or_apply(ApiClient(url, token), verb, path, options, as_json)


@click.command()
@_plan_options
@click.option("--check", is_flag=True, help="Exit 1 if an apply would be refused.")
def plan(check: bool, **options: Any) -> None:
    """Show what applying a YAML file, or a folder of them, would change."""
    if not _send("plan", **options) and check:
        sys.exit(1)


@click.command()
@_plan_options
@click.option("--fingerprint", metavar="TEXT", help="Apply only if the plan is still this one.")
def apply(**options: Any) -> None:
    """Apply a YAML file, or a folder of them: all of it, or nothing."""
    _send("apply", **options)


@click.command()
def schema() -> None:
    """Print the JSON Schema of the YAML files, for editors."""
    from portal.importers.yaml_files import schema

    click.echo(json.dumps(schema.schema(), indent=2))


COMMANDS = (import_files, export, plan, apply, schema)
