"""Opens and closes incidents, and tells whoever has asked to know."""

import json
import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from portal.accounts import access
from portal.db import db, lock, settings, transaction
from portal.desk import settings as desk
from portal.desk import tickets
from portal.engine.sealing import unseal
from portal.errors import Conflict
from portal.fields import iso
from portal.outbox import chat, mail
from portal.outbox.models import Channel, Letter
from portal.repair.models import Incident, Rule, Trouble, Way

log = logging.getLogger(__name__)

# A job's owner hears of these with no rule at all.
BY_DEFAULT = (Trouble.FAILED, Trouble.LOST, Trouble.MISSED)


class News(NamedTuple):
    incident: Incident
    recovered: bool = False

    @property
    def title(self) -> str:
        return f"{'Recovered: ' if self.recovered else ''}{self.incident.title}"

    @property
    def link(self) -> str:
        return settings().address() + self.incident.path

    @property
    def text(self) -> str:
        count = self.incident.count
        times = f"This is over. It happened {count:,} times." if count > 1 else "This is over."
        return f"{self.title}\n{times if self.recovered else self.incident.detail}\n{self.link}\n"


class Alerts:
    def __init__(self, now: datetime) -> None:
        self.now = now
        self.news: list[News] = []

    def open(self, incident: Incident, at: datetime | None = None) -> None:
        known = db.session.scalar(sa.select(Incident).filter_by(key=incident.key, closed_at=None))
        if known is None:
            incident.opened_at = incident.last_at = at or self.now
            incident.count = 1
            db.session.add(incident)
            log.info("Alert: %s", incident.title, extra={"correlation_id": incident.correlation})
            self.news.append(News(incident))
        else:
            known.count, known.last_at = known.count + 1, max(known.last_at, at or self.now)
            known.detail, known.path = incident.detail, incident.path

    def close(self, incident: Incident, quietly: bool = False) -> None:
        incident.closed_at = self.now
        if not quietly:
            self.news.append(News(incident, recovered=True))

    def match(self, which: sa.ColumnElement[bool], current: Sequence[Incident]) -> None:
        """For troubles that are states: of those that `which` picks, exactly these are open."""
        before = db.session.scalars(
            sa.select(Incident).where(which, Incident.closed_at.is_(None))
        ).all()
        had, has = {each.key for each in before}, {each.key for each in current}
        for incident in (each for each in before if each.key not in has):
            self.close(incident)
        for incident in (each for each in current if each.key not in had):
            self.open(incident)


@contextmanager
def raising(now: datetime) -> Iterator[Alerts]:
    """All the news of one block reaches each person or channel as one message."""
    with transaction():
        lock("alerts")
        alerts = Alerts(now)
        yield alerts
        by_rule: dict[Rule, list[News]] = defaultdict(list)
        by_address: dict[str, list[News]] = defaultdict(list)
        db.session.flush()
        for news in alerts.news:
            listeners = _rules_for(news)
            for address in {
                rule.target for rule in listeners if rule.channel is Way.EMAIL
            } | _owner(news.incident):
                by_address[address].append(news)
            for rule in (rule for rule in listeners if rule.channel is not Way.EMAIL):
                by_rule[rule].append(news)
        for address, items in by_address.items():
            mail.queue(address, *_digest(items), now, correlation=items[0].incident.correlation)
        for rule, items in by_rule.items():
            tell(rule, items, now)


def _owner(incident: Incident) -> set[str]:
    job = incident.job if incident.kind in BY_DEFAULT else None
    return (
        {job.owner.email}
        if job and job.owner.active and access.acts_for(job.owner, job.team_id)
        else set()
    )


def _rules_for(news: News) -> list[Rule]:
    incident = news.incident
    scope = (Rule.team_id == incident.team_id) | (Rule.team_id.is_(None) & ~Rule.for_desk)
    scope &= Rule.job_id.is_(None) | (Rule.job_id == incident.job_id)
    found = db.session.scalars(
        sa.select(Rule).where(Rule.id == incident.rule_id if incident.rule_id else scope)
    )
    wanted = {incident.kind, Trouble.RECOVERED} if news.recovered else {incident.kind}
    return [rule for rule in found if wanted <= set(rule.events)]


def _digest(items: Sequence[News]) -> tuple[str, str]:
    more = f", and {len(items) - 1} more" if len(items) > 1 else ""
    return f"Rota: {items[0].title}{more}", "\n".join(news.text for news in items[:100])


def tell(rule: Rule, items: Sequence[News], now: datetime) -> None:
    def post(subject: str, body: str, news: News) -> None:
        letter = Letter(
            channel=Channel(rule.channel),
            recipient=rule.target,
            sealed=rule.sealed,
            subject=subject,
            body=body,
        )
        letter.team_id, letter.about, incident = rule.team_id, f"rule {rule.id}", news.incident
        if incident.id:  # not a test
            letter.correlation = incident.correlation or f"incident-{incident.id}"
        # Any worker may send it, so it takes the trust that reaches every one of them.
        letter.may_use_loopback = rule.team.trusted if rule.team else not rule.for_desk
        mail.post(letter, now)

    if rule.channel is Way.EMAIL:
        if not mail.queue(rule.target, *_digest(items), now, about=f"rule {rule.id}"):
            raise Conflict("No mail server is set, so this cannot be sent.")
    elif rule.channel is Way.APPRISE:
        for batch in _for_a_service(unseal(rule.sealed or b""), items):
            (subject, text), first = _digest(batch), batch[0]
            incident = f"rota-{first.incident.id or 'test'}-{(first.incident.opened_at or now):%Y%m%d%H%M%S}"
            post(subject, chat.body(text, first.recovered, incident), first)
    for news in items:
        if rule.channel is Way.WEBHOOK:
            post(news.title, json.dumps(_as_json(news, now)), news)
        elif rule.channel is Way.DESK and not news.recovered:
            _ask_the_desk(rule, news, now)


def _for_a_service(address: str, items: Sequence[News]) -> list[list[News]]:
    """A chat gets a digest of troubles and one of recoveries. A pager gets each by itself."""
    if chat.is_a_pager(address):
        return [[news] for news in items if chat.takes_recoveries(address) or not news.recovered]
    kinds = ([news for news in items if news.recovered is over] for over in (False, True))
    return [batch for batch in kinds if batch]


def _as_json(news: News, now: datetime) -> dict[str, object]:
    incident = news.incident
    return {
        "event": Trouble.RECOVERED if news.recovered else incident.kind,
        "incident": {"id": incident.id, "kind": incident.kind, "count": incident.count},
        "job_id": incident.job_id and str(incident.job_id),
        "title": news.title,
        "text": news.text,
        "url": news.link,
        "correlation_id": incident.correlation,
        "at": iso(now),
    }


def _ask_the_desk(rule: Rule, news: News, now: datetime) -> None:
    """Advisors are not the team, so they get the job's name and a link, and nothing else."""
    offered = {topic.name for topic in desk.topics() if not topic.retired}
    name = news.incident.job.full_name if news.incident.job else "Rota"
    query = tickets.WalkIn(
        name="Rota",
        subject=f"{name} needs attention",
        body=news.link,
        topic=rule.target if rule.target in offered else None,
    )
    tickets.post(query, now, even_if_full=True)


@transaction()
def send_test(rule: Rule, now: datetime) -> None:
    test = Incident(
        kind="test", title="A test alert", detail="This rule works.", path="/alerts", count=1
    )
    tell(rule, [News(test)], now)
