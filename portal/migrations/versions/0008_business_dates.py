"""Give runs their business dates, values and items, and add what the evaluator keeps.

Every new column may be null or has a default, so processes of the release before can go on writing.
"""

import json
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"
branch_labels = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _flag(name: str) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false())


def _count(name: str) -> sa.Column[int]:
    return sa.Column(name, ID, nullable=False, server_default="0")


def _index(name: str, table: str, *columns: str, where_set: str) -> None:
    some = sa.text(f"{where_set} IS NOT NULL")
    op.create_index(name, table, list(columns), sqlite_where=some, postgresql_where=some)


def upgrade() -> None:
    _add_columns()
    _add_tables()
    _date_runs()
    _date_dependants()
    _describe_boxes()
    _add_indexes()
    _date_statuses()


def _add_columns() -> None:
    columns: dict[str, list[sa.Column[Any]]] = {
        "runs": [
            sa.Column("business_date", sa.Date()),
            _flag("date_is_chosen"),
            sa.Column("future_until", sa.DateTime()),
            sa.Column("origin_slot", sa.DateTime()),
            sa.Column("along_from", sa.Uuid()),
            *(sa.Column(name, sa.JSON()) for name in ("sources", "inputs", "globals", "outputs")),
            sa.Column("result_number", ID),
            _flag("members_created"),
            sa.Column("times_out_at", sa.DateTime()),
            sa.Column("item_count", ID),
            sa.Column("item", sa.Text()),
            _count("item_index"),
        ],
        "jobs": [
            sa.Column("failed_date", sa.Date()),
            sa.Column("result_run_id", ID),
            sa.Column("newest_date", sa.Date()),
            sa.Column("newest_due_at", sa.DateTime()),
            _count("last_result_number"),
        ],
        "signals": [
            sa.Column("lane", sa.Text()),
            sa.Column("box_run_id", ID),
            _count("number"),
            _flag("mends"),
            sa.Column("done_up_to", sa.Uuid()),
            _count("steps"),
        ],
    }
    for table, added in columns.items():
        for column in added:
            op.add_column(table, column)


def _add_tables() -> None:
    op.create_table(
        "pending_dates",
        sa.Column("job_id", sa.Uuid(), nullable=False),
        sa.Column("business_date", sa.Date(), nullable=False),
        sa.Column("date_is_chosen", sa.Boolean(), nullable=False),
        sa.Column("future_until", sa.DateTime()),
        sa.Column("origin_slot", sa.DateTime()),
        sa.Column("along_from", sa.Uuid()),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="fk_pending_dates_job_id"),
        sa.PrimaryKeyConstraint("job_id", "business_date", name="pk_pending_dates"),
    )
    op.create_table(
        "success_watches",
        sa.Column("rule_id", ID, nullable=False, autoincrement=False),
        sa.Column("team_id", ID),
        sa.Column("job_id", sa.Uuid()),
        sa.PrimaryKeyConstraint("rule_id", name="pk_success_watches"),
    )


def _add_indexes() -> None:
    op.drop_index("ix_runs_box", "runs")
    _index(
        "ix_runs_box", "runs", "box_run_id", "job_id", "item_index", "id", where_set="box_run_id"
    )
    _index("ix_runs_box_state", "runs", "box_run_id", "state", where_set="box_run_id")
    _index("ix_runs_time_out", "runs", "times_out_at", where_set="times_out_at")
    by_date = ("job_id", "business_date")
    _index("ix_runs_results", "runs", *by_date, "result_number", "id", where_set="result_number")
    _index("ix_runs_date", "runs", *by_date, "id", where_set="business_date")
    op.drop_index("ix_jobs_box", "jobs")
    _index("ix_jobs_box", "jobs", "box_id", "id", where_set="box_id")
    op.drop_index("ix_needs_upstream", "job_needs")
    _index("ix_needs_upstream", "job_needs", "upstream_id", "job_id", where_set="upstream_id")


def _zones() -> dict[Any, str]:
    """Returns the zone of each job: that of its outermost box's schedule, or of its own."""
    jobs = op.get_bind().execute(
        sa.text(
            "SELECT id, box_id, CAST(body AS text) FROM jobs JOIN job_versions "
            "ON job_id = id AND number = coalesce(live_version, version)"
        )
    )
    boxes, own = {}, {}
    for job_id, box_id, text in jobs:
        body = json.loads(text)
        schedule = body.get("schedule") if isinstance(body, dict) else None
        boxes[job_id] = box_id
        own[job_id] = schedule.get("timezone", "UTC") if isinstance(schedule, dict) else None

    def zone_of(job_id: Any) -> str | None:
        return job_id and (zone_of(boxes.get(job_id)) or own.get(job_id))

    return {job_id: zone_of(job_id) or "UTC" for job_id in own}


