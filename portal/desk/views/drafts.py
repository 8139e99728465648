"""The pages on which a manager plans a week."""

import re
from datetime import date, timedelta

from flask import Blueprint, Response, request

from portal.clock import utcnow
from portal.desk import settings
from portal.desk.planning import drafts, publishing
from portal.desk.planning.comparison import Comparison
from portal.desk.planning.drafts import DemandChange, NewDraft
from portal.desk.shifts import Rota, monday_of
from portal.desk.staffing import diary
from portal.desk.staffing.week import Week, today
from portal.desk.staffing_models import RotaDraft
from portal.desk.views import week_form
from portal.desk.views.csv_uploads import DateOrder, uploaded_file
from portal.errors import Invalid
from portal.fields import parse
from portal.outbox import mail
from portal.timetable.windows import WEEKDAYS
from portal.timetable.words import plural
from portal.web.access import actor, managers
from portal.web.forms import Form
from portal.web.pages import redirect_to

blueprint = Blueprint("drafts", __name__, url_prefix="/desk/drafts")


def _weeks(first: int, last: int) -> dict[date, str]:
    names = {-1: " (last week)", 0: " (this week)", 1: " (next week)"}
    this_week = monday_of(today(utcnow()))
    mondays = {n: this_week + timedelta(weeks=n) for n in range(first, last + 1)}
    return {day: f"{day:%-d %B %Y}{names.get(n, '')}" for n, day in mondays.items()}


@blueprint.route("", methods=["GET", "POST"])
@managers
def index() -> Response:
    weeks = _weeks(0, drafts.WEEKS_AHEAD)
    form = Form({"week": request.args.get("week") or list(weeks)[1]})
    if form.posted:
        with form.attempt():
            draft = drafts.create(form.parse(NewDraft), utcnow())
            return redirect_to("drafts.show", draft_id=draft.id)
    sources = _weeks(-4, drafts.WEEKS_AHEAD)
    return form.page("desk/drafts.html", drafts=drafts.listed(), weeks=weeks, sources=sources)


def _demand_values(change: DemandChange) -> dict[str, object]:
    days = {f"per_day.{day}": count for day, count in change.per_day.items()}
    topics = {f"topics.{key}": f"{percent:g}" for key, percent in change.topics.items()}
    return {"percent": f"{change.percent:g}", **days, **topics}


def _page(draft: RotaDraft, sent: Form, part: int | str | None = None) -> Response:
    """`sent` is the form of the `part` that was refused: an advisor's id, "demand" or "file"."""
    comparison = Comparison(draft, utcnow())
    forms: dict[int | str | None, Form] = {
        key: Form(week_form.values(rota), posted=False) for key, rota in comparison.rotas.items()
    }
    forms |= {"demand": Form(_demand_values(comparison.change), False), "file": Form.blank()}
    return sent.page(
        "desk/draft.html",
        draft=draft,
        week=comparison.week,
        comparison=comparison,
        diaries=diary.of_week(comparison.week, comparison.rotas),
        forms=forms | {part: sent},
        part=part,
        week_values=week_form.values,
    )


@blueprint.get("/<int:draft_id>")
@managers
def show(draft_id: int) -> Response:
    return _page(drafts.find(draft_id), Form.blank())


def _saved(draft_id: int, changed: bool, **values: object) -> Response:
    notice = "The draft is saved." if changed else "Nothing was changed."
    return redirect_to("drafts.show", notice, warning=False, draft_id=draft_id, **values)


@blueprint.post("/<int:draft_id>/advisors/<int:user_id>")
@managers
def set_rota(draft_id: int, user_id: int) -> Response:
    draft, form = drafts.find(draft_id), Form()
    week = Week(draft.monday, utcnow())
    before = drafts.rotas_of(draft, week).get(user_id, Rota())
    with form.attempt():
        rota = parse(Rota, {"timezone": before.timezone, **week_form.read(form)})
        week_form.ask_about_overlaps(form, rota, before)
        changed = drafts.set_rota(draft_id, week, user_id, rota, form.text("replaces") or None)
        return _saved(draft_id, changed, suggest=request.args.get("suggest"))
    return _page(draft, form, user_id)


@blueprint.post("/<int:draft_id>/demand")
@managers
def set_demand(draft_id: int) -> Response:
    draft, form = drafts.find(draft_id), Form()

    def numbers(prefix: str, keys: list[object]) -> dict[str, float]:
        found = {str(key): form.read(f"{prefix}.{key}", _number) for key in keys}
        return {key: number for key, number in found.items() if number is not None}

    with form.attempt():
        with form.gathering():
            percent = form.read("percent", _number)
            days = numbers("per_day", [*WEEKDAYS])
            topics = numbers("topics", [topic.id for topic in settings.topics()])
        days = {day: round(count) for day, count in days.items()}
        fields = {"percent": 100 if percent is None else percent, "per_day": days, "topics": topics}
        change = parse(DemandChange, fields)
        return _saved(draft_id, drafts.set_demand(draft_id, change))
    return _page(draft, form, "demand")


def _number(text: str) -> float:
    """A sign is refused, as +20% could mean a fifth more, or a fifth."""
    if not re.fullmatch(
        r"[0-9]{1,6}([.,][0-9]{1,2})?", bare := text.strip().removesuffix("%").strip()
    ):
        raise ValueError("Use a number with no sign or thousands mark, such as 120.")
    return float(bare.replace(",", "."))


@blueprint.post("/<int:draft_id>/arrivals")
@managers
def set_arrivals(draft_id: int) -> Response:
    draft, form = drafts.find(draft_id), Form()
    with form.attempt():
        if (data := uploaded_file("file")) is None and not form.text("remove"):
            raise Invalid("Choose a file.", "file")
        return _saved(
            draft_id, drafts.use_arrivals(draft_id, data, form.parse(DateOrder).day_first)
        )
    return _page(draft, form, "file")


@blueprint.route("/<int:draft_id>/publish", methods=["GET", "POST"])
@managers
def publish(draft_id: int) -> Response:
    draft, form, repeat = drafts.find(draft_id), Form(), "repeat" in request.args
    monday = draft.monday
    if form.posted:
        with form.attempt():
            told = publishing.publish(actor(), draft_id, repeat, form.text("shown"), utcnow())
            how = "by email and on My work" if mail.is_configured() else "on My work"
            notice = f"The draft is published. Rota has told {plural(len(told), 'advisor')} {how}."
            return redirect_to("rotas.index", notice, day=monday)
    if (week := Week(monday, utcnow())).is_over and not form.posted:
        return redirect_to("drafts.show", draft_id=draft_id)
    changes = publishing.changes(draft, week, repeat, utcnow())
    return form.page(
        "desk/publish.html",
        draft=draft,
        repeat=repeat,
        changes=changes,
        not_repeated=publishing.left_for_one_week(draft, week) if repeat else [],
        stamp=publishing.stamp(changes),
    )


@blueprint.post("/<int:draft_id>/delete")
@managers
def delete(draft_id: int) -> Response:
    drafts.delete(draft_id)
    return redirect_to("drafts.index", "The draft is deleted.")
