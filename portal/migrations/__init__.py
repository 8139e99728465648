"""Schema migrations. `flask db revision "what changed"` writes a new one.

Alembic takes 15 MB in each process that uses it, so `scripts.py` is loaded only to migrate.
"""

from pathlib import Path

import sqlalchemy as sa

from portal.db import db

# The start of the names of the search's tables of terms, which differ by database and have no model.
SEARCH_TABLES = "search_terms_"


def upgrade(to: str = "heads") -> None:
    """Bring the schema up to date, wholly or not at all, one process at a time.

    Inside another transaction, it commits with that one.
    """
    from portal.migrations import scripts

    scripts.upgrade(to)


def revisions() -> list[str]:
    """In order. Each file's name begins with its revision, and they sort in that order."""
    files = Path(__file__).with_name("versions").glob("[0-9]*.py")
    return sorted(each.name.partition("_")[0] for each in files)


def is_current() -> bool:
    with db.engine.connect() as connection:
        if not sa.inspect(connection).has_table("alembic_version"):
            return False
        applied = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalars()
        return list(applied) == revisions()[-1:]
