"""An alert rule as a person gives it, and the checks on it that need no database."""

import uuid
from typing import Annotated, NamedTuple

from pydantic import Field

from portal.alerts import addresses
from portal.alerts.models import DESK_KINDS, AlertChannel, IncidentKind
from portal.errors import Invalid
from portal.fields import Address, AnyCase, Input, Line, Slug, parse

DEFAULT_EVENTS = [
    IncidentKind.FAILED,
    IncidentKind.LOST,
    IncidentKind.MISSED,
    IncidentKind.RECOVERED,
]
DEFAULT_LIMITS = {
    IncidentKind.LATE: 300,
    IncidentKind.TOO_LONG: 3600,
    IncidentKind.NO_SUCCESS: 90_000,
    IncidentKind.DESK_WAIT: 1800,
}
_DESK_EVENTS = {*DESK_KINDS, IncidentKind.THRESHOLD, IncidentKind.RECOVERED}


class NewRule(Input):
    team: Slug | None = None
    job_id: uuid.UUID | None = None
    company: bool = Field(False, description="For every team. Admins only.")
    events: list[IncidentKind] = Field(DEFAULT_EVENTS, min_length=1)
    limits: dict[IncidentKind, Annotated[float, Field(ge=1, le=4e7)]] = Field(
        {}, description="The limit for each event, in seconds."
    )
    channel: Annotated[AlertChannel, AnyCase] = AlertChannel.EMAIL
    target: Annotated[Line, Field(max_length=2000)] = Field(
        "", description="An address, URL or topic."
    )
    address: Slug | None = Field(
        None,
        description="One of the team's private addresses or, with a URL, the name to save it under.",
    )

    @property
    def gives_channel(self) -> bool:
        """If it does not, a rule that names a private address takes that address's channel."""
        return "channel" in self.model_fields_set


class CheckedRule(NamedTuple):
    events: list[IncidentKind]  # sorted
    limits: dict[IncidentKind, float]  # for each of the events that has one
    target: str
    for_desk: bool


def check(new_rule: NewRule, has_figure: bool = False, for_desk: bool = False) -> CheckedRule:
    """Applies the rules that need no database, and fills in the defaults."""
    events = sorted(set(new_rule.events))
    if (IncidentKind.THRESHOLD in events) != has_figure:
        raise Invalid("A threshold is set on a dashboard's figure, under Insight.", "events")
    for_desk = for_desk or not DESK_KINDS.isdisjoint(events)
    if for_desk and not _DESK_EVENTS.issuperset(events):
        raise Invalid(
            "An alert on the desk cannot share a rule with alerts on jobs. Add a separate rule.",
            "events",
        )
    if IncidentKind.DESK_TARGET in events and new_rule.channel is AlertChannel.DESK:
        raise Invalid(
            "Each such query would have targets and alerts of its own. Choose another channel.",
            "channel",
        )
    limits = {
        kind: new_rule.limits.get(kind, DEFAULT_LIMITS[kind])
        for kind in events
        if kind in DEFAULT_LIMITS
    }
    return CheckedRule(events, limits, _checked_target(new_rule), for_desk)


def _checked_target(new_rule: NewRule) -> str:
    channel, target = new_rule.channel, new_rule.target
    if new_rule.address and not target and not new_rule.gives_channel:
        return ""
    if channel in addresses.PRIVATE_CHANNELS:
        if target or not new_rule.address:
            addresses.check_url(channel, target, "target")
    elif new_rule.address:
        raise Invalid("A private address is for the channel webhook or apprise.", "address")
    elif channel is AlertChannel.EMAIL:
        try:
            return parse(Address, {"email": target}).email
        except Invalid as refusal:
            raise Invalid(refusal.fields["email"], "target") from None
    return target
