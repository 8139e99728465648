"""Opens the database for a command, and checks that this process can use it."""

from collections.abc import Iterator
from contextlib import contextmanager

from flask import Flask
from sqlalchemy.exc import DatabaseError

from portal import failures, migrations, postgres
from portal.db import STALL_LIMIT, cause_of, connect, db, lock, on_sqlite, settings, transaction
from portal.errors import Conflict, Refusal
from portal.runtime import broker, installation
from portal.settings import load


class EmptyDatabase(Conflict):
    """The usual cause is a mistyped folder or URL, for which a command must not report success."""

    def __init__(self) -> None:
        super().__init__("This database is empty. Check ROTA_DATA or DATABASE_URL.")


@contextmanager
def connected(stall_limit: float = STALL_LIMIT) -> Iterator[Flask]:
    """An application with no pages, for which nothing has been checked or migrated.

    It is for commands that must work when the schema, the secret key or REDIS_URL is wrong.
    """
    app = connect(Flask("portal"), load(), stall_limit)
    with app.app_context():
        try:
            yield app
        except DatabaseError as error:
            cause = failures.describe_database(cause_of(error))
            raise Refusal(f"Cannot use the database. {cause}") from error
        finally:
            db.session.remove()
            db.engine.dispose()


@contextmanager
def application(stall_limit: float = STALL_LIMIT) -> Iterator[Flask]:
    """As `connected`, after `check_installation`. Most commands use this."""
    with connected(stall_limit) as app:
        check_installation()
        yield app


def check_installation() -> None:
    """Refuses a REDIS_URL, a schema or a secret key that this process cannot work with."""
    _check_redis_url()
    with current_schema():
        installation.check_key()


def migrate() -> None:
    """Upgrades the schema. A wrong key undoes that, so that the release before can still start."""
    _check_redis_url()
    with upgraded_schema():
        # A hosting platform may migrate on a machine that it throws away, with any key made there.
        installation.check_key(may_make_one=False)


@contextmanager
def current_schema() -> Iterator[None]:
    """As `upgraded_schema` on SQLite. Others may use PostgreSQL, so it waits for `rota migrate`."""
    if not (on_sqlite() or migrations.is_current()):
        raise Refusal(
            "The database's schema is not this release's. Run `rota migrate` or, if a newer release "
            "has done that already, start the newer release."
        )
    with upgraded_schema():
        yield


@contextmanager
def upgraded_schema() -> Iterator[None]:
    """Upgrades the schema if it is behind, and undoes the upgrade if the block fails.

    Processes of the release before may be using the database meanwhile.
    """
    if migrations.is_current():
        yield
        return
    with transaction():
        if not on_sqlite():
            lock("schema upgrade")  # a second upgrade waits here, for as long as the first takes
            postgres.lock_all_tables(db.session.connection())
        migrations.upgrade()
        yield


def _check_redis_url() -> None:
    if settings().redis_url:
        broker.check_url()
