"""Accounts."""

revision = "0004"
down_revision = "0003"
branch_labels = None


def upgrade() -> None:
    pass
