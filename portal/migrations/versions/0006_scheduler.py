"""Backfills, failed steps, breakers for each team and pool, and what runs and jobs keep besides."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"
branch_labels = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _add_run_seconds()


def _seconds(table: str) -> str:
    if op.get_bind().dialect.name == "sqlite":
        return f"round((julianday({table}.finished_at) - julianday({table}.started_at)) * 86400, 3)"
    return f"extract(epoch FROM {table}.finished_at - {table}.started_at)"


def _add_run_seconds() -> None:
    op.add_column("runs", sa.Column("run_seconds", sa.Double()))
    op.execute(
        f"UPDATE runs SET run_seconds = CASE WHEN attempts = 0 THEN {_seconds('runs')} ELSE "
        f"(SELECT sum({_seconds('attempts')}) FROM attempts WHERE attempts.run_id = runs.id) END "
        "WHERE started_at IS NOT NULL"
    )
