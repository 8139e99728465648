"""Advisors' rotas, as a week view and in the API."""

from datetime import date, datetime, time, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

from flask import Blueprint, Response, request

from portal.accounts.models import Role, User
from portal.clock import utcnow
from portal.desk.dispatch.roster import Roster
from portal.desk.staffing import calendar_feed, diary, published, rotas
from portal.desk.staffing_models import OneOff
from portal.desk.views import week_form
from portal.desk.views.chosen_week import ChosenWeek
from portal.errors import NotFound
from portal.fields import Input, Moment
from portal.timetable.words import listed
from portal.web.access import actor, advisors, desk_staff, public
from portal.web.api import Output, api_blueprint, list_of
from portal.web.forms import Form
from portal.web.idempotency import idempotent
from portal.web.pages import page, redirect_to

blueprint = Blueprint("rotas", __name__, url_prefix="/desk/rotas")
feeds = Blueprint("shift_feeds", __name__)
api = api_blueprint("rotas")


class PublishedWeek(Input):
    monday: date
    repeats: bool = False


class OneOffInfo(Output):
    id: int
    working: bool
    starts_at: Moment
    ends_at: Moment


def _zone_of(user: User) -> ZoneInfo:
    return ZoneInfo(rotas.rota_of(user, utcnow()).timezone)


def _kind_of(one_off: OneOff) -> str:
    return "extra shift" if one_off.working else "time off"


def _coming_week(user: User, zone: ZoneInfo) -> dict[date, list[tuple[datetime, datetime]]]:
    """Returns the planned stints of each of the next seven days, split at midnight."""
    now = utcnow()
    days = [now.astimezone(zone).date() + timedelta(n) for n in range(8)]
    edges = [datetime.combine(day, time(), zone) for day in days]
    entry = Roster(now, edges[0], edges[-1], user.id).entries.get(user.id)
    return {
        start.date(): [
            (
                datetime.fromtimestamp(max(s.start, start.timestamp()), zone),
                datetime.fromtimestamp(min(s.end, end.timestamp()), zone),
            )
            for s in (entry.planned if entry else ())
            if s.end > start.timestamp() and s.start < end.timestamp()
        ]
        for start, end in pairwise(edges)
    }


def _week_form(terms: rotas.RotaSettings, posted: bool) -> Form:
    return Form(terms.model_dump(exclude=set(week_form.KINDS)) | week_form.values(terms), posted)


def _one_off_form(posted: bool) -> Form:
    return Form({"working": "no"}, posted=posted)


def _page(
    user: User, terms: rotas.RotaSettings, weekly: Form, one_off: Form, feed: str | None = None
) -> Response:
    """The page has two forms, and takes its status from the one that was sent."""
    zone = ZoneInfo(terms.timezone)
    return (one_off if one_off.posted else weekly).page(
        "desk/rota.html",
        form=weekly,
        extra=one_off,
        advisor=user,
        version=terms.version(),
        zone=zone,
        days=_coming_week(user, zone),
        one_offs=rotas.one_offs_of(user, utcnow()),
        published=published.coming_for(user, utcnow()),
        weeks_in_words=published.weeks_in_words,
        has_feed=calendar_feed.is_on(user),
        feed=feed,
    )


@blueprint.get("")
@desk_staff
def index() -> Response:
    if Role.MANAGER not in actor().roles:
        return redirect_to("rotas.show", user_id=actor().id)
    week = Form.from_query().parse(ChosenWeek).week()
    return page("desk/rotas.html", week=week, diaries=diary.of_week(week, {}))


@blueprint.route("/<int:user_id>", methods=["GET", "POST"])
@desk_staff
def show(user_id: int) -> Response:
    user = rotas.advisor_for(actor(), user_id)
    terms = rotas.rota_of(user, utcnow())
    form = _week_form(terms, posted=True)
    if form.posted:
        with form.attempt():
            fields = form.parse(rotas.RotaSettings, **week_form.read(form))
            week_form.ask_about_overlaps(form, fields, terms)
            notice = "Nothing was changed."
            if rotas.save_rota(actor(), user, fields, utcnow(), form.text("replaces") or None):
                notice = "The rota is saved."
                rows = (row for row, _ in published.coming_for(user, utcnow()))
                if weeks := [published.weeks_in_words(row.monday, row.repeats) for row in rows]:
                    notice += f" The published shifts for {listed(weeks)} still apply."
            return redirect_to("rotas.show", notice, user_id=user.id)
    return _page(user, terms, form, _one_off_form(posted=False))


