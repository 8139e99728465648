"""The rotas that a manager has published for an advisor, and the news of them."""

from datetime import date, datetime

from portal import db as database
from portal.accounts import audit, responsible
from portal.accounts.models import Role, User
from portal.db import db
from portal.desk.shifts import Rota
from portal.desk.staffing.rotas import advisor_row, changing_advisor, published_for
from portal.desk.staffing_models import Advisor, PublishedRota
from portal.errors import NotFound
from portal.outbox import mail

MAX_NEWS = 10  # unseen notices that an advisor keeps


def coming_for(user: User, now: datetime) -> list[tuple[PublishedRota, Rota]]:
    """Returns the published rotas that will take the place of the weekly one, in order."""
    coming = []
    for row, rota in published_for(user.id):
        monday = rota.monday_at(now)
        if row.monday > monday or (row.monday == monday and not row.repeats):
            coming.append((row, rota))
    return coming[::-1]


def remove(actor: User, user: User, monday: date, repeats: bool, now: datetime) -> None:
    when = weeks_in_words(monday, repeats)
    with changing_advisor(user, now) as advisor:
        coming = (row for row, _ in coming_for(user, now))
        if not (found := [row for row in coming if (row.monday, row.repeats) == (monday, repeats)]):
            raise NotFound("Those published shifts have already begun, or were removed.")
        db.session.delete(found[0])
        audit.record(actor, "desk.published_removed", user.email, now, when)
        if actor.id != user.id:
            news = f"{actor.name} has removed the shifts for {when}. See your rota for what applies now."
            tell(advisor, f"Your shifts for {when}", news, now)
            return
        _tell_managers(user, when, now)
        if advisor.rota_news:  # it may still announce these shifts
            _add_news(advisor, f"You have removed the shifts for {when}.")


def _tell_managers(user: User, when: str, now: datetime) -> None:
    """A manager who planned the week would otherwise go on counting on these shifts."""
    subject = f"{user.name} has removed their published shifts for {when}"
    body = f"{subject}. Their rota shows what applies now.\n\n{_rota_link(user.id)}\n"
    for manager in responsible.with_role(Role.MANAGER):
        if manager.id != user.id:
            mail.queue(manager.address, subject, body, now)


def _rota_link(user_id: int) -> str:
    return f"{database.settings().address()}/desk/rotas/{user_id}"


def weeks_in_words(monday: date, repeats: bool) -> str:
    return f"{'every week from' if repeats else 'the week of'} {monday:%-d %B}"


def tell(advisor: Advisor, subject: str, news: str, now: datetime) -> None:
    """Emails news of an advisor's shifts. It stays on their own page too, as there may be no mail."""
    _add_news(advisor, news)
    address = db.session.get_one(User, advisor.user_id).address
    mail.queue(address, subject, f"{news}\n\n{_rota_link(advisor.user_id)}\n", now)


def _add_news(advisor: Advisor, news: str) -> None:
    earlier = advisor.rota_news.split("\n\n") if advisor.rota_news else []
    advisor.rota_news = "\n\n".join([*earlier, news][-MAX_NEWS:])


def mark_news_seen(user: User, seen: str, now: datetime) -> None:
    """`seen` is the news that was shown. If there has been more since, all of it stays."""
    with advisor_row(user, now) as advisor:
        if (advisor.rota_news or "").split() == seen.split():
            advisor.rota_news = None
