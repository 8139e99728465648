"""Makes a draft the real rota, and tells each advisor whose shifts change."""

from dataclasses import dataclass
from datetime import datetime
from functools import partial
from hashlib import sha256

import sqlalchemy as sa

from portal.accounts import audit
from portal.accounts.models import User
from portal.db import db
from portal.desk import locking
from portal.desk.planning import drafts
from portal.desk.shifts import Rota
from portal.desk.staffing import published, rotas
from portal.desk.staffing.week import Week
from portal.desk.staffing_models import Advisor, PublishedRota, RotaDraft
from portal.errors import Conflict
from portal.timetable.windows import WEEKDAYS


@dataclass(frozen=True)
class Change:
    advisor: User
    rota: Rota  # for the draft's week
    usual: Rota  # for the weeks after it
    days: list[tuple[str, str, str]]  # each day that differs, with its hours before and after
    remarks: list[str]  # what else it replaces, and what it leaves in force


def changes(draft: RotaDraft, week: Week, repeat: bool, now: datetime) -> list[Change]:
    """Returns what would change for each advisor whose week the draft has altered."""
    found = []
    for key, rota in drafts.rotas_of(draft, week).items():
        if str(key) not in draft.rotas:
            continue
        user, live = week.advisors[key], week.rota_of(key)
        usual, replaced = week.plans[key].usual_for(week.monday), [(live, rota)]
        if repeat:
            former, usual = usual, drafts.lasting_rota(draft, week, key)
            replaced.insert(0, (former, usual))
        days = [
            (f"{day:%A}" if repeat else f"{day:%A %-d %B}", *hours)
            for day, name in zip(week.days, WEEKDAYS, strict=True)
            if (repeat or max(rota.end_of(day), live.end_of(day)) > now)
            and (hours := _differing(replaced, name))
        ]
        if not days:
            continue
        remarks = _remarks(user, week, repeat, now)
        if repeat and not rota.has_hours_of(usual):
            when = published.weeks_in_words(week.monday, False)
            remarks.insert(0, f"The other changes for {when} still apply, for that week only.")
        if any(len(new.overlaps()) > len(old.overlaps()) for old, new in replaced):
            remarks.append("Some of the shifts overlap, and count as one.")
        found.append(Change(user, rota, usual, days, remarks))
    return found


def _remarks(user: User, week: Week, repeat: bool, now: datetime) -> list[str]:
    found = []
    for row, _ in published.coming_for(user, now):
        if repeat and row.monday > week.monday:
            when = published.weeks_in_words(row.monday, row.repeats)
            found.append(
                f"This replaces the shifts that were planned for {when}."
                if row.repeats
                else f"The published shifts for {when} still apply."
            )
    one_offs = rotas.one_offs_of(user, max(now, week.start))
    booked = {each.working for each in one_offs if repeat or each.starts_at < week.end}
    if False in booked:
        found.append("Time off that is already booked still applies.")
    if True in booked:
        found.append("Extra shifts that are already booked still apply.")
    return found


def left_for_one_week(draft: RotaDraft, week: Week) -> list[User]:
    """Returns the advisors whom the draft does not change, but who have shifts for its week only."""
    return [
        user
        for key, user in week.advisors.items()
        if str(key) not in draft.rotas and week.monday in week.plans[key].weeks
    ]


def _differing(replaced: list[tuple[Rota, Rota]], day: str) -> tuple[str, str] | None:
    """Returns the day's hours before and after, in the first pair of rotas in which they differ."""
    for old, new in replaced:
        before, after = old.day_in_words(day), new.day_in_words(day)
        if old.timezone != new.timezone and before != "off":
            return f"{before} in {old.timezone}", after
        if before != after:
            return before, after
    return None


def stamp(found: list[Change]) -> str:
    listed = [
        (each.advisor.id, each.rota.stamp(), each.usual.stamp(), each.days, each.remarks)
        for each in found
    ]
    return sha256(repr(listed).encode()).hexdigest()[:16]


def publish(
    actor: User, draft_id: int, repeat: bool, shown: str | None, now: datetime
) -> list[Change]:
    """`shown` is the stamp of the changes that the manager agreed to. The draft is then deleted."""
    with locking.locked(), drafts.changing(draft_id) as draft:
        if (week := Week(draft.monday, now)).is_over:
            raise Conflict("This draft’s week is over.")
        found = changes(draft, week, repeat, now)
        if shown not in (None, stamp(found)):
            raise Conflict(
                "The draft or a rota has changed since you opened this page. Check the changes again."
            )
        if not found:
            raise Conflict("This draft changes nobody’s coming shifts.")
        when = published.weeks_in_words(week.monday, repeat)
        with rotas.changing_advisors([each.advisor.id for each in found], now) as advisors:
            for change, advisor in zip(found, advisors, strict=True):
                _store(advisor, change, week, repeat)
                published.tell(advisor, f"Your shifts for {when}", _news(actor, change, when), now)
                audit.record(actor, "desk.rota_published", change.advisor.email, now, when)
        db.session.delete(draft)
    return found


def _store(advisor: Advisor, change: Change, week: Week, repeat: bool) -> None:
    key, monday = advisor.user_id, week.monday
    replaced = (PublishedRota.monday == monday) & ~PublishedRota.repeats
    if repeat:
        replaced |= (PublishedRota.monday >= monday) & PublishedRota.repeats
    db.session.execute(sa.delete(PublishedRota).filter_by(advisor_id=key).where(replaced))
    row = partial(PublishedRota, advisor_id=key, monday=monday)
    if repeat:
        db.session.add(row(repeats=True, rota=change.usual.model_dump()))
    if not change.rota.has_hours_of(change.usual):
        db.session.add(row(repeats=False, rota=change.rota.model_dump()))


def _news(actor: User, change: Change, when: str) -> str:
    heading = (
        f"{actor.name} has changed your shifts for {when}. Times are in {change.rota.timezone}."
    )
    days = [f"{day}: {after}. It was {before}." for day, before, after in change.days]
    return "\n".join([heading, *days, *change.remarks])
