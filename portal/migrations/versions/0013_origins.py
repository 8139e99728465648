"""Record where each definition came from, which jobs each import had, and each apply.

The columns `source`, `imported_as` and `batch` of jobs are copied from, and left for the processes
of the release before.
"""

import re
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"
branch_labels = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _table(name: str, /, **columns: Any) -> sa.TableClause:
    return sa.table(name, *(sa.column(column, kind) for column, kind in columns.items()))


jobs = _table("jobs", id=sa.Uuid, team_id=ID, name=sa.Text, source=sa.Text, batch=ID)
versions = _table("job_versions", job_id=sa.Uuid, number=ID, body=sa.JSON, created_at=sa.DateTime)
audit = _table("audit", job_id=sa.Uuid, action=sa.Text, detail=sa.Text)
approvals = _table("approvals", job_id=sa.Uuid, version=ID, batch=ID, verdict=sa.String)
tasks = _table("tasks", id=ID)


def _key(table: str, column: str, to: str, kind: Any = ID, **more: Any) -> sa.Column[Any]:
    key = sa.ForeignKey(f"{to}.id", name=f"fk_{table}_{column}", **more)
    return sa.Column(column, kind, key, nullable=False)


def _required(**columns: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name, kind in columns.items()]


def upgrade() -> None:
    origins = op.create_table(
        "origins",
        _key("origins", "team_id", "teams"),
        *_required(kind=sa.String(32), key=sa.Text, format=sa.String(32), source=sa.Text),
        *_required(name=sa.Text, definition=sa.JSON, file=sa.Text, set_at=sa.DateTime),
        *_required(
            stand_in=sa.Boolean,
            pruned=sa.Boolean,
            is_pasted=sa.Boolean,
            is_update=sa.Boolean,
            is_a_guess=sa.Boolean,
        ),
        *(sa.Column(name, sa.Text()) for name in ("renamed_from", "pool", "owner")),
        sa.Column("alerts", sa.JSON()),
        sa.Column("approved", sa.JSON()),
        sa.Column("version", ID),
        sa.Column("commit", sa.Text()),
        sa.PrimaryKeyConstraint("team_id", "kind", "key", name="pk_origins"),
    )
    op.create_index("ix_origins_format_team_id", "origins", ["format", "team_id"])
    imported = op.create_table(
        "imported_jobs",
        _key("imported_jobs", "task_id", "tasks", ondelete="CASCADE"),
        _key("imported_jobs", "job_id", "jobs", sa.Uuid()),
        sa.PrimaryKeyConstraint("task_id", "job_id", name="pk_imported_jobs"),
    )
    op.create_table(
        "applies",
        *_required(id=ID, source=sa.Text, created_at=sa.DateTime, counts=sa.Text, summary=sa.JSON),
        _key("applies", "team_id", "teams"),
        _key("applies", "author_id", "users"),
        sa.Column("commit", sa.Text()),
        sa.Column("applied_at", sa.DateTime()),
        sa.Column("definitions", sa.JSON()),
        sa.PrimaryKeyConstraint("id", name="pk_applies"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_applies_team_id_id", "applies", ["team_id", "id"])
    op.create_table(
        "deleted_calendars",
        *_required(name=sa.Text, days=sa.JSON),
        sa.PrimaryKeyConstraint("name", name="pk_deleted_calendars"),
    )
    op.add_column("approvals", sa.Column("apply_id", ID))
    op.create_index("ix_approvals_apply_id", "approvals", ["apply_id"])
    op.add_column("jobs", sa.Column("incomplete", sa.String(32)))
    op.add_column("jobs", sa.Column("not_yet_resumed", sa.Boolean()))
    op.drop_index("ix_jobs_batch", "jobs")

    if rows := list(_origins()):
        op.get_bind().execute(origins.insert(), rows)
    # A second import took a job out of the first one's list. Its approval still says that it was there.
    known = sa.select(tasks.c.id)
    had = sa.union(
        sa.select(jobs.c.batch, jobs.c.id).where(jobs.c.batch.in_(known)),
        sa.select(approvals.c.batch, approvals.c.job_id).where(approvals.c.batch.in_(known)),
    )
    op.execute(imported.insert().from_select(["task_id", "job_id"], had))


def _origins() -> Iterator[dict[str, Any]]:
    """What a file last said of a job is the version that an import last made of it."""
    run = op.get_bind().execute
    by_import: dict[Any, int] = {}
    entries = sa.select(audit.c.job_id, audit.c.detail).where(audit.c.action == "job.imported")
    for job_id, detail in run(entries):
        if found := re.match(r"version (\d+)", detail):
            by_import[job_id] = max(by_import.get(job_id, 1), int(found[1]))
    turned_down = sa.select(approvals.c.job_id, approvals.c.version).filter_by(verdict="rejected")
    rejected = set(map(tuple, run(turned_down)))
    query = sa.select(jobs, versions).join(versions, versions.c.job_id == jobs.c.id)
    query = query.where(jobs.c.source.is_not(None)).order_by(jobs.c.id, versions.c.number)
    chosen: dict[Any, Any] = {}
    for row in run(query):
        is_imported = row.number <= by_import.get(row.id, 1)
        if row.id not in chosen or (is_imported and (row.id, row.number) not in rejected):
            chosen[row.id] = row
    for row in chosen.values():
        is_jil = row.source in ("jil", "placeholder")
        file, _, pool = row.source.rpartition(" ")
        # Crontabs with no name shared one source, and only their imports tell them apart.
        is_pasted = not is_jil and file in ("", "crontab")
        yield {
            "team_id": row.team_id,
            "kind": "job",
            "key": row.id.hex,
            "format": "jil" if is_jil else "crontab",
            "source": "jil" if is_jil else f"import {row.batch or 0}" if is_pasted else file,
            "pool": None if is_jil else pool,
            "is_pasted": is_pasted,
            "name": row.body.get("name") or row.name,
            "definition": row.body,
            "file": file,
            "is_a_guess": row.number != by_import.get(row.id, 1),
            "stand_in": row.source == "placeholder",
            "pruned": False,
            "is_update": False,
            "set_at": row.created_at,
        }
