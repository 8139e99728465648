"""How the customers' pages look, and which sites may embed the form."""

import re

from flask import Blueprint, Response, make_response, render_template, request

from portal import db
from portal.clock import utcnow
from portal.desk import branding, settings
from portal.desk.models import Desk
from portal.desk.views.notices import saved_notice
from portal.errors import NotFound
from portal.web.access import actor, managers, public
from portal.web.api import api_blueprint
from portal.web.edit_form import EditForm
from portal.web.forms import Form
from portal.web.pages import redirect_to
from portal.web.security import accepts

blueprint = Blueprint("public_page", __name__)
api = api_blueprint("public-page")
blueprint.add_app_template_global(branding.has_logo)


def _revalidated(response: Response) -> Response:
    response.add_etag()
    return make_response(response.make_conditional(request))


@blueprint.get("/brand.css")
@public
def stylesheet() -> Response:
    """The content security policy allows no styles within a page."""
    colour = settings.current().colour
    text = render_template("desk/brand.css", **branding.palette(colour)) if colour else ""
    return _revalidated(Response(text, mimetype="text/css"))


@blueprint.get("/logo")
@public
def logo() -> Response:
    desk = db.db.session.get(Desk, 1)
    if not desk or not desk.logo:
        raise NotFound("The desk has no logo.")
    # An SVG file can hold scripts, which must not run if someone opens it by itself.
    policy = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:"
    headers = {"Content-Security-Policy": policy}
    return _revalidated(Response(desk.logo, content_type=desk.logo_type, headers=headers))


def _save(form: Form) -> bool:
    sites = re.findall(r"[^\s,;]+", form.text("embedding_sites"))
    fields = form.parse(settings.Settings, embedding_sites=sites)
    upload = request.files.get("logo")
    logo = branding.read_logo(upload.read()) if upload else None
    with db.transaction():
        changes = fields.model_dump(include={"colour", "embedding_sites"})
        changed = settings.change(actor(), changes, utcnow())
        if logo or form.text("remove_logo"):
            changed |= branding.set_logo(actor(), logo, utcnow())
    return changed


@blueprint.route("/desk/public-page", methods=["GET", "POST"])
@managers
@accepts(10 * branding.MAX_LOGO_BYTES)
def show() -> Response:
    desk = settings.current()
    form = EditForm({"colour": desk.colour, "embedding_sites": "\n".join(desk.embedding_sites)})
    if form.posted:
        with form.attempt():
            form.require_current()
            return redirect_to("public_page.show", saved_notice(_save(form)))
    return form.page("desk/public_page.html", address=db.settings().address())


@api.put("/desk/logo")
@managers
@api.output({}, 204)
def set_logo() -> str:
    """The body is the image itself."""
    branding.set_logo(actor(), branding.read_logo(request.get_data()), utcnow())
    return ""


@api.delete("/desk/logo")
@managers
@api.output({}, 204)
def delete_logo() -> str:
    branding.set_logo(actor(), None, utcnow())
    return ""
