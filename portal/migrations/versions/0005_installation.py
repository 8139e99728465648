"""Record which secret key the database is used with.

The key is not known here. A database on which Rota has run gets a row with no fingerprint, so
that a process with no key is refused instead of making a new one.
"""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"
branch_labels = None


def upgrade() -> None:
    op.create_table(
        "installation",
        sa.Column(
            "id",
            sa.BigInteger().with_variant(sa.Integer(), "sqlite"),
            autoincrement=False,
            nullable=False,
        ),
        sa.Column("key_fingerprint", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_installation")),
    )
    op.execute(
        "INSERT INTO installation (id) SELECT 1 "
        "WHERE EXISTS (SELECT 1 FROM timings) OR EXISTS (SELECT 1 FROM processes)"
    )
