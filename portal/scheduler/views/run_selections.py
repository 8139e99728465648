"""Rerunning and cancelling several runs, from the list and in the API."""

from flask import Blueprint, Response, request, url_for
from pydantic import Field

from portal.clock import utcnow
from portal.errors import Invalid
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


@blueprint.post("/<any(rerun, cancel):verb>")
@operators
def act(verb: Verb) -> Response:
    """The first request only shows what the second will do."""
    if not request.form.get("ids"):
        raise Invalid(f"Tick the runs to {verb} first.")
    chosen, now = Form().parse(Chosen), utcnow()
    if request.form.get("confirmed"):
        outcome = run_selections.carry_out(actor(), verb, chosen, now)
        return redirect_to("runs.index", outcome.describe(verb), warning=bool(outcome.refused))
    plan = run_selections.plan(actor(), verb, chosen.ids)
    follows = {step.run.id: what_follows.of_run(step.run, now) for step in plan.steps}
    list_page = page_of_the_form() or url_for("runs.index")
    return page("runs/selection.html", verb=verb, plan=plan, next=follows, list_page=list_page)


@api.post("/runs/rerun", defaults={"verb": "rerun"})
@api.post("/runs/cancel", defaults={"verb": "cancel"})
@operators
@api.input(Chosen, arg_name="body")
@idempotent
@api.output(SelectionOutcome)
def act_on_runs(verb: Verb, body: Chosen) -> run_selections.Outcome:
    """A box or a fan-out that has failures is rerun from those. A refusal stops no other run."""
    return run_selections.carry_out(actor(), verb, body, utcnow())
