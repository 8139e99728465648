"""Reads one alert rule of a file."""

import re

from portal.alerts import new_rules
from portal.alerts.addresses import PRIVATE_CHANNELS
from portal.alerts.models import DESK_KINDS
from portal.errors import Invalid
from portal.importers.drafts import AlertDraft
from portal.importers.yaml_files.layout import AlertEntry
from portal.importers.yaml_files.nodes import Mapping, Node, Scalar
from portal.importers.yaml_files.shapes import Shape
from portal.importers.yaml_files.values import Entry

_URL = re.compile(r"\s*[A-Za-z][\w+.-]*://")
_NAME_THE_ADDRESS = "Set the URL as a private address under Alerts, and give its name as address."


def read(entry: Entry, node: Node, shape: Shape) -> AlertDraft | None:
    if line := _line_of_a_url(node):
        entry.refuse("", f"A URL is a secret, so a file cannot hold it. {_NAME_THE_ADDRESS}", line)
        return None
    data = entry.read(node, shape)
    if entry.validate(AlertEntry, data) is None:
        return None
    job = data.pop("job", None)
    rule = entry.validate(new_rules.NewRule, data)
    if rule is None:
        return None
    try:
        _check_for_a_file(rule)
        checked = new_rules.check(rule)
    except Invalid as refusal:
        entry.refuse(next(iter(refusal.fields)), refusal.message)
        return None
    return AlertDraft(
        entry.place,
        job and job.strip(),
        rule.channel.value,
        rule.address or checked.target,
        [event.value for event in checked.events],
        {event.value: float(seconds) for event, seconds in checked.limits.items()},
    )


def _line_of_a_url(node: Node) -> int | None:
    """This is checked first, so that no other message can repeat the URL."""
    for key, (line, value) in node.entries.items() if isinstance(node, Mapping) else ():
        if _URL.match(key) or (isinstance(value, Scalar) and _URL.match(value.text)):
            return line
    return None


def _check_for_a_file(rule: new_rules.NewRule) -> None:
    if rule.channel in PRIVATE_CHANNELS and (rule.target or not rule.address):
        message = f"The channel {rule.channel} takes no target in a file. {_NAME_THE_ADDRESS}"
        raise Invalid(message, "target" if rule.target else "channel")
    if rule.address and rule.channel not in PRIVATE_CHANNELS:
        raise Invalid(
            "This names a private address, so add channel: webhook or channel: apprise. "
            "For email or the desk, use target instead.",
            "address",
        )
    if not DESK_KINDS.isdisjoint(rule.events):
        raise Invalid("A rule on the desk belongs to no team. Add it under Alerts.", "events")
    for event in rule.limits:
        if event not in new_rules.DEFAULT_LIMITS:
            raise Invalid(f"The event {event} has no limit.", f"limits.{event}")
        if event not in rule.events:
            raise Invalid(f"Add {event} to the events, or remove its limit.", f"limits.{event}")
