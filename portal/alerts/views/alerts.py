"""The alerts page, and the API for alert rules."""

import uuid
from collections.abc import Sequence
from functools import partial
from typing import Any

import sqlalchemy as sa
from flask import Blueprint, Response, request
from pydantic import AliasPath, Field

from portal.accounts import access
from portal.accounts.models import Role, User
from portal.alerts import addresses, notifications, recipients, rules
from portal.alerts.models import AlertChannel, IncidentKind, Rule
from portal.alerts.new_rules import DEFAULT_LIMITS
from portal.alerts.views.addresses import describe_addresses
from portal.clock import utcnow
from portal.db import db, get
from portal.errors import Invalid
from portal.outbox import mail
from portal.outbox.models import OutgoingMessage
from portal.scheduler.jobs import references
from portal.timetable.words import duration
from portal.web.access import DEVELOPERS, VIEWERS, actor, allow
from portal.web.api import Output, api_blueprint, list_of
from portal.web.forms import Form
from portal.web.idempotency import idempotent
from portal.web.pages import redirect_to
from portal.web.paging import Paging, paged
from portal.web.security import throttle

blueprint = Blueprint("alerts", __name__, url_prefix="/alerts")
api = api_blueprint("alerts")

rule_managers = allow(*DEVELOPERS, Role.MANAGER)
rule_readers = allow(*VIEWERS, Role.MANAGER)
EVERYONE = "(company)"


class RuleInfo(Output):
    id: int
    team: str | None = Field(None, validation_alias=AliasPath("team", "name"))
    job_id: uuid.UUID | None
    events: list[IncidentKind]
    limits: dict[IncidentKind, float]
    figure: dict[str, Any] | None
    channel: AlertChannel
    target: str = Field(validation_alias="shown_target")
    address: str | None


def _rule_from_form(form: Form) -> rules.NewRule:
    team = None if form.text("team") == EVERYONE else form.text("team") or None
    job = None
    if name := form.text("job").strip():
        job = references.find(name, access.chosen_team(actor(), team))
        if job is None:
            raise Invalid(f"The team has no job {name[:100]!r}.", "job")
    limits = {
        kind: seconds for kind in DEFAULT_LIMITS if (seconds := form.seconds(f"limits.{kind}"))
    }
    names_a_saved_address = form.text("address") and not form.text("target").strip()
    return form.parse(
        rules.NewRule,
        channel=None if names_a_saved_address else form.text("channel") or None,
        team=team,
        company=form.text("team") == EVERYONE,
        job_id=job and job.id,
        limits=limits,
    )


def _set_address(form: Form) -> Response:
    team = access.chosen_team(actor(), form.text("team") or None)
    address = addresses.put(actor(), team, form.parse(addresses.NewAddress), utcnow())
    return redirect_to("alerts.index", f"{address.name} is set.")


def _last_messages(shown: Sequence[Rule]) -> dict[int, OutgoingMessage | None]:
    """Returns the newest message of each rule, by the rule's id."""
    tags = {rule.id: notifications.rule_tag(rule) for rule in shown}
    last = (
        sa.select(sa.func.max(OutgoingMessage.id))
        .where(OutgoingMessage.about.in_(tags.values()))
        .group_by(OutgoingMessage.about)
    )
    messages = db.session.scalars(sa.select(OutgoingMessage).where(OutgoingMessage.id.in_(last)))
    by_tag = {message.about: message for message in messages}
    return {rule_id: by_tag.get(tag) for rule_id, tag in tags.items()}


@blueprint.route("", methods=["GET", "POST"])
@rule_readers
def index() -> Response:
    teams = {team.id: team.name for team in access.teams_of(actor())}
    limits = {f"limits.{kind}": duration(seconds) for kind, seconds in DEFAULT_LIMITS.items()}
    kinds = recipients.DEFAULT_KINDS if teams else (IncidentKind.DESK_WAIT,)
    events = [*kinds, IncidentKind.RECOVERED]
    sets_an_address = "url" in request.form
    form = Form(
        {"events": events, "channel": AlertChannel.EMAIL, **limits, **request.args.to_dict()},
        posted=not sets_an_address,
    )
    address_form = Form(posted=sets_an_address)
    if address_form.posted:
        with address_form.attempt():
            return _set_address(address_form)
    if form.posted:
        with form.attempt():
            rule = rules.add(actor(), _rule_from_form(form), utcnow())
            if rule.channel is AlertChannel.EMAIL and not mail.is_configured():
                notice = "The rule is added, but it sends nothing until Rota has a mail server."
                return redirect_to("alerts.index", notice, warning=True)
            return redirect_to(
                "alerts.index", "The rule is added. Send a test to check that it works."
            )
    found = paged(rules.visible_to(actor()), Form.from_query().parse(Paging), Rule.id)
    scopes = {name: name for name in teams.values()}
    scopes |= {EVERYONE: "Every team"} if actor().is_admin else {}
    targets = [rule.target for rule in found.rows]
    deactivated = sa.select(User.email).where(User.email.in_(targets), ~User.active)
    return (address_form if sets_an_address else form).page(
        "alerts/alerts.html",
        form=form,
        address_form=address_form,
        teams=list(teams.values()),
        addresses=describe_addresses(access.readable_team_ids(actor())),
        may_manage=partial(rules.may_manage, actor()),
        found=found,
        last_messages=_last_messages(found.rows),
        deactivated_addresses=set(db.session.scalars(deactivated)),
        scopes=scopes,
    )


def _send_test(rule_id: int) -> Rule:
    rule = rules.require_access(actor(), get(Rule, rule_id, "rule"))
    throttle("30 per 10 minutes", "test alerts", str(actor().id))
    notifications.send_test(rule, utcnow())
    return rule


@blueprint.post("/<int:rule_id>/test")
@rule_managers
def test(rule_id: int) -> Response:
    _send_test(rule_id)
    return redirect_to("alerts.index", "A test alert is queued.")


@blueprint.post("/<int:rule_id>/delete")
@rule_managers
def delete(rule_id: int) -> Response:
    rules.remove(actor(), get(Rule, rule_id, "rule"), utcnow())
    return redirect_to("alerts.index", "The rule is removed.")


@api.get("/alerts/rules")
@rule_readers
@api.input(Paging, location="query", arg_name="paging")
@api.output(list_of(RuleInfo))
def list_rules(paging: Paging) -> dict[str, Any]:
    return paged(rules.visible_to(actor()), paging, Rule.id).json()


@api.post("/alerts/rules")
@rule_managers
@api.input(rules.NewRule, arg_name="body")
@idempotent
@api.output(RuleInfo, 201)
def add_rule(body: rules.NewRule) -> Rule:
    return rules.add(actor(), body, utcnow())


@api.post("/alerts/rules/<int:rule_id>/test")
@rule_managers
@api.output(RuleInfo, 202)
def test_rule(rule_id: int) -> Rule:
    return _send_test(rule_id)


@api.delete("/alerts/rules/<int:rule_id>")
@rule_managers
@api.output({}, 204)
def remove_rule(rule_id: int) -> str:
    rules.remove(actor(), get(Rule, rule_id, "rule"), utcnow())
    return ""
