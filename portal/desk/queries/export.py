"""The columns about service that the desk's exports share. None of them names a customer."""

from collections.abc import Collection
from datetime import datetime

import sqlalchemy as sa

from portal.accounts.models import User
from portal.db import db
from portal.desk import service_levels
from portal.desk.models import Query, QueryState
from portal.desk.service_levels import Result, Target

COLUMNS = [
    *("advisor", "merged_into", "first_replied_at", "resolved_at"),
    *(f"{target}_{part}" for target in Target for part in ("minutes", "target_minutes", "met")),
]
_VERDICTS = {True: "yes", False: "no", None: None}


def _cells(result: Result | None) -> list[object]:
    if result is None:
        return [None] * 3
    minutes = round(result.seconds / 60, 2) if result.reached else None
    return [minutes, result.target and round(result.target / 60, 2), _VERDICTS[result.met]]


def rows(numbers: Collection[int], now: datetime) -> dict[int, list[object]]:
    """Returns the cells of `COLUMNS` for each of these tickets, which may be some thousands."""
    calculator, chosen = service_levels.Calculator(now), Query.number.in_(numbers)
    results = {each.number: calculator.results(each) for each in service_levels.clock_rows(chosen)}
    resolved_at = sa.case((Query.state == QueryState.RESOLVED, Query.since))
    facts = sa.select(
        Query.number, User.name, Query.merged_into, Query.first_replied_at, resolved_at
    )
    return {
        number: [
            *plain,
            *(cell for target in Target for cell in _cells(results.get(number, {}).get(target))),
        ]
        for number, *plain in db.session.execute(
            facts.outerjoin(User, User.id == Query.advisor_id).where(chosen)
        )
    }
