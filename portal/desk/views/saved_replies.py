"""Saved replies, as pages and in the API."""

from flask import Blueprint, Response, request, url_for

from portal.clock import utcnow
from portal.desk import saved_replies
from portal.desk.models import SavedReply
from portal.desk.queries import reading
from portal.errors import Forbidden, NotFound
from portal.web.access import actor, desk_staff
from portal.web.api import Output, api_blueprint, list_of
from portal.web.edit_form import EditForm
from portal.web.forms import Form
from portal.web.idempotency import idempotent
from portal.web.pages import page, redirect_to

blueprint = Blueprint("saved_replies", __name__, url_prefix="/desk/saved-replies")
api = api_blueprint("saved-replies")


class SavedReplyInfo(Output):
    id: int
    title: str
    text: str
    shared: bool


@blueprint.get("")
@desk_staff
def index() -> Response:
    replies = saved_replies.available_to(actor())
    return page("desk/saved_replies.html", replies=replies, may_change=saved_replies.may_change)


def _offer_as_new() -> Response:
    """Keeps what was typed into a reply that has been deleted, or made private, meanwhile."""
    form = Form()
    form.values.pop("replaces", None)
    form.status = NotFound.status
    form.errors[""] = "This saved reply is no longer there. Save again to add it as a new one."
    return form.page("desk/saved_reply.html", reply=None, action=url_for("saved_replies.edit"))


@blueprint.route("/new", methods=["GET", "POST"])
@blueprint.route("/<int:reply_id>", methods=["GET", "POST"])
@desk_staff
def edit(reply_id: int | None = None) -> Response:
    try:
        reply = None if reply_id is None else saved_replies.find(actor(), reply_id)
    except NotFound:
        if request.method != "POST":
            raise
        return _offer_as_new()
    if reply and not saved_replies.may_change(actor(), reply):
        raise Forbidden("Only a manager can change the shared replies.")
    form = EditForm(SavedReplyInfo.model_validate(reply).model_dump() if reply else {})
    if form.posted:
        with form.attempt():
            form.require_current()
            saved = saved_replies.save(
                actor(), reply, form.parse(saved_replies.ReplyFields), utcnow()
            )
            return redirect_to("saved_replies.index", f"The reply {saved.title} is saved.")
    return form.page("desk/saved_reply.html", reply=reply)


@blueprint.post("/<int:reply_id>/delete")
@desk_staff
def delete(reply_id: int) -> Response:
    saved_replies.delete(actor(), reply := saved_replies.find(actor(), reply_id), utcnow())
    return redirect_to("saved_replies.index", f"The reply {reply.title} is deleted.")


@api.get("/desk/saved-replies")
@desk_staff
@api.output(list_of(SavedReplyInfo))
def list_saved_replies() -> dict[str, object]:
    return {"items": saved_replies.available_to(actor())}


@api.post("/desk/saved-replies")
@desk_staff
@api.input(saved_replies.ReplyFields, arg_name="body")
@idempotent
@api.output(SavedReplyInfo, 201)
def create_saved_reply(body: saved_replies.ReplyFields) -> SavedReply:
    return saved_replies.save(actor(), None, body, utcnow())


@api.put("/desk/saved-replies/<int:reply_id>")
@desk_staff
@api.input(saved_replies.ReplyFields, arg_name="body")
@api.output(SavedReplyInfo)
def change_saved_reply(reply_id: int, body: saved_replies.ReplyFields) -> SavedReply:
    return saved_replies.save(actor(), saved_replies.find(actor(), reply_id), body, utcnow())


@api.delete("/desk/saved-replies/<int:reply_id>")
@desk_staff
@api.output({}, 204)
def delete_saved_reply(reply_id: int) -> str:
    saved_replies.delete(actor(), saved_replies.find(actor(), reply_id), utcnow())
    return ""


@api.get("/desk/queries/<int:number>/saved-replies/<int:reply_id>")
@desk_staff
@api.output(SavedReplyInfo)
def fill_in_saved_reply(number: int, reply_id: int) -> SavedReplyInfo:
    """The saved reply, filled in for this query."""
    query, reply = reading.readable_query(actor(), number), saved_replies.find(actor(), reply_id)
    text = saved_replies.filled_in(reply, query, actor())
    return SavedReplyInfo.model_validate(reply).model_copy(update={"text": text})
