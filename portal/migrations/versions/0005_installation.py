"""The installation."""

revision = "0005"
down_revision = "0004"
branch_labels = None


def upgrade() -> None:
    pass
