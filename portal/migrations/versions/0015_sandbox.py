"""Let a grant add folders to its sandbox."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"
branch_labels = None


def upgrade() -> None:
    op.add_column("grants", sa.Column("folders", sa.JSON()))
