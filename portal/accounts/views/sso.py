"""Signing in with a company account, and linking one to an account that is already here."""

from dataclasses import asdict, replace
from datetime import timedelta
from typing import Any

from flask import Blueprint, Response, request, session

from portal.accounts import credentials, people, sso
from portal.accounts.identity import Identity
from portal.accounts.models import User
from portal.accounts.views import provider
from portal.accounts.views.sign_in import complete_sign_in
from portal.clock import utcnow
from portal.errors import Conflict, NotFound
from portal.web.access import actor, origin, public, signed_in, start_session
from portal.web.forms import Form
from portal.web.pages import redirect_to
from portal.web.security import throttle

blueprint = Blueprint("sso", __name__)
blueprint.add_app_template_global(provider.is_set_up, "has_single_sign_on")
blueprint.add_app_template_global(provider.return_address, "sso_return_address")

TIME_TO_CONFIRM = timedelta(minutes=10)
METHOD = "single sign-on"


@blueprint.get("/sso/start")
@public
def start() -> Response:
    return provider.redirect_to_provider({"next": request.args.get("next", "")[:500]})


@blueprint.get("/account/link")
@signed_in
def start_link() -> Response:
    if actor().sso_subject:
        raise Conflict("Your account is already linked to a company account.")
    return provider.redirect_to_provider({"link": {"user_id": actor().id}})


@blueprint.get("/welcome/<secret>/link")
@public
def start_link_by_secret(secret: str) -> Response:
    credentials.find_link(secret, utcnow())
    return provider.redirect_to_provider({"link": {"secret": secret}})


@blueprint.get("/sso/return")
@public
def finish() -> Response:
    identity, purpose = provider.handle_return()
    if "link" not in purpose:
        return complete_sign_in(
            sso.sign_in(identity, origin(), utcnow()), METHOD, purpose.get("next", "")
        )
    # Another site can send a browser on this round trip, so only a form completes the link.
    sso.require_unlinked(identity)
    # A cookie has no room for hundreds of groups, and only the mapped ones matter here.
    mapped = list({rule.group for rule in sso.rules()}.intersection(identity.groups))
    session["pending_link"] = {
        **purpose["link"],
        "identity": asdict(replace(identity, groups=mapped)),
        "expires_at": utcnow() + TIME_TO_CONFIRM,
    }
    return redirect_to("sso.confirm_link")


def _pending_link() -> tuple[User, dict[str, Any]]:
    pending = session.get("pending_link")
    if pending and pending["expires_at"] > utcnow():
        secret = pending.get("secret")
        user = credentials.find_link(secret, utcnow()).user if secret else actor()
        if user and (secret or user.id == pending["user_id"]):
            return user, pending
    raise NotFound("No company account is waiting to be linked. Start again.")


@blueprint.route("/sso/confirm", methods=["GET", "POST"])
@public
def confirm_link() -> Response:
    user, pending = _pending_link()
    identity, secret = Identity(**pending["identity"]), pending.get("secret")
    form = Form()
    if form.posted:
        with form.attempt():
            if secret:
                sso.link_by_one_time_link(secret, identity, utcnow())
            else:
                throttle("10 per 5 minutes", "link", str(user.id))
                sso.link_by_password(user, form.text("current"), identity, utcnow())
            del session["pending_link"]
            start_session(user, METHOD)
            return redirect_to("me.show", f"From now on you sign in with {identity.label}.")
    roles, teams = sso.granted_to(identity)
    return form.page(
        "accounts/confirm_link.html",
        person=user,
        identity=identity,
        granted=people.describe_access(roles, teams) if roles else None,
        needs_password=not secret,
        tokens=credentials.tokens_revoked_by_link(user) if secret else [],
    )
