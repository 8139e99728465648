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
    # Triage groups the runs that could not start, so those that it has yet to see get their code.
    op.execute(
        "UPDATE runs SET reason_code = 'could_not_start' "
        "WHERE id IN (SELECT run_id FROM run_notices) AND reason LIKE 'It could not start%'"
    )
