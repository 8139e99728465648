"""Add backfills, failed steps, breakers for each team and pool, and columns of runs and jobs.

Workers of the release before may still be finishing their runs, so all that they read and write
stays valid.
"""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"
branch_labels = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _add_run_seconds()
    _add_backfills()
    _add_failed_steps()
    _add_job_columns()
    _keep_rules_topics_by_id()
    op.add_column("tasks", sa.Column("unchanged", ID, nullable=False, server_default="0"))
    _key_breakers_by_team_and_pool()
    _keep_going_after_errors()
    for name in ("stopped", "replaced"):
        op.add_column(
            "processes", sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false())
        )
    _supersede_stale_proposals()


def _seconds(table: str) -> str:
    if op.get_bind().dialect.name == "sqlite":
        return f"round((julianday({table}.finished_at) - julianday({table}.started_at)) * 86400, 3)"
    return f"extract(epoch FROM {table}.finished_at - {table}.started_at)"


def _add_run_seconds() -> None:
    op.add_column("runs", sa.Column("run_seconds", sa.Double()))
    op.execute(
        f"UPDATE runs SET run_seconds = CASE WHEN attempts = 0 THEN {_seconds('runs')} ELSE "
        f"(SELECT sum({_seconds('attempts')}) FROM attempts WHERE attempts.run_id = runs.id) END "
        "WHERE started_at IS NOT NULL"
    )


def _add_backfills() -> None:
    op.create_table(
        "backfills",
        sa.Column("id", ID, nullable=False),
        sa.Column("job_id", sa.Uuid(), nullable=False),
        sa.Column("requested_by", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("first_slot", sa.DateTime(), nullable=False),
        sa.Column("last_slot", sa.DateTime(), nullable=False),
        sa.Column("total", ID, nullable=False),
        sa.Column("task_id", ID),
        sa.Column("stop_reason", sa.Text()),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="fk_backfills_job_id"),
        sa.PrimaryKeyConstraint("id", name="pk_backfills"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_backfills_job_id", "backfills", ["job_id"])
    op.add_column("runs", sa.Column("backfill_id", ID))
    some = sa.text("backfill_id IS NOT NULL")
    op.create_index(
        "ix_runs_backfill", "runs", ["backfill_id"], sqlite_where=some, postgresql_where=some
    )


def _add_failed_steps() -> None:
    op.create_table(
        "failed_steps",
        sa.Column("id", ID, nullable=False),
        sa.Column("step", sa.String(32), nullable=False),
        sa.Column("args", sa.JSON(), nullable=False),
        sa.Column("job_id", sa.Uuid()),
        sa.Column("team_id", ID),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.Column("noticed", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_failed_steps"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_failed_steps_noticed", "failed_steps", ["noticed"])
    op.add_column("dead_letters", sa.Column("step_id", ID))


def _add_job_columns() -> None:
    op.add_column("jobs", sa.Column("failed_due_at", sa.DateTime()))
    op.execute(
        "UPDATE jobs SET failed_due_at = (SELECT due_at FROM runs WHERE id = jobs.failed_run_id) "
        "WHERE failed_run_id IS NOT NULL"
    )
    op.add_column(
        "jobs", sa.Column("rejected", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.execute(
        "UPDATE jobs SET rejected = true WHERE live_version IS NULL AND EXISTS (SELECT 1 FROM "
        "approvals WHERE job_id = jobs.id AND version = jobs.version AND verdict = 'rejected')"
    )


def _keep_rules_topics_by_id() -> None:
    op.add_column("alert_rules", sa.Column("topic_id", ID))
    op.execute(
        "UPDATE alert_rules SET topic_id = (SELECT id FROM topics WHERE name = alert_rules.target) "
        "WHERE channel = 'desk'"
    )


def _key_breakers_by_team_and_pool() -> None:
    """The old rows are dropped. A host that is still down opens its breaker again."""
    op.drop_table("breakers")
    op.create_table(
        "breakers",
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("team_id", ID, nullable=False, server_default="0"),
        sa.Column("pool", sa.Text(), nullable=False, server_default=""),
        sa.Column("failures", ID, nullable=False),
        sa.Column("since", sa.DateTime(), nullable=False),
        sa.Column("probe_at", sa.DateTime()),
        sa.PrimaryKeyConstraint("target", "team_id", "pool", name="pk_breakers"),
    )


def _keep_going_after_errors() -> None:
    """The commands of an import that is under way were written for a shell that goes on.

    The JSON is edited as text, as PostgreSQL's own functions would put its keys in another order.
    """
    cast = "" if op.get_bind().dialect.name == "sqlite" else "::json"
    statement = sa.text(
        f"UPDATE task_args SET args = replace(CAST(args AS text), :old, :new){cast} "
        "WHERE task_id IN (SELECT id FROM tasks WHERE kind = 'import' AND state != 'done')"
    )
    op.execute(statement.bindparams(old='"body": {', new='"body": {"stop_on_error": false, '))


def _supersede_stale_proposals() -> None:
    """Approving one of these would overwrite a value that was set after it was proposed."""
    for table, column in (("secrets", "secret_name"), ("variables", "variable_name")):
        op.execute(
            "UPDATE approvals SET verdict = 'superseded', sealed = NULL WHERE verdict = 'pending' "
            f"AND EXISTS (SELECT 1 FROM {table} newer WHERE newer.team_id = approvals.team_id "
            f"AND newer.name = approvals.{column} AND newer.set_at > approvals.asked_at)"
        )
