"""Runs the migrations, and gives Flask its `db` commands, with Alembic."""

import logging
from pathlib import Path
from typing import Any

from alembic.operations import Operations
from alembic.runtime.migration import MigrationContext, RevisionStep
from alembic.script import ScriptDirectory
from flask import Flask
from flask_alembic import Alembic

from portal.db import Model, UtcTime, db, lock, transaction
from portal.migrations import SEARCH_TABLES

alembic = Alembic(run_mkdir=False)
_VERSIONS = Path(__file__).with_name("versions")

# Columns that no model has. The release before still reads them while an upgrade is under way, so
# only a later one can drop them.
_RETIRED = {("jobs", "source"), ("jobs", "imported_as"), ("jobs", "batch")}


def _is_in_use(name: str | None, kind: str, parents: dict[str, str | None]) -> bool:
    if kind == "table" and name and name.startswith(SEARCH_TABLES):
        return False
    return (parents.get("table_name"), name) not in _RETIRED


def _plain_types(kind: str, item: object, _context: object) -> str | bool:
    """A migration must not import the application's types, which change after it."""
    return "sa.DateTime()" if kind == "type" and isinstance(item, UtcTime) else False


_OPTIONS: dict[str, Any] = {
    "render_as_batch": True,
    "render_item": _plain_types,
    "include_name": _is_in_use,
    "transactional_ddl": True,
}
logging.getLogger("alembic.runtime").setLevel(logging.WARNING)


def add_commands(app: Flask) -> None:
    app.config.update(ALEMBIC={"script_location": str(_VERSIONS)}, ALEMBIC_CONTEXT=_OPTIONS)
    alembic.init_app(app)


def upgrade(to: str) -> None:
    scripts = ScriptDirectory(_VERSIONS, version_locations=[_VERSIONS])

    def steps(applied: tuple[str, ...], _context: MigrationContext) -> list[RevisionStep]:
        pending = scripts.iterate_revisions(to, applied, implicit_base=True)
        return [RevisionStep(scripts.revision_map, each, True) for each in reversed(list(pending))]

    with transaction():
        lock("rota migrate")
        options = _OPTIONS | {"target_metadata": Model.metadata}
        context = MigrationContext.configure(db.session.connection(), opts=options | {"fn": steps})
        with Operations.context(context):
            context.run_migrations()
