"""Plans alert rules. A rule has no name, so it is known by all that it says."""

import json
import uuid
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from portal.alerts import new_rules
from portal.alerts.addresses import PRIVATE_CHANNELS
from portal.alerts.models import AlertChannel
from portal.errors import Invalid
from portal.fields import parse
from portal.importers.drafts import AlertDraft, Format, Place
from portal.importers.planner import merging
from portal.importers.planner.matching import Match
from portal.importers.planner.names import Names
from portal.importers.planner.plan import Action, AlertStep, Plan
from portal.importers.planner.state import Fields, Kind, Origin, StoredRule


def _fields(rule: StoredRule | AlertDraft) -> Fields:
    """As `NewRule` takes them. A private address has its own channel, wherever it is applied."""
    is_private = rule.channel in PRIVATE_CHANNELS
    to = (
        {"address": rule.target} if is_private else {"channel": rule.channel, "target": rule.target}
    )
    limits = {str(event): float(limit) for event, limit in sorted(rule.limits.items())}
    return to | {"events": sorted(map(str, rule.events)), "limits": limits}


def _key(job_id: uuid.UUID | None, fields: Fields) -> str:
    return json.dumps([job_id and job_id.hex, *fields.values()])


def _recipient(job_id: uuid.UUID | None, fields: Fields) -> str:
    return _key(job_id, {**fields, "events": None, "limits": None})


def _step(
    job_id: uuid.UUID | None, job_name: str | None, fields: Fields, place: Place
) -> AlertStep:
    to = fields.get("address") or fields["target"] or fields["channel"]
    name = f"{to} for {job_name or 'all jobs'}"
    return AlertStep(name=name, place=place, job_id=job_id, after=fields)


def _create(step: AlertStep) -> AlertStep:
    step.action = Action.CREATE
    step.changes = {name: (None, value) for name, value in step.after.items() if value}
    return step


def plan_rules(plan: Plan, names: Names) -> None:
    """For YAML."""
    source, team = plan.request.source, plan.team
    assert source is not None
    stored = defaultdict(list)
    for rule in team.rules:
        stored[_key(rule.job_id, _fields(rule))].append(rule)
    steps, keys = [], set()
    for draft in plan.reading.alerts:
        if step := _drafted(plan, names, draft):
            key = _key(step.job_id, step.after)
            earlier = team.origins.get((Kind.ALERT, key))
            if plan.request.overwrite or not merging.is_foreign(earlier, source):
                its_source = merging.source_for(earlier, source)
                step.origin = Origin(
                    Kind.ALERT, key, Format.YAML, its_source, "", {}, draft.place.file
                )
            keys.add(key)
            plan.alerts.append(step)
            if stored[key]:
                stored[key].pop()
            elif earlier and merging.is_related(earlier, source) and not plan.request.overwrite:
                step.is_drift, step.note = True, merging.describe_deleted(plan.request)
            else:
                steps.append(step)

    # The first apply of an export takes over the rules that were made by hand.
    is_first = not any(merging.is_related(origin, source) for origin in team.origins.values())
    replaceable, leftovers = defaultdict(list), {}
    for key, rules in stored.items():
        origin = team.origins.get((Kind.ALERT, key))
        for rule in rules if key not in keys else ():
            if merging.is_related(origin, source) if origin else is_first:
                replaceable[_recipient(rule.job_id, _fields(rule))].append((rule, origin))
        if origin and rules and key not in keys and merging.is_own(origin, plan.request):
            leftovers[rules[0].id] = rules[0], origin
    for step in steps:
        if alike := replaceable[_recipient(step.job_id, step.after)]:
            rule, origin = alike.pop(0)
            step.action, step.rule_id = Action.UPDATE, rule.id
            step.changes = merging.differences(_fields(rule), step.after)
            leftovers.pop(rule.id, None)
            plan.forgotten += [origin] if origin else []
        else:
            _create(step)
    for rule, origin in leftovers.values():
        step = _step(
            rule.job_id, names.name_of(rule.job_id) if rule.job_id else None, _fields(rule), Place()
        )
        if plan.request.prune:
            step.action, step.rule_id = Action.DELETE, rule.id
            plan.forgotten.append(origin)
        else:
            step.note = merging.describe_leftover()
        plan.alerts.append(step)
    for (kind, key), origin in team.origins.items():
        is_gone = kind is Kind.ALERT and key not in keys and not stored.get(key)
        if is_gone and merging.is_own(origin, plan.request):
            plan.forgotten.append(origin)
    if plan.missing_addresses:
        plan.obstacles.append(
            f"These private addresses are missing: {', '.join(sorted(plan.missing_addresses))}. "
            "Add them under Alerts."
        )


def _drafted(plan: Plan, names: Names, draft: AlertDraft) -> AlertStep | None:
    team, fields = plan.team, _fields(draft)
    try:
        job_id = names.find(draft.job, "job") if draft.job else None
        if job_id and names.is_foreign(job_id):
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
    return _step(job_id, draft.job, fields, draft.place)


def plan_imported(plan: Plan, matches: Sequence[Match]) -> None:
    """For a crontab or JIL. A job's imported rules are replaced when its file changes them."""
    kept = {step.job_id: step for step in plan.jobs if step.origin and not step.is_stand_in}
    stored = defaultdict(list)
    for rule in plan.team.rules:
        if rule.imported:
            stored[rule.job_id].append(rule)
    for match in matches:
        draft, job = match.draft, kept.get(match.job_id)
        is_as_before = match.origin and match.origin.details.get("alerts") == draft.alerts
        if job is None or (is_as_before and not plan.request.overwrite):
            continue
        wanted = {}
        for alert in draft.alerts:
            try:
                fields = _checked(json.dumps(alert), plan.request.email)
            except Invalid as refusal:
                plan.approximate(
                    draft.place,
                    f"{job.name}: its alerts go to whoever imports it, as Rota cannot mail "
                    f"{alert['target'][:60]!r}. {refusal.fields.get('target', refusal.message)}",
                )
                fields = _checked(json.dumps(alert | {"target": ""}), plan.request.email)
            wanted[_key(job.job_id, fields)] = fields
        for rule in stored[job.job_id]:
            if not wanted.pop(_key(job.job_id, _fields(rule)), None):
                step = _step(job.job_id, job.name, _fields(rule), draft.place)
                step.action, step.rule_id = Action.DELETE, rule.id
                plan.alerts.append(step)
        for fields in wanted.values():
            plan.alerts.append(_create(_step(job.job_id, job.name, fields, draft.place)))


@lru_cache(maxsize=1000)
def _checked(alert: str, own_address: str) -> Fields:
    """Checking an address is slow, and a file's jobs mostly share a few."""
    given = json.loads(alert)
    # A local user's name, or no address at all, reaches whoever imports it.
    if "." not in given["target"].partition("@")[2]:
        given["target"] = own_address
    checked = new_rules.check(parse(new_rules.NewRule, given))
    channel, events = AlertChannel.EMAIL.value, list(map(str, checked.events))
    limits = {str(event): limit for event, limit in checked.limits.items()}
    return _fields(AlertDraft(Place(), None, channel, checked.target, events, limits))
