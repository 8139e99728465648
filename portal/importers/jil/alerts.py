"""A job's alarms and notifications, as alert rules."""

import re
from functools import lru_cache
from typing import Any

from portal.errors import Invalid
from portal.fields import Address, parse
from portal.importers.jil.deadlines import Expectations
from portal.importers.jil.keys import SWITCHES, Keys
from portal.importers.jil.syntax import unquoted

_FAILURES = ["failed", "lost"]
_ADDRESS = "notification_emailaddress"
_LONGEST_RUN = 366 * 1440  # minutes


@lru_cache(maxsize=1000)
def _email(text: str) -> str | None:
    try:
        return parse(Address, {"email": text}).email
    except Invalid:
        return None


def _addresses(keys: Keys, key: str) -> list[str]:
    found = []
    for place, text in keys.all(key):
        for word in re.findall(r"""[^\s,;"<>]+""", unquoted(text)):
            if address := _email(word):
                found.append(address)
            else:
                keys.note(
                    place,
                    f"{word[:60]!r} is not an email address. Add an alert rule for it in Rota.",
                )
    return found


def _failures_and_successes(keys: Keys, has_address: bool) -> tuple[bool, bool]:
    """Returns whether the job asks to be notified of failures, and of successes."""
    notify = keys.text("send_notification").lower()
    if notify not in ("", "f", *SWITCHES):
        keys.approximate(
            "send_notification", "send_notification is not y, n or f. It is read as f."
        )
    if_fail, if_terminated = keys.switch("alarm_if_fail"), keys.switch("alarm_if_terminated")
    if if_fail is False:
        keys.approximate(
            "alarm_if_fail",
            "alarm_if_fail is off, but a failure still shows on the team's first page, and goes "
            "to the job's owner.",
        )
    notifies = SWITCHES.get(notify, True) if notify else has_address
    return bool(if_fail or if_terminated or notifies), SWITCHES.get(notify, False)


def read(keys: Keys, expected: Expectations) -> list[dict[str, Any]]:
    """Returns one rule for each address. The address "" stands for whoever imports the job."""
    limits = dict(expected.limits)
    if minutes := keys.number("max_run_alarm"):
        if minutes > _LONGEST_RUN:
            keys.approximate(
                "max_run_alarm", "max_run_alarm is cut to a year, which is Rota's limit."
            )
        seconds = min(minutes, _LONGEST_RUN) * 60
        limits["too_long"] = min(seconds, limits.get("too_long", seconds))
    general = _addresses(keys, _ADDRESS)
    on_failure, on_success = _failures_and_successes(keys, bool(general))
    of_time = [*limits, *(["at_risk", "deadline_missed"] if expected.deadline else [])]
    alarms = (_FAILURES if on_failure else []) + of_time
    wanted = [
        (general, alarms + (["succeeded"] if on_success else [])),
        (_addresses(keys, f"{_ADDRESS}_on_alarm"), _FAILURES + of_time),
        (_addresses(keys, f"{_ADDRESS}_on_failure"), _FAILURES),
        (_addresses(keys, f"{_ADDRESS}_on_terminated"), _FAILURES),
        (_addresses(keys, f"{_ADDRESS}_on_success"), ["succeeded"]),
    ]
    events_of: dict[str, list[str]] = {}
    for addresses, events in wanted:
        for address in addresses if events else ():
            events_of[address] = list(dict.fromkeys(events_of.get(address, []) + events))
    if general and not alarms:
        keys.approximate(_ADDRESS, "send_notification is off, so this address gets no alerts.")
    heard = {event for events in events_of.values() for event in events}
    if unheard := [event for event in alarms if event not in heard]:
        events_of[""] = unheard
    return [
        {
            "events": events if events == ["succeeded"] else [*events, "recovered"],
            "limits": {event: limit for event, limit in limits.items() if event in events},
            "target": address,
        }
        for address, events in events_of.items()
    ]
