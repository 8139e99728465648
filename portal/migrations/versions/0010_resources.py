"""Add teams' resources, who holds them and who waits for them."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"
branch_labels = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _create_for_runs(name: str, *columns: sa.schema.SchemaItem) -> None:
    op.create_table(
        name,
        sa.Column("run_id", ID, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("team_id", ID, nullable=False),
        sa.Column("lender_id", ID, nullable=False),
        sa.Column("units", ID, nullable=False),
        *columns,
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], f"fk_{name}_run_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("run_id", "name", name=f"pk_{name}"),
    )


def upgrade() -> None:
    op.add_column(
        "runs", sa.Column("uses_resources", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.create_table(
        "resources",
        sa.Column("team_id", ID, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("units", ID, nullable=False),
        sa.Column("set_by", sa.Text(), nullable=False),
        sa.Column("set_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["team_id"], ["teams.id"], "fk_resources_team_id"),
        sa.PrimaryKeyConstraint("team_id", "name", name="pk_resources"),
    )
    op.create_table(
        "resource_changes",
        sa.Column("id", ID, nullable=False),
        sa.Column("team_id", ID, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_resource_changes"),
        sqlite_autoincrement=True,
    )
    _create_for_runs(
        "resource_allocations",
        sa.Column("safe_to_repeat", sa.Boolean(), nullable=False),
        sa.Column("lost_after_run_id", ID),
    )
    for column in ("team_id", "lender_id"):
        op.create_index(f"ix_resource_allocations_{column}", "resource_allocations", [column])
    _create_for_runs(
        "resource_requests",
        sa.Column("within_id", ID, nullable=False),
        sa.Column("for_box_id", ID),
        sa.Column("is_backfill", sa.Boolean(), nullable=False),
        sa.Column("due_at", sa.DateTime(), nullable=False),
        sa.Column("called_at", sa.DateTime()),
        sa.Column("is_passed_over", sa.Boolean(), nullable=False),
    )
    line = ["team_id", "name", "lender_id", "within_id", "is_backfill", "due_at", "run_id"]
    op.create_index("ix_resource_requests_line", "resource_requests", line)
    op.create_index("ix_resource_requests_within_id", "resource_requests", ["within_id"])
    for name, column in (("called", "called_at"), ("box", "for_box_id")):
        some = sa.text(f"{column} IS NOT NULL")
        op.create_index(
            f"ix_resource_requests_{name}",
            "resource_requests",
            ["team_id"],
            sqlite_where=some,
            postgresql_where=some,
        )
