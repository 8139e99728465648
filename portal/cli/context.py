"""What a command needs before it can touch the database."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from flask import Flask
from sqlalchemy.exc import DatabaseError

from portal import migrations, postgres
from portal.db import cause_of, connect, db, lock, on_sqlite, settings, transaction
from portal.errors import Refusal
from portal.runtime import broker, installation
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
            is_behind = migrate is not None and _needs_upgrade(migrate)
            # A wrong key undoes the migration, so that the release before can still start.
            with transaction() if is_behind else nullcontext():
                if is_behind:
                    upgrade_schema()
                if checked:
                    # A platform migrates on a machine that it then throws away, key and all.
                    installation.check_key(may_make_one=not migrate)
            yield app
        except DatabaseError as error:
            raise Refusal(f"Cannot use the database: {cause_of(error)}") from error
        db.session.remove()
        db.engine.dispose()


def upgrade_schema() -> None:
    """Call this in a transaction. Processes of the release before may be using the database."""
    if not on_sqlite():
        lock("schema upgrade")  # a second upgrade waits here, for as long as the first takes
        postgres.lock_all_tables(db.session.connection())
    migrations.upgrade()


def _needs_upgrade(migrate: bool) -> bool:
    """SQLite is migrated on sight. A shared database waits to be told, as others may use it."""
    if migrations.is_current():
        return False
    if not (migrate or on_sqlite()):
        raise Refusal("The database's schema is not up to date. Run `rota migrate`.")
    return True
