"""Add the search indexes, and the triggers that record changes to queries.

The tables start empty, and the schedulers index what is already there.
"""

import sqlalchemy as sa
from alembic import op

revision = "0020"
down_revision = "0019"
branch_labels = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _state_tables()
    for source in ("queries", "output"):
        (_fts5_table if _on_sqlite() else _gin_table)(f"search_terms_{source}")
    _triggers("queries", "number", "name", "email", "subject", "body", "full_body")
    _triggers("query_messages", "query_number", "text", "full_text", "file_name")


def _on_sqlite() -> bool:
    return op.get_bind().dialect.name == "sqlite"


def _state_tables() -> None:
    op.create_table(
        "search_indexes",
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("revision", ID, nullable=False),
        sa.Column("build_from", ID, nullable=False),
        sa.Column("unbuilt_below", ID),
        sa.Column("erasures", ID, nullable=False),
        sa.Column("purged", ID, nullable=False),
        sa.PrimaryKeyConstraint("source", name="pk_search_indexes"),
    )
    op.create_table(
        "search_changes",
        sa.Column("id", ID, nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("document", ID, nullable=False),
        sa.Column("too_large", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_search_changes"),
    )
    op.create_index("ix_search_changes_source_document", "search_changes", ["source", "document"])
    op.create_table(
        "search_attempt_cursor",
        sa.Column("attempt_id", ID, autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("attempt_id", name="pk_search_attempt_cursor"),
    )
    op.create_table(
        "search_watched_attempts",
        sa.Column("attempt_id", ID, autoincrement=False, nullable=False),
        sa.Column("since", sa.DateTime(), nullable=False),
        sa.Column("size", ID, nullable=False),
        sa.PrimaryKeyConstraint("attempt_id", name="pk_search_watched_attempts"),
    )


def _fts5_table(name: str) -> None:
    op.execute(
        f"CREATE VIRTUAL TABLE {name} USING fts5(terms, tokenize=ascii, detail=none, columnsize=0)"
    )
    # The scheduler merges in transactions of their own, so that each one is short.
    op.execute(f"INSERT INTO {name} ({name}, rank) VALUES ('automerge', 0)")


def _gin_table(name: str) -> None:
    op.execute(f"CREATE TABLE {name} (rowid bigint PRIMARY KEY, terms integer[] NOT NULL)")
    op.execute(f"ALTER TABLE {name} ALTER terms SET STATISTICS 0")
    # Every lookup reads the whole pending list, which by default grows to 4 MB.
    op.execute(
        f"CREATE INDEX ix_{name} ON {name} USING gin (terms) WITH (gin_pending_list_limit = 256)"
    )
    # The planner does not count the cost of reading long arrays, and would scan a small table.
    op.execute(
        f"CREATE FUNCTION {name}_with(all_of integer[], one_of integer[], blocks integer[]) "
        "RETURNS SETOF bigint LANGUAGE sql STABLE SET enable_seqscan = off SET jit = off AS $$ "
        f"SELECT rowid FROM {name} WHERE terms @> all_of AND terms && one_of AND terms && blocks $$"
    )


def _triggers(table: str, number: str, *texts: str) -> None:
    events = {
        "INSERT": f"SELECT NEW.{number} AS number",
        "DELETE": f"SELECT OLD.{number} AS number",
        f"UPDATE OF {number}, {', '.join(texts)}": (
            f"SELECT OLD.{number} AS number UNION SELECT NEW.{number}"
        ),
    }
    for event, numbers in events.items():
        name = f"search_{table}_{event.split()[0].lower()}"
        head = f"CREATE TRIGGER {name} AFTER {event} ON {table} FOR EACH ROW"
        body = (
            "INSERT INTO search_changes (source, document) "
            f"SELECT 'queries', number FROM ({numbers}) AS changed;"
        )
        if _on_sqlite():
            op.execute(f"{head} BEGIN {body} END")
            continue
        op.execute(
            f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS "
            f"$$ BEGIN {body} RETURN NULL; END $$"
        )
        op.execute(f"{head} EXECUTE FUNCTION {name}()")
