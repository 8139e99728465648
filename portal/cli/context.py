"""What a command needs before it can touch the database."""

from collections.abc import Iterator
from contextlib import contextmanager

from flask import Flask
from sqlalchemy.exc import DatabaseError

from portal import migrations
from portal.db import cause_of, connect, db, on_sqlite, settings
from portal.engine import broker, installation
from portal.errors import Refusal
from portal.settings import load


@contextmanager
def application(
    migrate: bool | None = False, stall_limit: float = 10, checked: bool = True
) -> Iterator[Flask]:
    """An application with no pages. With `migrate` None, the schema is left as it is.

    `checked` is false for a command that must work when the key or Redis is wrong.
    """
    app = connect(Flask("portal"), load(), stall_limit)
    migrations.init_app(app)
    with app.app_context():
        try:
            if checked and settings().redis_url:
                broker.check_url()
            if migrate is not None:
                prepare_database(migrate)
            if checked:
                # A platform migrates on a machine that it then throws away, key and all.
                installation.check_key(may_make_one=not migrate)
            yield app
        except DatabaseError as error:
            raise Refusal(f"Cannot use the database: {cause_of(error)}") from error
        db.session.remove()
        db.engine.dispose()


def prepare_database(migrate: bool = False) -> None:
    """SQLite is migrated on sight. A shared database waits to be told, as others may use it."""
    if migrations.is_current():
        return
    if not (migrate or on_sqlite()):
        raise Refusal("The database's schema is not up to date. Run `rota migrate`.")
    migrations.upgrade()
