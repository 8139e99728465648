"""Decides in which pool a job from a crontab or JIL runs."""

from typing import NamedTuple

from portal.accounts.models import DEFAULT_POOL
from portal.importers.drafts import JobDraft
from portal.importers.planner.state import Request, TeamState

# The pool of a job that nobody has placed. No worker is meant to serve it.
UNMAPPED = "unmapped"


class Placed(NamedTuple):
    pool: str
    unmapped: str | None = None  # why it has none
    is_chosen: bool = True  # false if the request names no pool for it


def place(draft: JobDraft, request: Request, team: TeamState) -> Placed:
    if not draft.needs_a_machine:
        chosen = request.pool or next(iter(request.machines.values()), None)
        return Placed(chosen or DEFAULT_POOL, is_chosen=bool(chosen))
    chosen = request.machines.get(draft.machine) or request.pool
    if team.grants is None:
        return Placed(chosen or DEFAULT_POOL)
    pool = chosen or draft.machine.lower()
    if pool not in team.grants and chosen:
        why = f"the team has no grant to run commands in the pool {chosen}."
    elif pool not in team.grants:
        machine = draft.machine or "its machine"
        why = f"{machine} is not mapped to a pool in which the team may run commands."
    elif draft.owner and draft.owner != team.grants[pool] and draft.owner not in request.owners:
        why = f"its owner, {draft.owner}, is not mapped to the team's account in the pool {pool}."
    else:
        return Placed(pool)
    return Placed(UNMAPPED, why, bool(chosen))
