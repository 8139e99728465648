"""When an advisor works: their presence, their weekly rota, time off and one-off shifts."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import Field

from portal.accounts import audit
from portal.accounts.models import Role, User
from portal.db import db, get
from portal.desk import locking, settings, transitions
from portal.desk.dispatch.availability import RosterEntry, to_datetime
from portal.desk.dispatch.roster import Roster
from portal.desk.models import Assignment, AssignmentState
from portal.desk.shifts import Rota, stored_rota
from portal.desk.spans import clip
from portal.desk.staffing_models import Advisor, OneOff, Presence, PublishedRota
from portal.errors import Conflict, Forbidden, Invalid, NotFound
from portal.fields import AnyCase, Input, Moment
from portal.text import iso
from portal.timetable.schedule import Zone

MAX_ONE_OFFS = 500


class NewPresence(Input):
    presence: Annotated[Presence, AnyCase]


class RotaSettings(Rota):
    timezone: Zone = Field(
        "UTC", description="If left out, the rota's own, or at first the desk's."
    )
    capacity: int | None = Field(
        None,
        ge=1,
        le=50,
        description="How many queries the advisor takes at once. Only a manager sets this.",
    )

    def version(self) -> str:
        return f"{self.stamp()}-{self.stay_late:d}-{self.capacity}"


class NewOneOff(Input):
    working: bool = Field(description="True for an extra shift, false for time off.")
    starts_at: Moment
    ends_at: Moment


def advisor_for(actor: User, user_id: int) -> User:
    """Returns the advisor whose rota the actor asks for. Only a manager may ask for another's."""
    if user_id != actor.id and Role.MANAGER not in actor.roles:
        raise Forbidden("This is another advisor's rota.")
    user = get(User, user_id, "advisor")
    if Role.ADVISOR not in user.roles:
        raise NotFound("There is no such advisor.")
    return user


def published_for(user_id: int) -> Iterator[tuple[PublishedRota, Rota]]:
    """Yields an advisor's published rotas, latest first. One that cannot be read has no shifts."""
    rows = sa.select(PublishedRota).filter_by(advisor_id=user_id)
    for row in db.session.scalars(
        rows.order_by(PublishedRota.monday.desc(), PublishedRota.repeats.desc())
    ).all():
        yield row, stored_rota(row.rota) or Rota(timezone=settings.current().timezone)


def _begun(user_id: int, now: datetime) -> PublishedRota | None:
    """Returns the latest rota that was published for every week and has begun in its own zone."""
    rotas = published_for(user_id)
    return next(
        (row for row, rota in rotas if row.repeats and row.monday <= rota.monday_at(now)), None
    )


def _in_force(advisor: Advisor, now: datetime) -> dict[str, Any]:
    """Whether the advisor stays late is their own setting, whichever rota is in force."""
    if not (begun := _begun(advisor.user_id, now)):
        return advisor.rota
    return begun.rota | {"stay_late": advisor.rota.get("stay_late", False)}


def rota_of(user: User, now: datetime) -> RotaSettings:
    """Returns the weekly rota that is in force."""
    advisor = db.session.get(Advisor, user.id)
    capacity = advisor.capacity if advisor else 1
    if advisor and (stored := _in_force(advisor, now)) and (rota := stored_rota(stored)):
        return RotaSettings(**dict(rota), capacity=capacity)
    return RotaSettings(timezone=settings.current().timezone, capacity=capacity)


def one_offs_of(user: User, now: datetime) -> Sequence[OneOff]:
    coming = sa.select(OneOff).where(OneOff.advisor_id == user.id, OneOff.ends_at > now)
    return db.session.scalars(coming.order_by(OneOff.starts_at)).all()


@contextmanager
def changing_advisors(ids: Collection[int], now: datetime) -> Iterator[list[Advisor]]:
    """Locks the desk and yields these users' Advisor rows, which are created if they are missing.

    Afterwards it works out again when an advisor who went on duty goes back to their rota.
    """
    with locking.changing_desk():
        entries = Roster(now).entries
        advisors = [_before_change(key, entries.get(key), now) for key in ids]
        yield advisors
        if any(each.presence is not Presence.ROTA for each in advisors):
            entries = Roster(now).entries
        for each in advisors:
            entry, is_on = entries.get(each.user_id), each.presence is Presence.ON
            each.on_duty_until = _end_of_duty(entry, now) if entry and is_on else None
            if entry and each.presence is Presence.AWAY and entry.presence is not Presence.AWAY:
                each.presence_since = now  # a new shift that began in the past ends no absence


@contextmanager
def changing_advisor(user: User, now: datetime) -> Iterator[Advisor]:
    with changing_advisors([user.id], now) as [advisor]:
        yield advisor


def _before_change(user_id: int, before: RosterEntry | None, now: datetime) -> Advisor:
    advisor = db.session.get(Advisor, user_id)
    if advisor is None:
        advisor = Advisor(user_id=user_id, rota={}, presence_since=now, free_since=now)
        db.session.add(advisor)
    if before is None or before.stint is None:
        advisor.free_since = now  # time off duty does not count as time spent free
    if before:
        advisor.presence = before.presence
    return advisor


