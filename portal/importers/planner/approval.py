"""Works out which approval a plan needs, by the rules for a single edit."""

from collections.abc import Iterator

from portal.importers.planner.plan import Action, Plan
from portal.importers.planner.state import Kind
from portal.scheduler.jobs import approvals
from portal.timetable.words import plural

NAMED = 3


def require_approval(plan: Plan) -> None:
    """An import's jobs each wait, to be approved together. An apply waits as a whole."""
    request, second_approval = plan.request, plan.team.second_approval
    touched = list(_given_a_new_global(plan))
    for step in plan.jobs:
        if step.action is Action.DELETE:
            touched.append((step.name, []))
        elif step.version and step.version.can_go_live:
            risks = approvals.concerns(step.version.spec, request.now)
            touched.append((step.name, risks))
            if request.is_import:
                author = step.version.author_id
                is_admin = request.is_admin if author is None else author in plan.team.admins
                step.version.required = approvals.requirement(is_admin, second_approval, risks)
            else:
                step.note = " ".join([step.note, *risks]).strip()
    reasons = [f"{name}: {' '.join(risks)}" for name, risks in touched if risks]
    if others := len(reasons[NAMED:]):
        reasons[NAMED:] = [f"There are risks in {plural(others, 'other job')}."]
    if touched:
        plan.approval = approvals.requirement(request.is_admin, second_approval, reasons)
    others_need = (it.version.required for it in plan.jobs if it.version and it.version.required)
    plan.approval = plan.approval or next(others_need, None)


def _given_a_new_global(plan: Plan) -> Iterator[tuple[str, list[str]]]:
    """Yields each job whose global the plan sets, with its risks. A deleted one can come back."""
    steps = (step for step in plan.value_steps if step.action in (Action.CREATE, Action.UPDATE))
    names = {step.name for step in steps if step.kind is Kind.GLOBAL}
    for job in plan.team.jobs.values() if names else ():
        if job.live_body and not names.isdisjoint(job.live_body.get("globals", ())):
            yield job.name, approvals.concerns(job.spec, plan.request.now)
