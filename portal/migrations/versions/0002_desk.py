"""The desk."""

revision = "0002"
down_revision = "0001"
branch_labels = None


def upgrade() -> None:
    pass
