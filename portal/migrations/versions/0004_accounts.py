"""Store browser sessions, revoke deactivated people's tokens, and note whose roles follow groups.

Everyone is signed out once, because no earlier cookie has a stored session.
"""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"
branch_labels = None


def upgrade() -> None:
    op.create_table(
        "browser_sessions",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("user_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("expires_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name="fk_browser_sessions_user_id"),
        sa.PrimaryKeyConstraint("digest", name="pk_browser_sessions"),
    )
    op.create_index("ix_browser_sessions_user_id", "browser_sessions", ["user_id"])
    op.add_column("users", sa.Column("failure_audited_at", sa.DateTime()))
    op.add_column(
        "users",
        sa.Column("follows_groups", sa.Boolean(), nullable=False, server_default=sa.false()),
    )
    op.execute("UPDATE users SET follows_groups = (sso_subject IS NOT NULL)")
    op.execute("DELETE FROM tokens WHERE user_id IN (SELECT id FROM users WHERE NOT active)")
