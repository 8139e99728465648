"""Add the tables for summaries of runs. They start empty, and a scheduler fills them."""

import sqlalchemy as sa
from alembic import op

revision = "0019"
down_revision = "0018"
branch_labels = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
AXIS = sa.Enum("due", "ended", name="axis", native_enum=False, length=32)


def upgrade() -> None:
    _summaries()
    _corrections()
    _rankings()


def _summaries() -> None:
    op.create_table(
        "summary_state",
        sa.Column("id", ID, autoincrement=False, nullable=False),
        sa.Column("version", ID, nullable=False),
        sa.Column("cutoff", sa.DateTime()),
        sa.Column("building_from", sa.DateTime()),
        sa.Column("event_id", ID, nullable=False),
        sa.Column("event_run_id", ID),
        sa.Column("events_read_at", sa.DateTime()),
        sa.PrimaryKeyConstraint("id", name="pk_summary_state"),
    )
    op.create_table(
        "run_summaries",
        sa.Column("axis", AXIS, nullable=False),
        sa.Column("bucket", ID, nullable=False),
        sa.Column("team_id", ID, nullable=False),
        sa.Column("runs", ID, nullable=False),
        sa.Column("failures", ID, nullable=False),
        sa.Column("pool_use", sa.JSON(), nullable=False),
        sa.Column("durations", sa.LargeBinary(), nullable=False),
        sa.Column("lateness", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("axis", "bucket", "team_id", name="pk_run_summaries"),
    )


def _corrections() -> None:
    op.create_table(
        "stale_quarters",
        sa.Column("axis", AXIS, nullable=False),
        sa.Column("quarter", ID, nullable=False),
        sa.PrimaryKeyConstraint("axis", "quarter", name="pk_stale_quarters"),
    )
    op.create_table(
        "counted_lost_runs",
        sa.Column("run_id", ID, nullable=False),
        sa.Column("axis", AXIS, nullable=False),
        sa.Column("quarter", ID, nullable=False),
        sa.PrimaryKeyConstraint("run_id", "axis", "quarter", name="pk_counted_lost_runs"),
    )
    op.create_index("ix_counted_lost_runs_axis_quarter", "counted_lost_runs", ["axis", "quarter"])
    op.create_table(
        "skipped_events",
        sa.Column("id", ID, autoincrement=False, nullable=False),
        sa.Column("skipped_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_skipped_events"),
    )


def _rankings() -> None:
    op.create_table(
        "job_rankings",
        sa.Column("days", ID, nullable=False),
        sa.Column("team_id", ID, nullable=False),
        sa.Column("as_of", sa.DateTime(), nullable=False),
        sa.Column("rows", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("days", "team_id", name="pk_job_rankings"),
    )
    op.create_table(
        "next_rankings",
        sa.Column("days", ID, autoincrement=False, nullable=False),
        sa.Column("due_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("days", name="pk_next_rankings"),
    )
