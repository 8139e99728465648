"""What a sign-on provider's claims say about a person."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from portal.errors import Invalid
from portal.fields import Address, parse
from portal.text import one_line

GOOGLE = "https://accounts.google.com"


@dataclass(frozen=True)
class Identity:
    subject: str  # the issuer and its id for the person, which unlike an address never changes
    label: str  # how the person would recognise this company account
    name: str
    email: str | None
    email_verified: bool
    groups: list[str]
    groups_withheld: bool  # they have groups, but the provider did not list them


def from_claims(claims: Mapping[str, Any], groups_claim: str) -> Identity:
    email = _email(claims)
    groups = claims.get(groups_claim) or []
    # Entra ID sends one of these in place of a list that would be too long ("group overage").
    overage = groups_claim in (claims.get("_claim_names") or {}) or (
        groups_claim == "groups" and bool(claims.get("hasgroups"))
    )
    return Identity(
        subject=f"{claims['iss']} {claims['sub']}",
        label=one_line(claims.get("preferred_username") or email or claims["sub"], 254),
        name=one_line(claims.get("name") or "", 100),
        email=email,
        email_verified=email is not None and _is_verified(email, claims),
        groups=[str(group) for group in (groups if isinstance(groups, list) else [groups])],
        groups_withheld=overage and not groups,
    )


def _email(claims: Mapping[str, Any]) -> str | None:
    try:
        return parse(Address, {"email": claims.get("email")}).email
    except Invalid:
        return None


def _is_verified(email: str, claims: Mapping[str, Any]) -> bool:
    # Anyone can open a Google account with an outside address, and it stays "verified" after the
    # address changes hands. Only an organisation's own accounts have the claim `hd`.
    if claims["iss"] == GOOGLE and not (claims.get("hd") or email.endswith("@gmail.com")):
        return False
    return claims.get("email_verified") is True
