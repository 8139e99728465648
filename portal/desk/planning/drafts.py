"""A manager's draft of one week: changes of shifts and of demand, which have no effect yet."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Any
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from pydantic import Field

from portal.db import db, lock, transaction
from portal.desk import settings
from portal.desk.files import arrivals as arrivals_files
from portal.desk.shifts import Rota, monday_of, stored_rota
from portal.desk.staffing import demand, past_queries
from portal.desk.staffing.demand import Demand, Work
from portal.desk.staffing.week import Day, Week, today
from portal.desk.staffing_models import RotaDraft
from portal.errors import Conflict, Invalid, NotFound
from portal.fields import Input
from portal.timetable.windows import WEEKDAYS, Weekday

MAX_DRAFTS = 50
WEEKS_AHEAD = 26

Percent = Annotated[float, Field(ge=0, le=1000)]


class NewDraft(Input):
    week: Day = Field(description="Any day of the week to plan.")
    copy_of: Day | None = Field(None, description="A day of the week whose shifts it starts with.")


class DemandChange(Input):
    per_day: dict[Weekday, Annotated[int, Field(ge=0, le=10_000)]] = Field(
        {}, description="Queries on these days, in place of the usual numbers."
    )
    percent: Percent = Field(100, description="Of each day's queries.")
    topics: dict[int, Percent] = Field({}, description="A further percentage, by topic id.")


def listed() -> Sequence[RotaDraft]:
    return db.session.scalars(sa.select(RotaDraft).order_by(RotaDraft.monday, RotaDraft.id)).all()


def find(draft_id: int) -> RotaDraft:
    if not (draft := db.session.get(RotaDraft, draft_id, populate_existing=True)):
        raise NotFound("There is no such draft. It may have been published or deleted.")
    return draft


def can_plan(day: date, now: datetime) -> bool:
    """Returns whether a draft can be made of the week that has this day."""
    return 0 <= (monday_of(day) - monday_of(today(now))).days <= 7 * WEEKS_AHEAD


def create(fields: NewDraft, now: datetime) -> RotaDraft:
    if not can_plan(fields.week, now):
        raise Invalid(f"Choose this week or one of the next {WEEKS_AHEAD}.", "week")
    week = Week(fields.week, now)
    source = Week(fields.copy_of, now) if fields.copy_of else week
    rotas = {
        str(key): _drafted(rota, week.rota_of(key))
        for key in week.advisors.keys() & source.advisors.keys()
        if not (rota := source.rota_of(key)).has_hours_of(week.rota_of(key))
    }
    with transaction():
        lock("drafts")
        if len(listed()) >= MAX_DRAFTS:
            raise Conflict(f"There can be at most {MAX_DRAFTS} drafts. Delete one first.")
        draft = RotaDraft(monday=week.monday, created_at=now, rotas=rotas, demand={})
        db.session.add(draft)
    return draft


@contextmanager
def changing(draft_id: int) -> Iterator[RotaDraft]:
    with transaction():
        lock("drafts")
        yield find(draft_id)


def delete(draft_id: int) -> None:
    with changing(draft_id) as draft:
        db.session.delete(draft)


def rotas_of(draft: RotaDraft, week: Week) -> dict[int, Rota]:
    """Returns every advisor's rota for the week, as the draft has it."""
    return {key: _applied(draft.rotas.get(str(key)), week.rota_of(key)) for key in week.advisors}


def lasting_rota(draft: RotaDraft, week: Week, advisor_id: int) -> Rota:
    """Returns the weekly rota with the draft's changes, but without those made for one week only."""
    drafted, live = draft.rotas.get(str(advisor_id)), week.rota_of(advisor_id)
    usual = week.plans[advisor_id].usual_for(week.monday)
    # The drafted hours were typed for the week's own zone.
    return _applied(drafted, usual if usual.timezone == live.timezone else live)


def _drafted(rota: Rota, live: Rota) -> dict[str, Any]:
    """Keeps which days were changed, so that the others can go on following the live rota."""
    days = [day for day in WEEKDAYS if rota.day_in_words(day) != live.day_in_words(day)]
    return {"rota": rota.model_dump(), "days": days if rota.timezone == live.timezone else None}


def _applied(drafted: dict[str, Any] | None, live: Rota) -> Rota:
    """Returns the live rota with the drafted days in it.

    The whole week is as drafted if it is in another zone, or if the mix has too many shifts.
    """
    if not drafted or not (rota := stored_rota(drafted["rota"])):
        return live
    return rota if drafted["days"] is None else live.with_days_of(rota, drafted["days"]) or rota


def set_rota(draft_id: int, week: Week, advisor_id: int, rota: Rota, replaces: str | None) -> bool:
    """Returns whether anything changed. `replaces` is the stamp of the rota that the manager saw."""
    if advisor_id not in week.advisors:
        raise NotFound("There is no such advisor.")
    with changing(draft_id) as draft:
        before = rotas_of(draft, week)[advisor_id]
        if rota.has_hours_of(before):
            return False
        if replaces not in (None, before.stamp()):
            name = week.advisors[advisor_id].name
            raise Conflict(
                f"{name}’s week has changed since you opened this page. Look at it, and try again."
            )
        others = {key: each for key, each in draft.rotas.items() if key != str(advisor_id)}
        live = week.rota_of(advisor_id)
        own = {} if rota.has_hours_of(live) else {str(advisor_id): _drafted(rota, live)}
        draft.rotas = others | own
    return True


def demand_change(draft: RotaDraft) -> DemandChange:
    return DemandChange.model_validate(draft.demand)


def set_demand(draft_id: int, change: DemandChange) -> bool:
    """Returns whether anything changed."""
    with changing(draft_id) as draft:
        changed = change != demand_change(draft)
        draft.demand = change.model_dump(mode="json")
    return changed


def use_arrivals(draft_id: int, data: bytes | None, day_first: bool | None) -> bool:
    """Takes the demand from the last weeks of this file or, given None, from the desk again.

    Returns whether anything changed.
    """
    kept, zone = None, ZoneInfo(settings.current().timezone)
    if data is not None:
        found, zoned = arrivals_files.read_with_zone(data, day_first)
        # Times are stored as the desk's clock shows them, which is how a time with no offset is meant.
        local = [[at + (_offset(at, zone) if zoned else 0), length] for at, length in found]
        days = set(demand.days_in_use([_date(at) for at, _ in local])[-7 * demand.WEEKS :])
        kept = [each for each in local if _date(each[0]) in days]
    with changing(draft_id) as draft:
        changed, draft.arrivals = draft.arrivals != kept, kept
    return changed


def _date(at: float) -> date:
    return datetime.fromtimestamp(at, UTC).date()


def _offset(at: float, zone: ZoneInfo) -> float:
    return (datetime.fromtimestamp(at, zone).utcoffset() or timedelta()).total_seconds()


def past_demand(draft: RotaDraft, now: datetime) -> Demand:
    if not draft.arrivals:
        return past_queries.usual_demand(now)
    found = [(datetime.fromtimestamp(at, UTC), Work(None, length)) for at, length in draft.arrivals]
    return Demand(found, demand.days_in_use([at.date() for at, _ in found]))
