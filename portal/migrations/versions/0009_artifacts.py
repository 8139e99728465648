"""Add the files that are kept with an attempt."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"
branch_labels = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _belongs_to_an_attempt(table: str) -> sa.ForeignKeyConstraint:
    name = f"fk_{table}_attempt_id"
    return sa.ForeignKeyConstraint(["attempt_id"], ["attempts.id"], name, ondelete="CASCADE")


def upgrade() -> None:
    op.create_table(
        "artifacts",
        sa.Column("attempt_id", ID, nullable=False),
        sa.Column("number", ID, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("size", ID, nullable=False),
        sa.Column("is_masked", sa.Boolean(), nullable=False),
        _belongs_to_an_attempt("artifacts"),
        sa.PrimaryKeyConstraint("attempt_id", "number", name="pk_artifacts"),
    )
    op.create_table(
        "artifact_chunks",
        sa.Column("attempt_id", ID, nullable=False),
        sa.Column("number", ID, nullable=False),
        sa.Column("start", ID, nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        _belongs_to_an_attempt("artifact_chunks"),
        sa.PrimaryKeyConstraint("attempt_id", "number", "start", name="pk_artifact_chunks"),
    )
