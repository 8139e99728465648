"""Makes the plan for some files. The same files and the same team always give the same plan."""

from portal.importers.drafts import Reading
from portal.importers.planner.apply_planning import plan_apply
from portal.importers.planner.approval import require_approval
from portal.importers.planner.import_planning import plan_import
from portal.importers.planner.plan import Plan
from portal.importers.planner.state import Request, TeamState


def make(reading: Reading, team: TeamState, request: Request) -> Plan:
    plan = Plan(request, reading, team, findings=list(reading.findings))
    if request.source is None:
        plan_import(plan)
    else:
        plan_apply(plan, request.source)
    require_approval(plan)
    plan.findings.sort(key=lambda finding: finding.place)
    return plan
