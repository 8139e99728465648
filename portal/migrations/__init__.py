"""Schema migrations. `flask db revision "what changed"` writes a new one."""

import logging

from alembic.operations import Operations
from alembic.runtime.migration import MigrationContext, RevisionStep
from flask import Flask, current_app
from flask_alembic import Alembic

from portal.db import Model, UtcTime, db, lock, transaction

alembic = Alembic(run_mkdir=False)

# Columns that no model has. The release before still reads them while an upgrade is under way, so
# only a later one can drop them.
_RETIRED = {("jobs", "source"), ("jobs", "imported_as"), ("jobs", "batch")}
# The start of the names of the search's tables of terms, which differ by database and have no model.
SEARCH_TABLES = "search_terms_"


def init_app(app: Flask) -> None:
    app.config["ALEMBIC"] = {"script_location": "migrations/versions"}
    app.config["ALEMBIC_CONTEXT"] = {
        "render_as_batch": True,
        "render_item": _plain_types,
        "include_name": _is_in_use,
        "transactional_ddl": True,
    }
    alembic.init_app(app)
    logging.getLogger("alembic.runtime").setLevel(logging.WARNING)


def _is_in_use(name: str | None, kind: str, parents: dict[str, str | None]) -> bool:
    if kind == "table" and name and name.startswith(SEARCH_TABLES):
        return False
    return (parents.get("table_name"), name) not in _RETIRED


def _plain_types(kind: str, item: object, _context: object) -> str | bool:
    """A migration must not import the application's types, which change after it."""
    return "sa.DateTime()" if kind == "type" and isinstance(item, UtcTime) else False


def upgrade(to: str = "heads") -> None:
    """Bring the schema up to date, wholly or not at all, one process at a time.

    Inside another transaction, it commits with that one.
    """
    scripts = alembic.script_directory

    def steps(applied: tuple[str, ...], _context: MigrationContext) -> list[RevisionStep]:
        pending = scripts.iterate_revisions(to, applied, implicit_base=True)
        return [RevisionStep(scripts.revision_map, each, True) for each in reversed(list(pending))]

    with transaction():
        lock("rota migrate")
        options = current_app.config["ALEMBIC_CONTEXT"] | {"target_metadata": Model.metadata}
        context = MigrationContext.configure(db.session.connection(), opts=options | {"fn": steps})
        with Operations.context(context):
            context.run_migrations()


def is_current() -> bool:
    with current_app.app_context():
        applied = alembic.migration_context.get_current_heads()
        return set(applied) == set(alembic.script_directory.get_heads())
