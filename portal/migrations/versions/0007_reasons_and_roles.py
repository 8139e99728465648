"""Add a code to each run's reason, and a role to each worker.

Both columns may be null, so processes of the release before can go on writing these tables.
"""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"
branch_labels = None


def upgrade() -> None:
    op.add_column("processes", sa.Column("only", sa.String(32)))
    op.add_column("runs", sa.Column("reason_code", sa.String(32)))
    # Only the stored runs whose code a later decision can read are given one.
    skipped_member = "box_run_id IS NOT NULL AND state = 'skipped'"
    for code, which, text in (
        ("on_ice", skipped_member, "The job is on ice."),
        ("not_due_with_box", skipped_member, "Its own schedule has no slot%"),
        ("could_not_start", "id IN (SELECT run_id FROM run_notices)", "It could not start%"),
    ):
        statement = f"UPDATE runs SET reason_code = :code WHERE {which} AND reason LIKE :text"
        op.execute(sa.text(statement).bindparams(code=code, text=text))
