"""Remember calendars' expiry warnings, and let reports and thresholds refer to things by id.

It also indexes runs by their end, for thresholds.
"""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"
branch_labels = None


def _table(name: str, /, **columns: Any) -> sa.TableClause:
    return sa.table(name, *(sa.column(column, kind) for column, kind in columns.items()))


teams = _table("teams", id=sa.BigInteger, name=sa.Text)
users = _table("users", id=sa.BigInteger, name=sa.Text)
roles = _table("user_roles", user_id=sa.BigInteger, role=sa.String)
jobs = _table("jobs", id=sa.Uuid, team_id=sa.BigInteger, name=sa.Text, state=sa.String)
audit = _table("audit", id=sa.BigInteger, action=sa.Text, subject=sa.Text, team_id=sa.BigInteger)
rules = _table("alert_rules", id=sa.BigInteger, team_id=sa.BigInteger, figure=sa.JSON)
incidents = _table(
    "incidents", id=sa.BigInteger, key=sa.Text, rule_id=sa.BigInteger, closed_at=sa.DateTime
)
reports = _table(
    "standing_reports",
    id=sa.BigInteger,
    asked=sa.JSON,
    team_id=sa.BigInteger,
    covered_to=sa.DateTime,
    next_at=sa.DateTime,
    stopped_because=sa.Text,
)


def upgrade() -> None:
    op.add_column("calendars", sa.Column("warned_of", sa.Date(), nullable=True))
    team_id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.add_column("standing_reports", sa.Column("team_id", team_id, nullable=True))
    op.add_column("standing_reports", sa.Column("stopped_because", sa.Text(), nullable=True))
    ended = sa.text("finished_at IS NOT NULL")
    op.create_index(
        "ix_runs_ended",
        "runs",
        ["state", "finished_at"],
        sqlite_where=ended,
        postgresql_where=ended,
    )
    connection = op.get_bind()
    current = dict(connection.execute(sa.select(teams.c.name, teams.c.id)).all())
    # The audit has each name that a team had before it was renamed.
    changes = sa.select(audit.c.subject, audit.c.team_id).where(audit.c.action == "team.changed")
    team_ids = dict(connection.execute(changes.order_by(audit.c.id)).all()) | current
    _reports(connection, team_ids, set(current))
    _thresholds(connection, team_ids)


def _reports(connection: sa.Connection, team_ids: dict[str, int], current: set[str]) -> None:
    for report in connection.execute(sa.select(reports)).all():
        asked = dict(report.asked)
        name = asked.pop("team", None)
        values: dict[str, Any] = {"asked": asked, "team_id": team_ids.get(name)}
        if name and name not in team_ids:
            values |= {"next_at": None, "stopped_because": f"There is no team {name} any more."}
        elif name and name not in current and report.next_at is None:
            values["next_at"] = report.covered_to  # the rename stopped it, so it starts again
        connection.execute(reports.update().where(reports.c.id == report.id).values(values))


def _thresholds(connection: sa.Connection, team_ids: dict[str, int]) -> None:
    """A row that cannot be found gets no key. The scheduler then tells the threshold's owner."""
    for rule in connection.execute(sa.select(rules)).all():
        if not rule.figure or rule.figure["figure"] not in _RENAMEABLE:
            continue
        figure = rule.figure["figure"]
        key = _key(connection, team_ids, figure, rule.figure["row"])
        stored = rule.figure | {"row_key": key}
        connection.execute(rules.update().where(rules.c.id == rule.id).values(figure=stored))
        prefix = f"threshold {rule.id} "
        still_open = sa.select(incidents).filter_by(rule_id=rule.id, closed_at=None)
        taken: set[str | None] = {None}
        for incident in connection.execute(still_open).all():
            key = _key(connection, team_ids, figure, incident.key.removeprefix(prefix))
            # The scheduler quietly closes an alert whose key is not that of a row.
            new = f"former {incident.key}" if key in taken else f"{prefix}{key}"
            taken.add(key)
            connection.execute(incidents.update().filter_by(id=incident.id).values(key=new))


_RENAMEABLE = ("teams", "slowest", "flakiest", "advisors")


def _key(connection: sa.Connection, team_ids: dict[str, int], figure: str, name: str) -> str | None:
    if figure == "teams":
        return str(team_ids[name]) if name in team_ids else None
    if figure == "advisors":
        advisors = sa.select(roles.c.user_id).where(roles.c.role == "advisor")
        found = sa.select(users.c.id).where(users.c.name == name, users.c.id.in_(advisors))
    else:
        team, _, job = name.partition("/")
        found = sa.select(jobs.c.id).filter_by(team_id=team_ids.get(team), name=job)
        found = found.where(jobs.c.state != "deleted")
    ids = connection.scalars(found).all()
    return str(ids[0]) if len(ids) == 1 else None
