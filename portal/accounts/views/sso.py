"""The round trip to an OpenID Connect provider."""

import logging
from typing import Any

from flask import Blueprint, Response, current_app, make_response, request, session

from portal.accounts import sso
from portal.accounts.views.sign_in import enter
from portal.clock import utcnow
from portal.db import settings
from portal.errors import NotFound, Refusal
from portal.web.access import public

log = logging.getLogger(__name__)

blueprint = Blueprint("sso", __name__, url_prefix="/sso")


@blueprint.app_template_global()
def has_single_sign_on() -> bool:
    return bool(settings().oidc_issuer and settings().oidc_client_id)


@blueprint.app_template_global()
def sso_return_address() -> str:
    return f"{settings().address()}/sso/return"


def _provider() -> Any:
    config = settings()
    if not has_single_sign_on():
        raise NotFound("Single sign-on is not set up.")
    if "sso" not in current_app.extensions:
        from authlib.integrations.flask_client import OAuth

        current_app.extensions["sso"] = OAuth(current_app).register(
            "sso",
            client_id=config.oidc_client_id,
            client_secret=config.oidc_client_secret,
            server_metadata_url=f"{str(config.oidc_issuer).rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={
                "scope": config.oidc_scope,
                "code_challenge_method": "S256",
                "default_timeout": 10,
            },
        )
    return current_app.extensions["sso"]


def _failed(error: Exception) -> Refusal:
    log.warning("Single sign-on failed: %s", type(error).__name__)
    return Refusal(
        f"Signing in through your company's provider did not work ({type(error).__name__}). Try again."
    )


@blueprint.get("/start")
@public
def start() -> Response:
    provider, session["after_sso"] = _provider(), request.args.get("next", "")[:500]
    try:
        return make_response(provider.authorize_redirect(sso_return_address()))
    except Exception as error:
        raise _failed(error) from None


@blueprint.get("/return")
@public
def finish() -> Response:
    provider = _provider()
    try:
        token = provider.authorize_access_token()
        claims = dict(token["userinfo"])
        # Some providers keep the ID token short, and give the rest only when asked.
        if not {settings().oidc_groups_claim, "email"} <= claims.keys():
            more = dict(provider.userinfo(token=token))
            claims = (more if more.get("sub") == claims["sub"] else {}) | claims
    except Exception as error:
        raise _failed(error) from None
    return enter(sso.sign_in(claims, utcnow()), session.pop("after_sso", ""))