@blueprint.post("/<int:user_id>/one-offs")
@desk_staff
def add_one_off(user_id: int) -> Response:
    user = rotas.advisor_for(actor(), user_id)
    terms, form = rotas.rota_of(user, utcnow()), _one_off_form(posted=True)
    with form.attempt():
        span = {name: form.moment(name, _zone_of(user)) for name in ("starts_at", "ends_at")}
        fields = form.parse(rotas.NewOneOff, **span)
        clash = rotas.clash_with_extra_shift(user, fields, utcnow())
        if clash and not form.values.get("overlap"):
            form.values["overlap"] = ""
            form.fail("overlap", f"{clash} Is that meant? Correct the times, or tick this.")
        added = rotas.add_one_off(actor(), user, fields, utcnow())
        return redirect_to("rotas.show", f"The {_kind_of(added)} is added.", user_id=user.id)
    return _page(user, terms, _week_form(terms, posted=False), form)


@blueprint.route("/<int:user_id>/one-offs/<int:one_off_id>/remove", methods=["GET", "POST"])
@desk_staff
def remove_one_off(user_id: int, one_off_id: int) -> Response:
    user = rotas.advisor_for(actor(), user_id)
    try:
        one_off = rotas.one_off_of(user, one_off_id)
    except NotFound as gone:
        return redirect_to("rotas.show", gone.message, warning=True, user_id=user_id)
    if request.method != "POST":
        return page("desk/remove_one_off.html", advisor=user, one_off=one_off, zone=_zone_of(user))
    rotas.remove_one_off(actor(), user, one_off_id, utcnow())
    return redirect_to("rotas.show", f"The {_kind_of(one_off)} is removed.", user_id=user_id)


@blueprint.post("/<int:user_id>/weeks/remove")
@desk_staff
def remove_published(user_id: int) -> Response:
    user, week = rotas.advisor_for(actor(), user_id), Form().parse(PublishedWeek)
    published.remove(actor(), user, week.monday, week.repeats, utcnow())
    notice = f"The shifts for {published.weeks_in_words(week.monday, week.repeats)} are removed."
    return redirect_to("rotas.show", notice, user_id=user_id)


@blueprint.post("/feed")
@advisors
def create_feed() -> Response:
    terms, address = rotas.rota_of(actor(), utcnow()), calendar_feed.new_address(actor(), utcnow())
    return _page(actor(), terms, _week_form(terms, False), _one_off_form(False), address)


@blueprint.post("/feed/remove")
@advisors
def remove_feed() -> Response:
    was_on = calendar_feed.turn_off(actor(), utcnow())
    notice = "Your calendar’s address no longer works." if was_on else "Nothing was changed."
    return redirect_to("rotas.show", notice, user_id=actor().id)


@feeds.get("/shifts/<feed_token>.ics")
@public
def feed(feed_token: str) -> Response:
    return Response(calendar_feed.calendar(feed_token, utcnow()), mimetype="text/calendar")


@api.get("/me/rota")
@advisors
@api.output(rotas.RotaSettings)
def read_my_rota() -> rotas.RotaSettings:
    return rotas.rota_of(actor(), utcnow())


@api.put("/me/rota")
@advisors
@api.input(rotas.RotaSettings, arg_name="body")
@api.output(rotas.RotaSettings)
def set_my_rota(body: rotas.RotaSettings) -> rotas.RotaSettings:
    rotas.save_rota(actor(), actor(), body, utcnow())
    return rotas.rota_of(actor(), utcnow())


@api.get("/advisors/<int:user_id>/rota")
@desk_staff
@api.output(rotas.RotaSettings)
def read_rota(user_id: int) -> rotas.RotaSettings:
    return rotas.rota_of(rotas.advisor_for(actor(), user_id), utcnow())


@api.put("/advisors/<int:user_id>/rota")
@desk_staff
@api.input(rotas.RotaSettings, arg_name="body")
@api.output(rotas.RotaSettings)
def set_rota(user_id: int, body: rotas.RotaSettings) -> rotas.RotaSettings:
    user = rotas.advisor_for(actor(), user_id)
    rotas.save_rota(actor(), user, body, utcnow())
    return rotas.rota_of(user, utcnow())


@api.get("/advisors/<int:user_id>/one-offs")
@desk_staff
@api.output(list_of(OneOffInfo))
def list_one_offs(user_id: int) -> dict[str, object]:
    return {"items": rotas.one_offs_of(rotas.advisor_for(actor(), user_id), utcnow())}


@api.post("/advisors/<int:user_id>/one-offs")
@desk_staff
@api.input(rotas.NewOneOff, arg_name="body")
@idempotent
@api.output(OneOffInfo, 201)
def create_one_off(user_id: int, body: rotas.NewOneOff) -> OneOffInfo:
    made = rotas.add_one_off(actor(), rotas.advisor_for(actor(), user_id), body, utcnow())
    return OneOffInfo.model_validate(made)


@api.delete("/advisors/<int:user_id>/one-offs/<int:one_off_id>")
@desk_staff
@api.output({}, 204)
def delete_one_off(user_id: int, one_off_id: int) -> str:
    rotas.remove_one_off(actor(), rotas.advisor_for(actor(), user_id), one_off_id, utcnow())
    return ""
