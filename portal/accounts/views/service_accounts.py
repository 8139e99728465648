"""A team's pages for its service accounts and their tokens."""

from flask import Blueprint, Response

from portal.accounts import access, service_accounts, tokens
from portal.accounts.models import Scope, User
from portal.accounts.views.me import NEW_TOKEN
from portal.clock import utcnow
from portal.web.access import actor, developers, viewers
from portal.web.forms import Form
from portal.web.pages import redirect_to

blueprint = Blueprint("service_accounts", __name__, url_prefix="/service-accounts")

_NEW_TOKEN = NEW_TOKEN | {"scope": Scope.RUN}


@blueprint.route("", methods=["GET", "POST"])
@viewers
def index() -> Response:
    form = Form()
    if form.posted:
        with form.attempt():
            team = access.chosen_team(actor(), form.text("team") or None)
            given = form.parse(service_accounts.NewServiceAccount)
            account = service_accounts.create(actor(), team, given, utcnow())
            return redirect_to(".show", "Now make it a token.", account_id=account.id)
    accounts = service_accounts.of_teams(access.readable_team_ids(actor()))
    return form.page(
        "accounts/service_accounts.html",
        accounts={account: tokens.of(account) for account in accounts},
        teams=access.teams_of(actor()),
    )


def _page(account: User, form: Form, new_token: str | None = None) -> Response:
    return form.page(
        "accounts/service_account.html",
        account=account,
        tokens=tokens.of(account),
        new_token=new_token,
    )


@blueprint.route("/<int:account_id>", methods=["GET", "POST"])
@developers
def show(account_id: int) -> Response:
    account, form = service_accounts.own(actor(), account_id), Form(_NEW_TOKEN)
    if form.posted:
        with form.attempt():
            given = form.parse(tokens.NewToken)
            secret = service_accounts.create_token(actor(), account, given, utcnow())
            return _page(account, Form(_NEW_TOKEN, posted=False), secret)
    return _page(account, form)


@blueprint.post("/<int:account_id>/tokens/<int:token_id>/revoke")
@developers
def revoke_token(account_id: int, token_id: int) -> Response:
    account = service_accounts.own(actor(), account_id)
    token = service_accounts.revoke_token(actor(), account, token_id, utcnow())
    return redirect_to(".show", f"The token “{token.label}” is revoked.", account_id=account_id)


@blueprint.post("/<int:account_id>/delete")
@developers
def delete(account_id: int) -> Response:
    service_accounts.remove(actor(), account := service_accounts.own(actor(), account_id), utcnow())
    return redirect_to(".index", f"{account.name} is removed, and its tokens are revoked.")
