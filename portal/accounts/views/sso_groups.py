"""An admin maps the provider's groups to roles and teams."""

from flask import Blueprint, Response

from portal.accounts import access, sso
from portal.accounts.models import GroupRule
from portal.clock import utcnow
from portal.db import get
from portal.web.access import actor, admins
from portal.web.forms import Form
from portal.web.pages import go

blueprint = Blueprint("sso_groups", __name__, url_prefix="/sign-on")


@blueprint.route("", methods=["GET", "POST"])
@admins
def index() -> Response:
    form = Form()
    if form.posted:
        with form.attempt():
            sso.add_rule(actor(), form.parse(sso.NewGroupRule), utcnow())
            return go("sso_groups.index", "Mapped. It applies as people next sign in.")
    return form.page("accounts/sign_on.html", rules=sso.rules(), teams=access.teams_of(actor()))


@blueprint.post("/<int:group_id>/delete")
@admins
def delete(group_id: int) -> Response:
    sso.remove_rule(actor(), get(GroupRule, group_id, "mapping"), utcnow())
    return go("sso_groups.index", "Removed.")
