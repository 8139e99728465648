"""A person's own password and API tokens."""

from flask import Blueprint, Response
from flask_limiter import RateLimitExceeded

from portal.accounts import access, credentials, tokens
from portal.accounts.models import Right
from portal.accounts.views.sign_in import over_the_limit
from portal.clock import utcnow
from portal.web.access import actor, signed_in, start_session
from portal.web.forms import Form
from portal.web.pages import redirect_to
from portal.web.security import limiter

blueprint = Blueprint("me", __name__, url_prefix="/account")

NEW_TOKEN = {"days": 90}


def _page(form: Form, new_token: str | None = None) -> Response:
    teams = sorted({team.name for team in (*actor().teams, *access.teams_of(actor(), Right.READ))})
    return form.page(
        "accounts/me.html", tokens=tokens.of(actor()), new_token=new_token, teams=teams
    )


def _password_page(form: Form) -> Response:
    form.values.update(NEW_TOKEN)
    return _page(form)


@blueprint.errorhandler(RateLimitExceeded)
def _too_many_tries(error: RateLimitExceeded) -> Response:
    return over_the_limit(error, _password_page)


@blueprint.get("")
@signed_in
def show() -> Response:
    return _page(Form(NEW_TOKEN))


@blueprint.post("/password")
@signed_in
@limiter.limit(
    "10 per 5 minutes",
    key_func=lambda: str(actor().id),
    error_message="Too many tries. Wait a few minutes.",
)
def change_password() -> Response:
    form = Form()
    with form.attempt():
        new = form.parse(credentials.NewPassword)
        credentials.change_password(actor(), form.text("current"), new, utcnow())
        start_session(actor())
        notice = "Your password is changed, and your other browsers are signed out."
        if tokens.of(actor()):
            notice += " Your API tokens still work. Revoke any that you do not trust."
        return redirect_to("me.show", notice)
    return _password_page(form)


@blueprint.post("/tokens")
@signed_in
def create_token() -> Response:
    form = Form()
    with form.attempt():
        token = tokens.create(actor(), actor(), form.parse(tokens.NewToken), utcnow())
        return _page(Form(NEW_TOKEN, posted=False), token)
    return _page(form)


@blueprint.post("/tokens/<int:token_id>/revoke")
@signed_in
def revoke_token(token_id: int) -> Response:
    token = tokens.revoke(actor(), actor(), token_id, utcnow())
    return redirect_to("me.show", f"The token “{token.label}” is revoked.")
