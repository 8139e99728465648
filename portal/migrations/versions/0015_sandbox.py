"""Let a grant add folders to its sandbox, and give a team a home folder."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"
branch_labels = None


def upgrade() -> None:
    op.add_column("grants", sa.Column("folders", sa.JSON()))
    op.add_column("teams", sa.Column("home", sa.Text()))
