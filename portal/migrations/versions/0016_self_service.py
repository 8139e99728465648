"""Add parameters, narrow roles, token limits, shares, trigger and ping URLs, and silences."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"
branch_labels = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
WORD = sa.String(32)


def upgrade() -> None:
    _accounts()
    _runs()
    _shares()
    _hooks()
    _alerts()


def _off(name: str) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean(), server_default=sa.false(), nullable=False)


def _partial_index(
    name: str, table: str, columns: list[str], where: str, unique: bool = False
) -> None:
    clause = sa.text(where)
    op.create_index(
        name, table, columns, unique=unique, sqlite_where=clause, postgresql_where=clause
    )


def _accounts() -> None:
    op.add_column("users", sa.Column("narrowed_roles", sa.JSON()))
    op.add_column("users", _off("is_service"))
    op.add_column("tokens", sa.Column("scope", WORD, server_default="full", nullable=False))
    op.add_column("tokens", sa.Column("team_id", ID))
    op.add_column("tokens", sa.Column("maker_id", ID))
    op.add_column("tokens", sa.Column("expires_at", sa.DateTime()))
    op.add_column("tokens", sa.Column("last_used_at", sa.DateTime()))
    for table in ("tasks", "approvals"):
        op.add_column(table, sa.Column("token_scope", WORD, server_default="full", nullable=False))
        op.add_column(table, sa.Column("token_team_id", ID))
        op.add_column(table, sa.Column("token_maker_id", ID))


def _runs() -> None:
    op.add_column("runs", sa.Column("parameters", sa.JSON()))
    op.add_column("runs", _off("from_outside"))
    op.add_column("runs", sa.Column("ping_key", sa.Text()))
    _partial_index("ix_runs_ping", "runs", ["ping_key", "id"], "ping_key IS NOT NULL")
    _partial_index("ix_runs_requester", "runs", ["requested_by", "id"], "requested_by IS NOT NULL")
    op.add_column("approvals", _off("deletes"))


def _shares() -> None:
    op.create_table(
        "job_shares",
        sa.Column("id", ID, nullable=False),
        sa.Column("job_id", sa.Uuid(), nullable=False),
        sa.Column("user_id", ID),
        sa.Column("team_id", ID),
        sa.Column("shared_by", sa.Text(), nullable=False),
        sa.Column("shared_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_job_shares"),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="fk_job_shares_job_id"),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name="fk_job_shares_user_id"),
        sa.ForeignKeyConstraint(["team_id"], ["teams.id"], name="fk_job_shares_team_id"),
        sqlite_autoincrement=True,
    )
    for column in ("job_id", "user_id", "team_id"):
        op.create_index(f"ix_job_shares_{column}", "job_shares", [column])


def _hooks() -> None:
    op.create_table(
        "hooks",
        sa.Column("id", ID, nullable=False),
        sa.Column("job_id", sa.Uuid(), nullable=False),
        sa.Column("kind", WORD, nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("issued_by", sa.Text(), nullable=False),
        sa.Column("issued_at", sa.DateTime(), nullable=False),
        sa.Column("sealed", sa.LargeBinary()),
        sa.Column("parameters", sa.JSON(), nullable=False),
        sa.Column("filter", sa.JSON(), nullable=False),
        sa.Column("business_date", sa.Text()),
        sa.Column("release_dependants", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_hooks"),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="fk_hooks_job_id"),
        sa.UniqueConstraint("digest", name="uq_hooks_digest"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_hooks_job_id", "hooks", ["job_id"])
    op.create_table(
        "deliveries",
        sa.Column("id", ID, nullable=False),
        sa.Column("hook_id", ID, nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("outcome", WORD, nullable=False),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.Column("run_id", ID),
        sa.Column("key", sa.Text()),
        sa.PrimaryKeyConstraint("id", name="pk_deliveries"),
        sa.ForeignKeyConstraint(
            ["hook_id"], ["hooks.id"], name="fk_deliveries_hook_id", ondelete="CASCADE"
        ),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_deliveries_hook_id_id", "deliveries", ["hook_id", "id"])
    _partial_index("uq_deliveries_key", "deliveries", ["hook_id", "key"], "key IS NOT NULL", True)
    _partial_index("ix_deliveries_keyed", "deliveries", ["at"], "key IS NOT NULL")
    _partial_index("ix_deliveries_unkeyed", "deliveries", ["hook_id", "id"], "key IS NULL")


def _alerts() -> None:
    op.add_column("incidents", sa.Column("acknowledged_by", sa.Text()))
    op.add_column("incidents", sa.Column("acknowledged_at", sa.DateTime()))
    op.add_column("incidents", sa.Column("acknowledgement", sa.Text()))
    op.add_column("incidents", _off("withheld"))
    op.create_table(
        "silences",
        sa.Column("job_id", sa.Uuid(), nullable=False),
        sa.Column("until", sa.DateTime(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("set_by", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("job_id", name="pk_silences"),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="fk_silences_job_id"),
    )
