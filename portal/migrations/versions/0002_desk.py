"""Adds confirmed addresses, reasons for cancelling, a rating for each answer, and an end to duty.

No stored address counts as confirmed, as nobody has been asked to confirm one.
"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"
branch_labels = None


def upgrade() -> None:
    op.add_column("queries", sa.Column("email_token", sa.Text()))
    op.add_column("queries", sa.Column("email_confirmed_at", sa.DateTime()))
    op.add_column("queries", sa.Column("cancel_reason", sa.Text()))
    op.add_column("advisors", sa.Column("on_duty_until", sa.DateTime()))
    integer = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.add_column("assignments", sa.Column("rating", integer))
    # Where a query has several answers, nothing says which was rated, so only the query keeps it.
    op.execute(
        """
        UPDATE assignments
        SET rating = (SELECT rating FROM queries WHERE number = assignments.query_number)
        WHERE id IN (
            SELECT min(id) FROM assignments WHERE state = 'resolved'
            GROUP BY query_number HAVING count(*) = 1
        )
        """
    )
