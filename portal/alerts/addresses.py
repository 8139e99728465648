"""A team's private addresses: the webhook and Apprise URLs of its alerts, each under a name.

A rule keeps its own copy of its address, as a rule with no team has no name to look up. Setting
an address updates those copies.
"""

from collections.abc import Collection, Sequence
from datetime import datetime
from itertools import count
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import sqlalchemy as sa
from pydantic import Field

from portal.accounts import access, audit
from portal.accounts.models import Team, User
from portal.alerts.models import AlertChannel, PrivateAddress, Rule
from portal.db import db, lock, settings, transaction
from portal.errors import Conflict, Invalid, NotFound
from portal.executor.payloads.http import HttpCall
from portal.fields import AnyCase, Input, Line, Required, Slug, parse
from portal.outbox import chat
from portal.runtime.encryption import decrypt_with_any, encrypt
from portal.timetable.words import plural

PRIVATE_CHANNELS = (AlertChannel.WEBHOOK, AlertChannel.APPRISE)
_WEB_SCHEMES = ("http", "https")


class Url(Input):
    url: Annotated[Line, Field(max_length=2000), Required]
    channel: Annotated[Literal["webhook", "apprise"] | None, AnyCase] = Field(
        None, description="By default, an http or https URL keeps its channel, or is a webhook."
    )


class NewAddress(Url):
    name: Slug


def check_url(channel: AlertChannel, url: str, field: str) -> None:
    try:
        if channel is AlertChannel.APPRISE:
            urlsplit(chat.validate_url(url))
        else:
            urlsplit(parse(HttpCall, {"url": url}).url)
    except (Invalid, ValueError) as error:
        reason = next(iter(error.fields.values())) if isinstance(error, Invalid) else str(error)
        raise Invalid(reason, field) from None


def url_columns(channel: AlertChannel, url: str) -> dict[str, Any]:
    """Returns how a rule or an address stores a URL that has been checked."""
    parts = urlsplit(url)
    shown = f"{parts.scheme}://{parts.hostname if channel is AlertChannel.WEBHOOK else ''}…"
    return {"channel": channel, "target": shown, "sealed": encrypt(url)}


def rule_columns(address: PrivateAddress) -> dict[str, Any]:
    """Returns what a rule that uses this address stores of it."""
    return {
        "address": address.name,
        "channel": address.channel,
        "target": address.target,
        "sealed": address.sealed,
    }


def of_teams(team_ids: Collection[int]) -> Sequence[PrivateAddress]:
    query = sa.select(PrivateAddress).where(PrivateAddress.team_id.in_(team_ids))
    return db.session.scalars(query.order_by(PrivateAddress.team_id, PrivateAddress.name)).all()


def count_rules(team_ids: Collection[int]) -> dict[tuple[int | None, str | None], int]:
    """Returns how many rules use each address, by its team's id and its name."""
    query = sa.select(Rule.team_id, Rule.address, sa.func.count())
    query = query.where(Rule.team_id.in_(team_ids)).group_by(Rule.team_id, Rule.address)
    return {(team_id, name): rules for team_id, name, rules in db.session.execute(query)}


def is_readable(address: PrivateAddress) -> bool:
    """False if it was stored with a secret key that has since been lost."""
    return _url_of(address.sealed) is not None


def _url_of(sealed: bytes) -> str | None:
    return decrypt_with_any(sealed, settings().key())


def lock_addresses(team_id: int) -> None:
    """Take this before changing a team's addresses, or the rules that use them."""
    lock(f"alert addresses {team_id}")


def named(team_id: int, name: str) -> PrivateAddress:
    lock_addresses(team_id)
    address = db.session.get(PrivateAddress, (team_id, name), populate_existing=True)
    if address is None:
        raise Invalid(f"The team has no private address {name}. Add it under Alerts.", "address")
    return address