def _end_of_duty(entry: RosterEntry, now: datetime) -> datetime | None:
    """Returns when an advisor who goes on duty now goes back to their rota.

    That is the end of the current stint, or else of the next one. If a break, time off or a closed
    day takes up the rest of the usual shift, it is the end of that shift.
    """
    coming = next((stint for stint in entry.planned if stint.end > now.timestamp()), None)
    usual_end = entry.plan.usual_shift_end(now)
    if usual_end and (coming is None or coming.start > usual_end):
        return to_datetime(usual_end)
    return to_datetime(coming.end) if coming else None


def set_presence(user: User, fields: NewPresence, now: datetime) -> None:
    with changing_advisor(user, now) as advisor:
        advisor.presence, advisor.presence_since = fields.presence, now
        if fields.presence is Presence.AWAY:
            offers = sa.select(Assignment).filter_by(
                advisor_id=user.id, ended_at=None, started_at=None
            )
            for offer in db.session.scalars(offers).all():
                note = f"The offer is withdrawn: {user.name} stepped away."
                transitions.return_to_line(offer, AssignmentState.WITHDRAWN, note, now)


def save_rota(
    actor: User, user: User, fields: RotaSettings, now: datetime, replaces: str | None = None
) -> bool:
    """Returns whether anything changed. `replaces` is the version that the actor was shown."""
    rota = fields.model_dump(exclude={"capacity"})
    with changing_advisor(user, now) as advisor:
        before = rota_of(user, now)
        if "timezone" not in fields.model_fields_set:
            rota["timezone"] = before.timezone
        if fields.capacity not in (None, advisor.capacity or 1):
            if Role.MANAGER not in actor.roles:
                raise Forbidden(
                    "Only a manager can change how many queries you take at once.", "capacity"
                )
            advisor.capacity = fields.capacity or 1
        elif rota == _in_force(advisor, now):
            return False
        if replaces not in (None, before.version()):
            raise Conflict(
                "This rota has changed since you opened this page. Open it in another tab to see "
                "how, or save again to replace it."
            )
        if begun := _begun(user.id, now):
            begun.rota, advisor.rota = rota, advisor.rota | {"stay_late": rota["stay_late"]}
        else:
            advisor.rota = rota
        audit.record(actor, "desk.rota_changed", user.email, now)
    return True


@contextmanager
def advisor_row(user: User, now: datetime) -> Iterator[Advisor]:
    """Yields the user's Advisor row, for a change that has no bearing on who gets a query."""
    with locking.locked():
        yield db.session.get(Advisor, user.id) or _before_change(user.id, None, now)


def clash_with_extra_shift(user: User, fields: NewOneOff, now: datetime) -> str | None:
    """Returns what an extra shift overlaps, if it does overlap something."""
    span = (fields.starts_at.timestamp(), fields.ends_at.timestamp())
    if not fields.working or not now.timestamp() < span[1] <= span[0] + 86400:
        return None
    if not (entry := Roster(now, fields.starts_at, fields.ends_at, user.id).entries.get(user.id)):
        return None
    if clip(entry.plan.off, *span):
        return "This overlaps time off, and time off comes first."
    if clip((stint[:2] for stint in entry.planned), *span):
        return "This overlaps a shift that is already planned, so the two would count as one."
    return None


def add_one_off(actor: User, user: User, fields: NewOneOff, now: datetime) -> OneOff:
    if fields.ends_at <= max(fields.starts_at, now):
        raise Invalid("The end must be after the start, and in the future.", "ends_at")
    if fields.working and fields.ends_at - fields.starts_at > timedelta(hours=24):
        raise Invalid("A shift lasts 24 hours at most.", "ends_at")
    with changing_advisor(user, now):
        if len(one_offs_of(user, now)) >= MAX_ONE_OFFS:
            raise Invalid(
                f"An advisor can have at most {MAX_ONE_OFFS} upcoming extra shifts and periods of time off."
            )
        one_off = OneOff(advisor_id=user.id, **fields.model_dump())
        db.session.add(one_off)
        db.session.flush()
        verb = "extra_shift_added" if fields.working else "time_off_added"
        audit.record(actor, f"desk.{verb}", user.email, now, _describe_dates(one_off))
    return one_off


def one_off_of(user: User, one_off_id: int) -> OneOff:
    one_off = db.session.scalar(sa.select(OneOff).filter_by(id=one_off_id, advisor_id=user.id))
    if one_off is None:
        raise NotFound("There is no such time off or extra shift. It may have been removed.")
    return one_off


def remove_one_off(actor: User, user: User, one_off_id: int, now: datetime) -> None:
    with changing_advisor(user, now):
        one_off = one_off_of(user, one_off_id)
        db.session.delete(one_off)
        audit.record(actor, "desk.one_off_removed", user.email, now, _describe_dates(one_off))


def _describe_dates(one_off: OneOff) -> str:
    return f"{iso(one_off.starts_at)} to {iso(one_off.ends_at)}"
