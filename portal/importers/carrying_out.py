"""Plans outside any transaction, and writes only if the team is still as the plan found it."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from portal.accounts import access
from portal.accounts.models import Team, User
from portal.errors import Conflict
from portal.importers import loading, summary
from portal.importers.drafts import Reading
from portal.importers.planner import planning
from portal.importers.planner.plan import Plan
from portal.importers.planner.state import Request
from portal.importers.writing import Writer

T = TypeVar("T")

TRIES = 3


class StalePlan(Conflict):
    def __init__(self, advice: str) -> None:
        super().__init__(f"The plan has gone stale, so nothing was changed. {advice}")


class TeamChanged(Exception):
    """Someone changed the team between the plan and the transaction."""


def preview(team: Team, reading: Reading, request: Request) -> Plan:
    return planning.make(reading, loading.load(team, reading).state, request)


def require_fingerprint(plan: Plan, expected: str | None, advice: str) -> None:
    kinds = (False, True) if plan.request.is_import else (False,)
    if expected and all(summary.fingerprint(plan, kind) != expected for kind in kinds):
        raise StalePlan(advice)


class PreparedPlan:
    """A plan that is about to be written."""

    def __init__(self, actor: User, team: Team, reading: Reading, request: Request) -> None:
        self._actor, self._loaded = actor, loading.load(team, reading)
        self.plan = planning.make(reading, self._loaded.state, request)
        self.writer = Writer(actor, team, self.plan)

    def lock(self) -> None:
        """Call this first in the transaction."""
        access.require_team(self._actor, self.plan.team.id)
        self.writer.lock()
        if not self._loaded.is_current():
            raise TeamChanged


def carry_out(
    actor: User, team: Team, reading: Reading, request: Request, write: Callable[[PreparedPlan], T]
) -> T:
    """`write` opens the transaction, locks and writes. If the team has changed, it gets a new plan."""
    for _ in range(TRIES):
        with suppress(TeamChanged):
            return write(PreparedPlan(actor, team, reading, request))
    raise StalePlan("The team's jobs keep changing. Try again in a moment.")
