"""Plans alert rules. A rule has no name, so it is known by all that it says."""

import json
import uuid
from collections import defaultdict

from portal.alerts.addresses import PRIVATE_CHANNELS
from portal.alerts.models import AlertChannel
from portal.errors import Invalid
from portal.importers.drafts import AlertDraft, Format, Place
from portal.importers.planner import merging
from portal.importers.planner.names import JobNames
from portal.importers.planner.plan import Action, AlertStep, Plan
from portal.importers.planner.state import Fields, Kind, Origin, StoredRule


def fields_of(rule: StoredRule | AlertDraft) -> Fields:
    """As `NewRule` takes them. A private address has its own channel, wherever it is applied."""
    is_private = rule.channel in PRIVATE_CHANNELS
    to = (
        {"address": rule.target} if is_private else {"channel": rule.channel, "target": rule.target}
    )
    limits = {str(event): float(limit) for event, limit in sorted(rule.limits.items())}
    return to | {"events": sorted(map(str, rule.events)), "limits": limits}


def key_of(job_id: uuid.UUID | None, fields: Fields) -> str:
    return json.dumps([job_id and job_id.hex, *fields.values()])


def _recipient(job_id: uuid.UUID | None, fields: Fields) -> str:
    return key_of(job_id, {**fields, "events": None, "limits": None})


def step_for(
    job_id: uuid.UUID | None, job_name: str | None, fields: Fields, place: Place
) -> AlertStep:
    to = fields.get("address") or fields["target"] or fields["channel"]
    name = f"{to} for {job_name or 'all jobs'}"
    return AlertStep(name=name, place=place, job_id=job_id, after=fields)


def creating(step: AlertStep) -> AlertStep:
    step.action = Action.CREATE
    step.changes = {name: (None, value) for name, value in step.after.items() if value}
    return step


def plan_rules(plan: Plan, names: JobNames, source: str) -> None:
    """Plans the rules of YAML files. `imported_alerts.py` plans those of crontabs and JIL."""
    unmatched = defaultdict(list)
    for rule in plan.team.rules:
        unmatched[key_of(rule.job_id, fields_of(rule))].append(rule)
    plan.alerts = [step for draft in plan.reading.alerts if (step := _drafted(plan, names, draft))]
    new = [step for step in plan.alerts if not _is_known(plan, step, unmatched, source)]
    leftovers = _leftovers(plan, unmatched)
    others = {_recipient(it.job_id, fields_of(it)) for rules in unmatched.values() for it in rules}
    for step in new:
        recipient = _recipient(step.job_id, step.after)
        # Only a rule that has left these very files can have become this one.
        if leftovers.get(recipient):
            rule, origin = leftovers[recipient].pop(0)
            step.action, step.rule_id = Action.UPDATE, rule.id
            step.changes = merging.differences(fields_of(rule), step.after)
            plan.forgotten.append(origin)
        else:
            creating(step)
            step.note = "The team has another rule for this recipient, which stays." * (
                recipient in others
            )
    for rule, origin in (each for alike in leftovers.values() for each in alike):
        job_name = names.name_of(rule.job_id) if rule.job_id else None
        step = step_for(rule.job_id, job_name, fields_of(rule), Place())
        if plan.request.prune:
            step.action, step.rule_id = Action.DELETE, rule.id
            plan.forgotten.append(origin)
        else:
            step.note = merging.LEFTOVER
        plan.alerts.append(step)
    if plan.missing_addresses:
        plan.obstacles.append(
            f"These private addresses are missing: {', '.join(sorted(plan.missing_addresses))}. "
            "Add them under Alerts."
        )


def _is_known(
    plan: Plan, step: AlertStep, unmatched: dict[str, list[StoredRule]], source: str
) -> bool:
    """Whether the team has this rule, which then leaves `unmatched`, or has deleted it."""
    request, key = plan.request, key_of(step.job_id, step.after)
    earlier = plan.team.origins.get((Kind.ALERT, key))
    if not merging.is_from_elsewhere(earlier, request):
        source = merging.source_for(earlier, source)
        step.origin = Origin(Kind.ALERT, key, Format.YAML, source, "", file=step.place.file)
    if unmatched.get(key):
        unmatched[key].pop()
        return True
    if earlier and merging.is_related(earlier, request) and not request.overwrite:
        step.is_drift, step.note = True, merging.describe_deleted(request)
    return step.is_drift


def _leftovers(
    plan: Plan, unmatched: dict[str, list[StoredRule]]
) -> dict[str, list[tuple[StoredRule, Origin]]]:
    """Takes the rules that have left this source's files out of `unmatched`, by their recipients."""
    in_the_files = {key_of(step.job_id, step.after) for step in plan.alerts}
    found = defaultdict(list)
    for (kind, key), origin in plan.team.origins.items():
        if kind is Kind.ALERT and key not in in_the_files and merging.is_own(origin, plan.request):
            if unmatched.get(key):
                rule = unmatched[key].pop(0)
                found[_recipient(rule.job_id, fields_of(rule))].append((rule, origin))
            else:
                plan.forgotten.append(origin)
    return found


def _drafted(plan: Plan, names: JobNames, draft: AlertDraft) -> AlertStep | None:
    team, fields = plan.team, fields_of(draft)
    try:
        job_id = names.find(draft.job, "job") if draft.job else None
        if job_id and names.is_another_teams(job_id):
            raise Invalid(f"{draft.job} is another team's job.")
        if draft.channel == AlertChannel.DESK and draft.target:
            topics = {topic.casefold(): topic for topic in team.topics}
            if draft.target.casefold() not in topics:
                raise Invalid(f"The desk has no topic {draft.target}.")
            fields["target"] = topics[draft.target.casefold()]
    except Invalid as refusal:
        plan.refuse(draft.place, f"An alert: {refusal.message}")
        return None
    if "address" in fields and fields["address"] not in team.addresses:
        plan.missing_addresses.add(fields["address"])
    return step_for(job_id, draft.job, fields, draft.place)
