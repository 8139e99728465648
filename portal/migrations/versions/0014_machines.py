"""Add the machines that run agents, and let a run be for one of them."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"
branch_labels = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "machines",
        sa.Column("id", ID, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("pool", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("enrolled_at", sa.DateTime(), nullable=False),
        sa.Column("drained", sa.Boolean(), nullable=False),
        sa.Column("revoked_at", sa.DateTime()),
        sa.Column("process_id", sa.Text()),
        sa.Column("refusal", sa.Text()),
        sa.PrimaryKeyConstraint("id", name="pk_machines"),
        sa.UniqueConstraint("digest", name="uq_machines_digest"),
        sqlite_autoincrement=True,
    )
    _partial_index("ix_machines_name", "machines", ["name"], "revoked_at IS NULL", unique=True)
    op.create_table(
        "enrolment_tokens",
        sa.Column("id", ID, nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("pool", sa.Text(), nullable=False),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_enrolment_tokens"),
        sa.UniqueConstraint("digest", name="uq_enrolment_tokens_digest"),
    )
    op.add_column("processes", sa.Column("load_average", sa.Double()))
    op.add_column("processes", sa.Column("abilities", sa.JSON()))
    op.add_column("runs", sa.Column("machine", sa.Text()))
    ready = "machine IS NOT NULL AND ready_at IS NOT NULL"
    _partial_index("ix_runs_machine", "runs", ["machine", "ready_at"], ready)


def _partial_index(
    name: str, table: str, columns: list[str], where: str, unique: bool = False
) -> None:
    clause = sa.text(where)
    op.create_index(
        name, table, columns, unique=unique, sqlite_where=clause, postgresql_where=clause
    )