def _date_runs() -> None:
    connection = op.get_bind()
    on_sqlite = connection.dialect.name == "sqlite"
    op.execute(
        f"UPDATE runs SET business_date = {'date(due_at)' if on_sqlite else 'due_at::date'}, "
        "date_is_chosen = \"trigger\" IN ('replay', 'backfill'), origin_slot = slot, "
        "result_number = CASE WHEN releases AND finished_at IS NOT NULL AND "
        "(started_at IS NOT NULL OR state IN ('succeeded', 'failed')) THEN 0 END"
    )
    if on_sqlite:
        driver: Any = connection.connection.driver_connection
        driver.create_function("local_date", 2, _local_date)
    local = (
        "local_date(due_at, :zone)"
        if on_sqlite
        else "CAST(due_at AT TIME ZONE 'UTC' AT TIME ZONE :zone AS date)"
    )
    # PostgreSQL has its own list of zones, which may lack the newest.
    known = on_sqlite or set(connection.scalars(sa.text("SELECT name FROM pg_timezone_names")))
    elsewhere = [
        {"job": job_id, "zone": zone}
        for job_id, zone in _zones().items()
        if zone != "UTC" and (known is True or zone in known)
    ]
    if elsewhere:
        statement = sa.text(f"UPDATE runs SET business_date = {local} WHERE job_id = :job")
        connection.execute(statement, elsewhere)


def _local_date(moment: str, zone: str) -> str:
    local = datetime.fromisoformat(moment).replace(tzinfo=UTC).astimezone(ZoneInfo(zone))
    return local.date().isoformat()


def _date_dependants() -> None:
    """A run that a condition started has the correlation id of the first run of its chain.

    That is the id of the request that asked for the first run or, if none did, "run-" and its id.
    """
    on_sqlite = op.get_bind().dialect.name == "sqlite"
    names_a_run = "GLOB 'run-[0-9]*'" if on_sqlite else "~ '^run-[0-9]{1,18}$'"
    of_first = (
        "coalesce((SELECT head.{0} FROM runs head "
        "WHERE head.id = CAST(substr(runs.correlation, 5) AS bigint)), {0})"
    ).format
    op.execute(
        f"UPDATE runs SET business_date = {of_first('business_date')}, "
        f"origin_slot = {of_first('origin_slot')} "
        f"WHERE \"trigger\" IN ('condition', 'replay') AND correlation {names_a_run}"
    )
    op.execute(
        "UPDATE runs SET business_date = coalesce((SELECT head.business_date FROM runs head "
        'WHERE head.correlation = runs.correlation AND head.id < runs.id AND head."trigger" = '
        "'ad_hoc' ORDER BY head.id DESC LIMIT 1), business_date) WHERE correlation IS NOT NULL "
        f"AND \"trigger\" IN ('condition', 'replay') AND NOT correlation {names_a_run}"
    )


def _describe_boxes() -> None:
    # A member has its box's date. Each pass takes that one level further in.
    of_its_box = "(SELECT box.{0} FROM runs box WHERE box.id = runs.box_run_id)"
    day, slot = of_its_box.format("business_date"), of_its_box.format("origin_slot")
    inherit = sa.text(
        f"UPDATE runs SET business_date = {day}, origin_slot = {slot} WHERE box_run_id IS NOT NULL "
        f"AND (business_date != {day} OR (origin_slot IS NULL AND {slot} IS NOT NULL))"
    )
    while op.get_bind().execute(inherit).rowcount:
        pass
    op.execute(
        "UPDATE runs SET members_created = true "
        "WHERE id IN (SELECT box_run_id FROM runs WHERE box_run_id IS NOT NULL)"
    )
    op.execute(
        "UPDATE runs SET reason_code = CASE reason WHEN 'The job is on ice.' THEN 'on_ice' "
        "WHEN 'Its box ended first.' THEN 'box_ended' WHEN 'Its own schedule has no slot within "
        "a day of its box''s.' THEN 'not_due_with_box' ELSE 'condition_unreachable' END "
        "WHERE box_run_id IS NOT NULL AND state = 'skipped' AND reason_code IS NULL"
    )
    # Each open box is evaluated once, which sets its time limit.
    op.execute(
        "INSERT INTO signals (kind, job_id, count) SELECT DISTINCT 'look', job_id, 0 FROM runs "
        "WHERE state = 'running' AND attempts = 0"
    )


def _date_statuses() -> None:
    op.execute(
        "UPDATE jobs SET result_run_id = (SELECT id FROM runs WHERE job_id = jobs.id AND "
        "result_number IS NOT NULL ORDER BY business_date DESC, result_number DESC, id DESC LIMIT 1)"
    )
    of_run = "(SELECT {} FROM runs WHERE id = jobs.{})".format
    op.execute(
        f"UPDATE jobs SET newest_date = {of_run('business_date', 'result_run_id')}, "
        f"newest_due_at = {of_run('due_at', 'result_run_id')}, "
        f"failed_date = {of_run('business_date', 'failed_run_id')}"
    )
