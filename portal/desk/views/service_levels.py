"""The page for the desk's opening hours and targets. The API has them among the desk's settings."""

from flask import Blueprint, Response

from portal.clock import utcnow
from portal.desk import settings
from portal.desk.views import week_form
from portal.desk.views.notices import saved_notice
from portal.desk.views.settings import as_typed, targets_in
from portal.web.access import actor, managers
from portal.web.edit_form import EditForm
from portal.web.pages import redirect_to

blueprint = Blueprint("service_levels", __name__)

_FIELDS = {"opening_hours", "first_reply_hours", "resolution_hours", "warning_minutes"}


@blueprint.route("/desk/service-levels", methods=["GET", "POST"])
@managers
def show() -> Response:
    desk = settings.current()
    week = week_form.days_as_typed("open", desk.opening_hours)
    form = EditForm(as_typed(desk.model_dump(include=_FIELDS - {"opening_hours"})) | week)
    if form.posted:
        with form.attempt():
            form.require_current()
            opening_hours = week_form.read_days(form, "open")
            fields = form.parse(settings.Settings, opening_hours=opening_hours, **targets_in(form))
            changed = settings.change(actor(), fields.model_dump(include=_FIELDS), utcnow())
            return redirect_to("service_levels.show", saved_notice(changed))
    return form.page("desk/service_levels.html", topics=settings.topics())
