"""Options that several commands have."""

import os
from collections.abc import Callable

import click


def _as_setting(variable: str) -> Callable[[click.Context, click.Parameter, object], None]:
    """A callback that puts an option's value in the environment, so child processes get it too."""

    def export(_context: click.Context, _parameter: click.Parameter, value: object) -> None:
        if value is not None:
            os.environ[variable] = str(value)

    return export


data_option = click.option(
    "--data",
    metavar="DIR",
    expose_value=False,
    callback=_as_setting("ROTA_DATA"),
    help="The data folder (ROTA_DATA).",
)
port_option = click.option(
    "--port",
    type=click.IntRange(1, 65535),
    expose_value=False,
    callback=_as_setting("PORT"),
    help="The port to listen on (PORT).  [default: 8000]",
)
host_option = click.option(
    "--host", default="127.0.0.1", show_default=True, help="The address to listen on."
)
capacity_option = click.option(
    "--capacity",
    type=click.IntRange(1, 10_000),
    help="How many runs it executes at once.  [default: 100]",
)
url_option = click.option(
    "--url", envvar="ROTA_URL", default="", help="The portal's address (ROTA_URL)."
)
token_option = click.option(
    "--token", envvar="ROTA_TOKEN", default="", help="An API token (ROTA_TOKEN)."
)
