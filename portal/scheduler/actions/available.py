"""What a page may offer to do to some runs, and what else each of those actions would run."""

from collections.abc import Collection
from typing import NamedTuple

from portal.accounts import access
from portal.accounts.models import Right, User
from portal.scheduler.actions import manual_runs, rerun_failures
from portal.scheduler.jobs.models import Job
from portal.scheduler.runs import reruns
from portal.scheduler.runs.models import Run, RunState
from portal.scheduler.workflow import preview


class RunActions:
    def __init__(self, user: User, runs: Collection[Run]) -> None:
        self._user = user
        self.being_rerun = reruns.under_way(runs)
        self.mended_by = reruns.mended_by(runs)

    def _operates(self, run: Run) -> bool:
        return access.acts_for(self._user, run.team_id, Right.OPERATE)

    def rerun(self, run: Run) -> bool:
        return self._operates(run) and not manual_runs.why_no_rerun(run, self.being_rerun)

    def rerun_fields(self, run: Run) -> dict[str, str]:
        """A button that was drawn for a failure must not repeat work that has been done since."""
        is_done = run.state is RunState.SUCCEEDED or run.id in self.mended_by
        return {} if is_done else {"unless_mended": "on"}

    def rerun_failures(self, run: Run) -> bool:
        return (
            self._operates(run)
            and run.id not in self.being_rerun | self.mended_by
            and rerun_failures.applies_to(run)
        )

    def cancel(self, run: Run) -> bool:
        """A run that has been told to stop can be told again, but that changes nothing."""
        return self._operates(run) and not (manual_runs.why_no_cancel(run) or run.stop_reason)


class Fix(NamedTuple):
    """What else runs if a failure is rerun, or a held run is released."""

    repeats: list[str]  # the members or items that a rerun from failures runs again
    downstream: list[Job]  # the nearest jobs that may then go on
    has_more: bool


def fixes(runs: Collection[Run], most: int = 8) -> dict[int, Fix]:
    again = {
        run.id: [each for failures in rerun_failures.find(run) for each in failures.runs]
        for run in runs
    }
    sources = {run.id: [job for job, _ in again[run.id]] or [run.job] for run in runs}
    downstream, found = preview.first_downstream(sources, most), {}
    for run in runs:
        jobs = downstream[run.id]
        if not run.counts_for_dependants:  # it moves on only the members of its own box
            jobs = [job for job in jobs if job.box_id and (run.job.is_box or run.box_run_id)]
        names = [past.item or job.name for job, past in again[run.id]]
        found[run.id] = Fix(names, jobs[:most], len(jobs) > most)
    return found
