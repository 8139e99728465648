"""Recognises paging services. They track incidents, so each incident is sent to them separately."""

import re

# The Apprise options that give an incident its id, so that a recovery closes the right incident.
# A service with no such options would ignore a recovery, or page someone for it.
_OPTIONS = {
    **dict.fromkeys(("pagerduty", "firehydrant", "incidentio", "squadcast"), "action=map&dedup={}"),
    **dict.fromkeys(("splunk", "victorops"), "entity_id={}"),
    **dict.fromkeys(("opsgenie", "pagertree", "spike", "xmatters"), ""),
}
# The domains of the services' own https:// addresses, where Apprise can read those.
_DOMAINS = {
    "firehydrant.com": "firehydrant",
    "incident.io": "incidentio",
    "spike.sh": "spike",
    "squadcast.com": "squadcast",
    "victorops.com": "splunk",
    "xmatters.com": "xmatters",
}
# The domains whose addresses Apprise cannot read, each with the form that it needs instead.
_UNREADABLE = {
    "opsgenie.com": "opsgenie://API_KEY",
    "pagerduty.com": "pagerduty://INTEGRATION_KEY@API_KEY",
    "pagertree.com": "pagertree://INTEGRATION_ID",
}


def _domain(url: str) -> str:
    found = re.match(r"https://(?:[^/?#]*[.@])?([\w-]+\.\w+)(?:[:/?#]|$)", url.lower())
    return found[1] if found else ""


def incident_options(url: str) -> str | None:
    """The URL options that name an incident, with {} in place of its id.

    Returns "" for a pager that has no such options, and None for a service that is not a pager.
    """
    return _OPTIONS.get(_DOMAINS.get(_domain(url)) or url.partition("://")[0].lower())


def required_url_form(url: str) -> str | None:
    """If Apprise cannot read this pager's own URL, the form of address to use instead."""
    return _UNREADABLE.get(_domain(url))
