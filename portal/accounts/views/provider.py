"""The round trip to an OpenID Connect provider."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, NamedTuple, TypedDict

from flask import Response, make_response, redirect, request, session

from portal.accounts.identity import Identity, from_claims
from portal.db import settings
from portal.errors import NotFound, Refusal
from portal.text import one_line

log = logging.getLogger(__name__)

_WRONG_SIGNATURE = "Its ID token is not signed with a key that the provider publishes."
# By the codes with which Authlib refuses a token. Any other code is the provider's own.
_TOKEN_FAULTS = {
    "expired_token": "Its ID token has expired. Try again, or have an admin check Rota's clock.",
    "invalid_claim": "Its ID token is not for this sign-in. An admin should check "
    "ROTA_OIDC_ISSUER, ROTA_OIDC_CLIENT_ID and Rota's clock.",
    "missing_claim": "Its ID token lacks a field that OpenID Connect requires.",
    "invalid_id_token": "Its ID token could not be verified.",
    "bad_signature": _WRONG_SIGNATURE,
    "invalid_key_id": _WRONG_SIGNATURE,
    "missing_token": "It gave Rota no token.",
    "unsupported_token_type": "It gave Rota a token that is not a bearer token.",
    "mismatching_state": "Its answer is for another sign-in. Start again.",
}


class LinkTarget(TypedDict, total=False):
    """The account to link: the signed-in person's, or the one that a one-time link is for."""

    user_id: int
    secret: str


class Purpose(TypedDict, total=False):
    """Why a browser went to the provider: to sign in and open a page, or to link an account."""

    next: str
    link: LinkTarget


class Registration(NamedTuple):
    """How Rota is registered with the provider."""

    issuer: str
    client_id: str
    client_secret: str | None
    scope: str


def is_set_up() -> bool:
    return bool(settings().oidc_issuer and settings().oidc_client_id)


def return_address() -> str:
    return f"{settings().address()}/sso/return"


def redirect_to_provider(purpose: Purpose) -> Response:
    """Sends the browser to the provider. `handle_return` gives `purpose` back."""
    client = _client()
    with _explaining_failure():
        authorization = client.create_authorization_url(return_address())
    client.save_authorize_data(redirect_uri=return_address(), purpose=purpose, **authorization)
    return make_response(redirect(authorization["url"]))


def handle_return() -> tuple[Identity, Purpose]:
    client, groups_claim = _client(), settings().oidc_groups_claim
    # Check the state first, or anyone could make a link that shows their text as an error.
    authorization = client.framework.get_state_data(session, request.args.get("state"))
    if not authorization:
        raise Refusal("This sign-in has expired, or began in another browser. Start it again.")
    with _explaining_failure():
        token = client.authorize_access_token()
        claims = dict(token["userinfo"])
        # Some providers keep the ID token short, and give the rest only when asked.
        if not {groups_claim, "email"} <= claims.keys():
            user_info = dict(client.userinfo(token=token))
            if user_info.get("email") != claims.get("email", user_info.get("email")):
                user_info.pop("email_verified", None)  # it is about another address
            claims = (user_info if user_info.get("sub") == claims["sub"] else {}) | claims
        return from_claims(claims, groups_claim), authorization.get("purpose", {})


def _client() -> Any:
    config = settings()
    if not (config.oidc_issuer and config.oidc_client_id):
        raise NotFound("Single sign-on is not set up.")
    return client_for(
        Registration(
            config.oidc_issuer, config.oidc_client_id, config.oidc_client_secret, config.oidc_scope
        )
    )


@lru_cache(maxsize=1)
def client_for(registration: Registration) -> Any:
    """Authlib's client. The process keeps it, as it caches the provider's metadata and keys."""
    from authlib.integrations.flask_client import FlaskIntegration, FlaskOAuth2App
    from authlib.integrations.requests_client import OAuth2Session

    from portal.network import requests_adapter

    def new_session(**options: Any) -> Any:
        connection = OAuth2Session(**options)
        requests_adapter.configure(connection, settings())
        return connection

    client: Any = FlaskOAuth2App(
        FlaskIntegration("sso"),
        "sso",
        client_id=registration.client_id,
        client_secret=registration.client_secret,
        server_metadata_url=f"{registration.issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={
            "scope": registration.scope,
            "code_challenge_method": "S256",
            "default_timeout": 10,
        },
    )
    # Authlib calls this for every connection: discovery, keys, the token and user info.
    client.client_cls = new_session
    return client


@contextmanager
def _explaining_failure() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log.warning("Single sign-on failed: %s: %s", type(error).__name__, one_line(error, 1000))
        raise Refusal(
            f"Signing in through your company's provider did not work. {_cause(error)}"
        ) from None


def _cause(error: Exception) -> str:
    """A message for the visitor. It omits a network error's text, which names internal hosts."""
    import requests
    from authlib.common.errors import AuthlibBaseError

    if fault := _TOKEN_FAULTS.get(str(getattr(error, "error", ""))):
        return f"{fault} Rota's log has the details."
    match error:
        case AuthlibBaseError():
            message = ": ".join(filter(None, (error.error, error.description)))
            return f"The provider answered “{one_line(message, 600)}”."
        case requests.exceptions.SSLError():
            return (
                "Rota could not verify the provider's certificate. If your company has its own "
                "certificate authority, an admin must name it in ROTA_CA_FILE."
            )
        case requests.exceptions.ProxyError():
            return "Rota could not reach the provider through the proxy. Its log has the details."
        case requests.ConnectionError() | requests.Timeout():
            return "Rota could not reach the provider. Try again in a moment."
        case requests.HTTPError() if error.response is not None:
            status = error.response.status_code
            return f"The provider answered with status {status}. Rota's log has the details."
    return "Rota could not understand the provider's answer. Its log has the details."
