"""The scheduler."""

revision = "0006"
down_revision = "0005"
branch_labels = None


def upgrade() -> None:
    pass
