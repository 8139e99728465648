"""Decides in which pool a job from a crontab or JIL runs."""

from collections.abc import Sequence
from typing import NamedTuple

from portal.accounts.models import DEFAULT_POOL
from portal.executor.grants import Grant
from portal.importers.drafts import JobDraft
from portal.importers.planner.matching import Match
from portal.importers.planner.plan import EarlierMapping
from portal.importers.planner.state import Request, TeamState

# The pool of a job that nobody has mapped. No worker is meant to serve it.
UNMAPPED = "unmapped"


class Choice(NamedTuple):
    pool: str
    unmapped: str | None = None  # why it has none


def choose_pool(match: Match, request: Request, team: TeamState) -> Choice:
    """A job that was mapped before keeps its pool if this request has none for it."""
    draft, job, origin = match.draft, match.job, match.origin
    was_mapped = job and origin and not origin.stand_in and not job.unmapped
    earlier = origin.definition.get("pool") if origin and was_mapped else None
    if not draft.needs_a_machine:
        if earlier and "box" in draft.body:  # it runs nowhere, so its pool is worth no new version
            return Choice(earlier)
        own = request.machines.get(draft.machine)
        first = next(iter(request.machines.values()), None)
        return Choice(own or request.pool or earlier or first or DEFAULT_POOL)
    chosen = request.machines.get(draft.machine) or request.pool
    if team.grants is None:
        return Choice(chosen or DEFAULT_POOL)
    pool = chosen or draft.machine.lower()
    if why := _why_not(draft, pool, bool(chosen), request, team.grants):
        return Choice(earlier or UNMAPPED, why)
    return Choice(chosen or earlier or pool)


def _why_not(
    draft: JobDraft, pool: str, is_chosen: bool, request: Request, grants: dict[str, Grant]
) -> str | None:
    if pool not in grants and is_chosen:
        return f"the team has no grant to run commands in the pool {pool}."
    if pool not in grants:
        machine = draft.machine or "its machine"
        return f"{machine} is not mapped to a pool in which the team may run commands."
    if draft.owner and draft.owner != grants[pool].os_account and draft.owner not in request.owners:
        to = "sandbox" if grants[pool].is_sandbox else "account"
        return f"its owner, {draft.owner}, is not mapped to the team's {to} in the pool {pool}."
    return None


def earlier_mapping(matches: Sequence[Match], team: TeamState) -> EarlierMapping:
    found = EarlierMapping()
    for match in matches:
        draft, job, origin = match.draft, match.job, match.origin
        if not job or not origin or origin.stand_in:
            continue
        schedule, earlier = draft.parsed.schedule, origin.definition
        if schedule and schedule.timezone == "UTC" and earlier.get("schedule"):
            found.timezone = found.timezone or earlier["schedule"].get("timezone")
        if "box" not in draft.body and not job.unmapped and team.has_grant(earlier["pool"]):
            found.machines.setdefault(draft.machine, earlier["pool"])
            if draft.owner and origin.owner in (None, draft.owner):
                found.owners.add(draft.owner)
    return found
