"""Remember calendars' expiry warnings."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"
branch_labels = None


def upgrade() -> None:
    op.add_column("calendars", sa.Column("warned_of", sa.Date(), nullable=True))
