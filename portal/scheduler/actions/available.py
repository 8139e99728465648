"""Which actions one person can take on some runs, so that a page offers none that would be refused."""

from collections.abc import Collection

from portal.accounts import access
from portal.accounts.models import Right, User
from portal.scheduler.actions import manual_runs, rerun_failures
from portal.scheduler.runs.models import Run


class RunActions:
    def __init__(self, user: User, runs: Collection[Run]) -> None:
        self._user = user
        self.being_rerun = manual_runs.reruns_under_way(runs)

    def _operates(self, run: Run) -> bool:
        return access.acts_for(self._user, run.team_id, Right.OPERATE)

    def rerun(self, run: Run) -> bool:
        return self._operates(run) and not manual_runs.why_no_rerun(run, self.being_rerun)

    def rerun_failures(self, run: Run) -> bool:
        return (
            self._operates(run)
            and run.id not in self.being_rerun
            and rerun_failures.applies_to(run)
        )

    def cancel(self, run: Run) -> bool:
        """A run that has been told to stop can be told again, but that changes nothing."""
        return self._operates(run) and not (manual_runs.why_no_cancel(run) or run.stop_reason)
