"""Paging services, which keep incidents and so are told of each one by itself."""

import re

# Where Apprise can name an incident, these options do, so that a recovery closes its own.
# To the others a recovery would be a new page, or nothing.
_OPTIONS = {
    **dict.fromkeys(("pagerduty", "firehydrant", "incidentio", "squadcast"), "action=map&dedup={}"),
    **dict.fromkeys(("splunk", "victorops"), "entity_id={}"),
    **dict.fromkeys(("opsgenie", "pagertree", "spike", "xmatters"), ""),
}
# The domains of the https:// addresses that the services hand out, and Apprise reads.
_DOMAINS = {
    "firehydrant.com": "firehydrant",
    "incident.io": "incidentio",
    "spike.sh": "spike",
    "squadcast.com": "squadcast",
    "victorops.com": "splunk",
    "xmatters.com": "xmatters",
}
# Those that Apprise does not read, with the address that it needs instead.
_UNREADABLE = {
    "opsgenie.com": "opsgenie://API_KEY",
    "pagerduty.com": "pagerduty://INTEGRATION_KEY@API_KEY",
    "pagertree.com": "pagertree://INTEGRATION_ID",
}


def _domain(url: str) -> str:
    found = re.match(r"https://(?:[^/?#]*[.@])?([\w-]+\.\w+)(?:[:/?#]|$)", url.lower())
    return found[1] if found else ""


def incident_options(url: str) -> str | None:
    """A query with a place for the incident's id. Empty if it takes none, and None for a chat."""
    return _OPTIONS.get(_DOMAINS.get(_domain(url)) or url.partition("://")[0].lower())


def required_url_form(url: str) -> str | None:
    return _UNREADABLE.get(_domain(url))
