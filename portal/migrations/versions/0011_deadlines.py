"""Add the tables for deadlines, and two columns that say more of an incident.

Both columns may be null, so processes of the release before can go on writing incidents.
"""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"
branch_labels = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _job_id(table: str) -> sa.Column[object]:
    key = sa.ForeignKey("jobs.id", name=f"fk_{table}_job_id")
    return sa.Column("job_id", sa.Uuid(), key, nullable=False)


def _index(name: str, table: str, where: str) -> None:
    some = sa.text(where)
    op.create_index(name, table, ["job_id"], sqlite_where=some, postgresql_where=some)


def upgrade() -> None:
    op.create_table(
        "deadlines",
        _job_id("deadlines"),
        sa.Column("set_at", sa.DateTime(), nullable=False),
        sa.Column("next_at", sa.DateTime()),
        sa.Column("results_seen", ID),
        sa.PrimaryKeyConstraint("job_id", name="pk_deadlines"),
    )
    op.create_index("ix_deadlines_next_at", "deadlines", ["next_at"])
    _index("ix_deadlines_unsettled", "deadlines", "results_seen IS NOT NULL")
    op.create_table(
        "deadline_outcomes",
        _job_id("deadline_outcomes"),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("stored_goal", sa.JSON(), nullable=False),
        sa.Column("run_id", ID),
        sa.Column("succeeded_at", sa.DateTime()),
        sa.Column("is_new", sa.Boolean(), nullable=False),
        sa.Column("is_announced", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("job_id", "at", name="pk_deadline_outcomes"),
    )
    _index("ix_deadline_outcomes_new", "deadline_outcomes", "is_new")
    op.add_column("incidents", sa.Column("deadline_at", sa.DateTime()))
    op.add_column("incidents", sa.Column("facts", sa.JSON()))
