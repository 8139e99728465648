"""Rerunning and cancelling several runs, from the list and in the API."""

from flask import Blueprint, Response, request, url_for
from pydantic import Field

from portal.clock import utcnow
from portal.errors import Invalid
from portal.fields import parse
from portal.scheduler.actions import run_selections
from portal.scheduler.actions.run_selections import Chosen, Verb
from portal.scheduler.views import what_follows
from portal.web.access import actor, operators
from portal.web.api import Output, api_blueprint
from portal.web.forms import Form
from portal.web.idempotency import idempotent
from portal.web.pages import page, page_of_the_form, redirect_to

blueprint = Blueprint("run_selections", __name__, url_prefix="/runs")
api = api_blueprint("run selections")


class SelectionOutcome(Output):
    ids: list[int] = Field(description="The chosen runs that were acted on.")
    refused: list[str] = Field(description="The others, each with the reason.")


@blueprint.get("/<any(rerun, cancel):verb>")
@operators
def preview(verb: Verb) -> Response:
    if not (ids := request.args.getlist("ids")):
        raise Invalid(f"Tick the runs to {verb} first.")
    list_page = page_of_the_form() or url_for("runs.index")
    plan = run_selections.plan(actor(), verb, parse(Chosen, {"ids": ids, "repeat_succeeded": ids}))
    follows = {step.run.id: what_follows.of_run(step.run, utcnow()) for step in plan.steps}
    return page("runs/selection.html", verb=verb, plan=plan, next=follows, list_page=list_page)


@blueprint.post("/<any(rerun, cancel):verb>")
@operators
def act(verb: Verb) -> Response:
    outcome = run_selections.carry_out(actor(), verb, Form().parse(Chosen), utcnow())
    return redirect_to("runs.index", outcome.describe(verb), warning=bool(outcome.refused))


@api.post("/runs/rerun", defaults={"verb": "rerun"})
@api.post("/runs/cancel", defaults={"verb": "cancel"})
@operators
@api.input(Chosen, arg_name="body")
@idempotent
@api.output(SelectionOutcome)
def act_on_runs(verb: Verb, body: Chosen) -> run_selections.Outcome:
    """A box or a fan-out that has failures is rerun from those. A refusal stops no other run."""
    return run_selections.carry_out(actor(), verb, body, utcnow())
