"""Writes the messages about incidents, for each rule's channel."""

import json
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

import sqlalchemy as sa

from portal.alerts import recipients
from portal.alerts.last_lines import LastLines
from portal.alerts.models import AlertChannel, Incident, IncidentKind, Rule
from portal.db import db, settings, transaction
from portal.desk.queries import tickets
from portal.errors import Conflict
from portal.isolation import isolated
from portal.outbox import chat, mail, queueing
from portal.outbox.digests import Digest, Item
from portal.outbox.models import Channel, OutgoingMessage
from portal.runtime.encryption import decrypt
from portal.scheduler.runs.failed_steps import Step, record_failed_step
from portal.text import iso

MAX_DIGEST_ITEMS = 100
MAX_ITEMS_WITH_OUTPUT = 20


class Notification(NamedTuple):
    """An incident's alert or its recovery, waiting to be sent."""

    incident: Incident
    recovered: bool = False

    @property
    def is_stored(self) -> bool:
        stored = sa.inspect(self.incident).persistent
        return stored and (self.incident.closed_at is not None or not self.recovered)

    @property
    def is_success(self) -> bool:
        return self.incident.kind == IncidentKind.SUCCEEDED

    @property
    def title(self) -> str:
        return f"{'Recovered: ' if self.recovered else ''}{self.incident.title}"

    @property
    def link(self) -> str:
        return settings().address() + self.incident.path

    @property
    def item(self) -> Item:
        count = self.incident.count
        times = f"This is over. It happened {count:,} times." if count > 1 else "This is over."
        detail = times if self.recovered else self.incident.detail
        return Item(text=f"{self.title}\n{detail}", link=self.link)


def send(items: Sequence[Notification], now: datetime) -> None:
    """Queues the messages for this news, to each matching rule and to the default recipients."""
    by_rule: dict[Rule, list[Notification]] = defaultdict(list)
    # Each team's news is a separate email, so that the team can be told if it bounces.
    by_address: dict[tuple[str, int | None], list[Notification]] = defaultdict(list)
    for news in items:
        matching_rules = rules_for(news)
        addresses = dict.fromkeys(
            recipients.default_addresses(news.incident), news.incident.team_id
        )
        for rule in matching_rules:
            if rule.channel is AlertChannel.EMAIL:
                addresses = dict.fromkeys(recipients.rule_addresses(rule), rule.team_id) | addresses
            else:
                by_rule[rule].append(news)
        for address, team_id in addresses.items():
            by_address[address, team_id].append(news)
    last_lines = LastLines()
    for (address, team_id), batch in by_address.items():
        _queue_email(address, team_id, batch, last_lines, now)
    for rule, batch in by_rule.items():
        news_ids = [(news.incident.id, news.recovered) for news in batch]
        about: dict[str, Any] = {"job_id": rule.job_id, "team_id": rule.team_id, "rule_id": rule.id}
        with isolated(partial(record_failed_step, Step.NOTIFY, news=news_ids, **about)):
            send_to_rule(rule, batch, now)


def _queue_email(
    address: str,
    team_id: int | None,
    items: Sequence[Notification],
    last_lines: LastLines,
    now: datetime,
) -> None:
    if mail.is_configured():
        subject, digest = _digest(items)
        for news, item in zip(items[:MAX_ITEMS_WITH_OUTPUT], digest.items, strict=False):
            if not news.recovered and (lines := last_lines.for_reader(address, news.incident)):
                item.text += f"\n\nThe last lines of its output:\n{lines}\n"
        message = OutgoingMessage(
            recipient=address, subject=subject, body=digest.text, team_id=team_id
        )
        message.about = mail_tag(address, team_id)
        message.correlation = items[0].incident.correlation
        queueing.enqueue(message, now)


def mail_tag(address: str, team_id: int | None) -> str:
    """The tag of an alert email. It names no rule, because one email may serve several rules."""
    return f"alerts of team {team_id} to {address}"


def rule_tag(rule: Rule) -> str:
    """The tag of the messages that this rule sends."""
    return (
        mail_tag(rule.target, rule.team_id)
        if rule.channel is AlertChannel.EMAIL
        else f"rule {rule.id}"
    )