def register(
    actor: User, team_id: int, name: str | None, channel: AlertChannel, url: str, now: datetime
) -> PrivateAddress:
    """Returns the address for a new rule's URL, which is added unless the team has it already."""
    lock_addresses(team_id)
    known = of_teams([team_id])
    candidates = [each for each in known if name in (None, each.name)]
    if same := _with_url(candidates, channel, url):
        return same
    if name and candidates:
        raise Conflict(
            f"The team's address {name} has another URL or channel. Choose another name, or "
            "set that address, which changes all of its rules.",
            "address",
        )
    address = PrivateAddress(team_id=team_id, **url_columns(channel, url))
    address.name = name or _free_name(address, known)
    db.session.add(address)
    _record_audit(actor, "set", address, now)
    return address


def _with_url(
    known: Sequence[PrivateAddress], channel: AlertChannel, url: str
) -> PrivateAddress | None:
    same = (each for each in known if each.channel is channel and _url_of(each.sealed) == url)
    return next(same, None)


def _free_name(address: PrivateAddress, known: Sequence[PrivateAddress]) -> str:
    """The name says only what kind of service this is, as it will be written in files."""
    scheme = address.target.partition(":")[0]
    is_a_service = address.channel is AlertChannel.APPRISE and scheme not in _WEB_SCHEMES
    stem = scheme if is_a_service else address.channel.value
    taken = {each.name for each in known}
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if name not in taken)


def name_unnamed_rules(team_id: int) -> None:
    """Names the URLs of any rules that a process of release 0.1.0 added after the migration."""
    unnamed = sa.select(Rule).filter_by(team_id=team_id, address=None).order_by(Rule.id)
    unnamed = unnamed.where(Rule.sealed.is_not(None))
    if db.session.scalar(unnamed.limit(1)) is None:
        return
    with transaction():
        lock_addresses(team_id)
        known = list(of_teams([team_id]))
        for rule in db.session.scalars(unnamed).all():
            url = _url_of(rule.sealed or b"")
            address = _with_url(known, rule.channel, url) if url else None
            if address is None:
                address = PrivateAddress(
                    team_id=team_id, channel=rule.channel, target=rule.target, sealed=rule.sealed
                )
                address.name = _free_name(address, known)
                known.append(address)
                db.session.add(address)
            rule.address = address.name


@transaction()
def put(actor: User, team: Team, new: NewAddress, now: datetime) -> PrivateAddress:
    """Adds an address, or replaces its URL in every rule that uses it."""
    access.require_team(actor, team.id)
    lock_addresses(team.id)
    before = db.session.get(PrivateAddress, (team.id, new.name))
    channel = _channel_for(new, before)
    check_url(channel, new.url, "url")
    address = db.session.merge(
        PrivateAddress(team_id=team.id, name=new.name, **url_columns(channel, new.url))
    )
    its_rules = sa.update(Rule).filter_by(team_id=team.id, address=new.name)
    db.session.execute(its_rules.values(rule_columns(address)))
    _record_audit(actor, "set", address, now)
    return address


def _channel_for(new: NewAddress, before: PrivateAddress | None) -> AlertChannel:
    if new.channel:
        return AlertChannel(new.channel)
    scheme, separator, _ = new.url.lower().partition("://")
    if separator and scheme not in _WEB_SCHEMES:
        return AlertChannel.APPRISE
    return before.channel if before else AlertChannel.WEBHOOK


@transaction()
def delete(actor: User, team: Team, name: str, now: datetime) -> None:
    access.require_team(actor, team.id)
    lock_addresses(team.id)
    address = next((each for each in of_teams([team.id]) if each.name == name.lower()), None)
    if address is None:
        raise NotFound("The team has no such address.")
    if rules := count_rules([team.id]).get((team.id, address.name)):
        raise Conflict(
            f"{address.name} is in use by {plural(rules, 'alert rule')}. "
            "An address can be deleted once no rule uses it."
        )
    db.session.delete(address)
    _record_audit(actor, "deleted", address, now)


def _record_audit(actor: User, verb: str, address: PrivateAddress, now: datetime) -> None:
    detail = f"{address.channel} {address.target}"
    audit.record(actor, f"alert.address_{verb}", address.name, now, detail, team_id=address.team_id)
