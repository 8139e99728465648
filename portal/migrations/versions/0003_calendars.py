"""Calendars and insight."""

revision = "0003"
down_revision = "0002"
branch_labels = None


def upgrade() -> None:
    pass
