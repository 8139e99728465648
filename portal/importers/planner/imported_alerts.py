"""Plans the alert rules of jobs from a crontab or JIL."""

import json
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from portal.alerts import new_rules
from portal.alerts.models import AlertChannel
from portal.errors import Invalid
from portal.fields import parse
from portal.importers.drafts import AlertDraft, Place
from portal.importers.planner.alerts import creating, fields_of, key_of, step_for
from portal.importers.planner.matching import Match
from portal.importers.planner.plan import Action, Plan
from portal.importers.planner.state import Fields


def plan_rules(plan: Plan, matches: Sequence[Match]) -> None:
    """A job's imported rules are replaced when its file changes them."""
    kept = {step.job_id: step for step in plan.jobs if step.origin and not step.is_stand_in}
    stored = defaultdict(list)
    for rule in plan.team.rules:
        if rule.imported:
            stored[rule.job_id].append(rule)
    for match in matches:
        draft, job = match.draft, kept.get(match.job_id)
        is_as_before = match.origin and match.origin.alerts == draft.alerts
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
            wanted[key_of(job.job_id, fields)] = fields
        for rule in stored[job.job_id]:
            if not wanted.pop(key_of(job.job_id, fields_of(rule)), None):
                step = step_for(job.job_id, job.name, fields_of(rule), draft.place)
                step.action, step.rule_id = Action.DELETE, rule.id
                plan.alerts.append(step)
        for fields in wanted.values():
            plan.alerts.append(creating(step_for(job.job_id, job.name, fields, draft.place)))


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
    return fields_of(AlertDraft(Place(), None, channel, checked.target, events, limits))
