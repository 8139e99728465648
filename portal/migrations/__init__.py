"""Schema migrations. `flask db revision "what changed"` writes a new one."""

import logging

from flask import Flask, current_app
from flask_alembic import Alembic

from portal.db import UtcTime, db

alembic = Alembic(run_mkdir=False)


def init_app(app: Flask) -> None:
    app.config["ALEMBIC"] = {"script_location": "migrations/versions"}
    app.config["ALEMBIC_CONTEXT"] = {
        "render_as_batch": True,
        "render_item": _plain_types,
        "transactional_ddl": True,
    }
    alembic.init_app(app)
    logging.getLogger("alembic.runtime").setLevel(logging.WARNING)


def _plain_types(kind: str, item: object, _context: object) -> str | bool:
    """A migration must not import the application's types, which change after it."""
    return "sa.DateTime()" if kind == "type" and isinstance(item, UtcTime) else False


def upgrade(to: str = "heads") -> None:
    """Bring the schema up to date, wholly or not at all, one process at a time."""
    with current_app.app_context():
        connection = alembic.migration_context.connection
        assert connection is not None
        if db.engine.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            connection.exec_driver_sql("BEGIN")
            connection.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtext('rota migrate'))")
        alembic.upgrade(to)
        connection.commit()


def is_current() -> bool:
    with current_app.app_context():
        applied = alembic.migration_context.get_current_heads()
        return set(applied) == set(alembic.script_directory.get_heads())
