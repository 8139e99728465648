"""The commands that look after the database: migrate, backup, restore, release, rebuild and key."""

from pathlib import Path

import click

from portal.cli.options import data_option


@click.command()
@data_option
def migrate() -> None:
    """Bring the database's schema up to date."""
    from portal.cli import context

    with context.connected():
        context.migrate()
    click.echo("The database is up to date.")


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--without-key", is_flag=True, help="A restore then needs the same ROTA_SECRET_KEY.")
@data_option
def backup(file: Path, without_key: bool) -> None:
    """Write everything to one file. Rota may be running."""
    from portal.cli import backups

    backups.write(file, not without_key)


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--lost-key", is_flag=True, help="Restore even if no key decrypts the secrets.")
@data_option
def restore(file: Path, lost_key: bool) -> None:
    """Fill an empty database from a backup."""
    from portal.cli import backups

    backups.restore(file, lost_key)


@click.group()
def key() -> None:
    """Manage the secret key."""


@key.command("reset")
@data_option
def reset_key() -> None:
    """Switch to a new secret key, after the old one was lost."""
    from portal.cli import keys

    keys.reset()


@click.command()
@data_option
def release() -> None:
    """Resume scheduling after a restore."""
    from portal.cli import backups

    backups.release()


@click.command()
@data_option
def rebuild() -> None:
    """Build derived data, such as the search indexes, again."""
    from portal.cli import rebuild

    rebuild.run()


COMMANDS = (migrate, backup, restore, key, release, rebuild)
