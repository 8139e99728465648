"""An admin maps the provider's groups to roles and teams."""

from flask import Blueprint, Response

from portal.accounts import access, sso
from portal.clock import utcnow
from portal.web.access import actor, admins
from portal.web.forms import Form
from portal.web.pages import redirect_to

blueprint = Blueprint("sso_groups", __name__, url_prefix="/sign-on")


@blueprint.route("", methods=["GET", "POST"])
@admins
def index() -> Response:
    form = Form()
    if form.posted:
        with form.attempt():
            if not sso.add_rule(actor(), form.parse(sso.NewGroupRule), utcnow()):
                return redirect_to("sso_groups.index", "That group is already mapped in this way.")
            return redirect_to(
                "sso_groups.index",
                "The group is mapped. This applies to each person at their next sign-in.",
            )
    return form.page("accounts/sign_on.html", rules=sso.rules(), teams=access.teams_of(actor()))


@blueprint.post("/<int:group_id>/delete")
@admins
def delete(group_id: int) -> Response:
    notice = "The mapping is removed."
    if sso.remove_rule(actor(), group_id, utcnow()):
        notice += " People whose groups gave them this role must sign in again. Their API tokens do not work until then."
    return redirect_to("sso_groups.index", notice)