def rules_for(news: Notification) -> list[Rule]:
    incident = news.incident
    scope = (Rule.team_id == incident.team_id) | (Rule.team_id.is_(None) & ~Rule.for_desk)
    scope &= Rule.job_id.is_(None) | (Rule.job_id == incident.job_id)
    found = db.session.scalars(
        sa.select(Rule).where(Rule.id == incident.rule_id if incident.rule_id else scope)
    )
    wanted = {incident.kind, IncidentKind.RECOVERED} if news.recovered else {incident.kind}
    return [rule for rule in found if wanted <= set(rule.events)]


def _digest(items: Sequence[Notification]) -> tuple[str, Digest]:
    """Returns the subject and the content of one message for all of this news."""
    digest = Digest(items=[news.item for news in items[:MAX_DIGEST_ITEMS]], total=len(items))
    return f"Rota: {items[0].title}{digest.title_suffix}", digest


def send_to_rule(rule: Rule, items: Sequence[Notification], now: datetime) -> None:
    def post(subject: str, body: str, news: Notification) -> None:
        message = OutgoingMessage(
            channel=Channel(rule.channel),
            recipient=rule.target,
            sealed=rule.sealed,
            subject=subject,
            body=body,
        )
        message.team_id, message.about, incident = rule.team_id, rule_tag(rule), news.incident
        if incident.id:  # a test alert's incident is not stored
            message.correlation = incident.correlation or f"incident-{incident.id}"
        # Any worker may send the message, so this goes by the whole team's trust, not by a pool.
        message.may_use_loopback = rule.team.trusted if rule.team else not rule.for_desk
        queueing.enqueue(message, now)

    if rule.channel is AlertChannel.EMAIL:
        if not mail.is_configured():
            raise Conflict("No mail server is set, so this alert cannot be sent.")
        for address in recipients.rule_addresses(rule):
            _queue_email(address, rule.team_id, items, LastLines(), now)
    elif rule.channel is AlertChannel.APPRISE:
        service = decrypt(rule.sealed or b"")
        for batch in _batches_for_service(service, items):
            subject, digest = _digest(batch)
            first = batch[0]
            incident = f"rota-{first.incident.id or 'test'}-{(first.incident.opened_at or now):%Y%m%d%H%M%S}"
            # A pager would take good news for the end of an incident, and show it to nobody.
            is_good = first.recovered or (first.is_success and not chat.is_pager(service))
            post(subject, chat.body(digest, is_good, incident), first)
    for news in items:
        if rule.channel is AlertChannel.WEBHOOK:
            post(news.title, json.dumps(_webhook_body(news, now)), news)
        elif rule.channel is AlertChannel.DESK and not news.recovered:
            _open_desk_query(rule, news, now)


def _batches_for_service(address: str, items: Sequence[Notification]) -> list[list[Notification]]:
    """A chat gets one digest each of alerts, recoveries and successes. A pager gets them singly."""
    if chat.is_pager(address):
        return [[news] for news in items if chat.accepts_recoveries(address) or not news.recovered]
    by_kind = defaultdict(list)
    for news in items:
        by_kind[news.is_success, news.recovered].append(news)
    return [by_kind[kind] for kind in sorted(by_kind)]


def _webhook_body(news: Notification, now: datetime) -> dict[str, object]:
    incident = news.incident
    return {
        "event": IncidentKind.RECOVERED if news.recovered else incident.kind,
        "incident": {"id": incident.id, "kind": incident.kind, "count": incident.count},
        "job_id": incident.job_id and str(incident.job_id),
        "title": news.title,
        "text": f"{news.item}\n",
        "url": news.link,
        "correlation_id": incident.correlation,
        "at": iso(now),
        **(incident.facts or {}),
    }


def _open_desk_query(rule: Rule, news: Notification, now: datetime) -> None:
    """Advisors are not in the job's team, so the query holds only the job's name and a link."""
    name = news.incident.job.full_name if news.incident.job else "Rota"
    query = tickets.WalkIn(
        name="Rota",
        subject=news.title if news.is_success else f"{name} needs attention",
        body=news.link,
        topic=rule.topic.name if rule.topic and not rule.topic.retired else None,
    )
    tickets.post(query, now, even_if_full=True)


@transaction()
def send_test(rule: Rule, now: datetime) -> None:
    test = Incident(
        kind="test", title="A test alert", detail="This rule works.", path="/alerts", count=1
    )
    send_to_rule(rule, [Notification(test)], now)
