"""Drives jobs by name through the real engine, with no worker and a clock of its own."""

from datetime import timedelta

from portal.scheduler.actions import editing, manual_runs, operator_actions, set_values
from portal.scheduler.actions.rerun_failures import rerun_failures
from portal.scheduler.runs.models import RunState
from portal.scheduler.workflow import parents
from tests.support import make
from tests.support.make import T0, at, end, runs_of, tick

DAY = 86400
TODAY = T0.date()  # a Monday
TUESDAY = TODAY - timedelta(6)  # of the week before
WEDNESDAY = TODAY - timedelta(5)


class World:
    """The clock moves a second with each thing that happens."""

    def __init__(self, user):
        self.user, self.jobs, self.running, self.second = user, {}, {}, 0

    @property
    def now(self):
        self.second += 1
        return at(self.second)

    def add(self, name, condition=None, **body):
        self.jobs[name] = make.job(self.user, self.now, name=name, condition=condition, **body)
        return self.jobs[name]

    def edit(self, name, /, **changes):
        editing.edit(self.user, self.jobs[name], changes, self.now)
        return self.started()

    def started(self):
        """Returns what starts now. An item of a fan-out is named as `job:item`."""
        now = self.now
        parents.signal_timeouts(now)
        works = [(":".join(filter(None, (it.job_name, it.item))), it) for it in tick(now)]
        self.running |= works
        return sorted(name for name, _ in works)

    def at(self, second):
        self.second = second - 1
        return self.started()

    def force(self, *names, day=None):
        given = operator_actions.ForceStart(business_date=day)
        for name in names:
            operator_actions.force_start(self.user, self.jobs[name], given, self.now)
        return self.started()

    def run(self, name, day=None, **options):
        given = manual_runs.AdHoc(business_date=day, **options)
        manual_runs.run_ad_hoc(self.user, self.jobs[name], given, self.now)
        return self.started()

    def rerun(self, run, **options):
        manual_runs.rerun(self.user, run, manual_runs.Rerun(**options), self.now)
        return self.started()

    def rerun_failures(self, run, **options):
        rerun_failures(self.user, run, manual_runs.Rerun(**options), self.now)
        return self.started()

    def cancel(self, run):
        manual_runs.cancel(self.user, run, self.now)
        return self.started()

    def mark(self, name, state="succeeded", day=None):
        given = operator_actions.Mark(state=state, business_date=day)
        operator_actions.mark(self.user, self.jobs[name], given, self.now)
        return self.started()

    def end(self, *names, state=RunState.SUCCEEDED, code=0, **outputs):
        for name in names:
            end(self.running.pop(name), self.now, state, code, outputs)
        return self.started()

    def fail(self, *names):
        return self.end(*names, state=RunState.FAILED, code=1)

    def ran(self, *names, day=None, **how):
        self.force(*names, day=day)
        return self.end(*names, **how)

    def mode(self, name, mode):
        given = operator_actions.NewMode(mode=mode)
        operator_actions.set_mode(self.user, self.jobs[name], given, self.now)
        return self.started()

    def set(self, name, value):
        given = set_values.NewGlobal(name=name, value=value)
        set_values.put(self.user, self.user.teams[0], given, self.now)
        return self.started()

    def runs(self, name):
        """Returns the job's runs in the order in which they were made, without any items."""
        found = (run for run in runs_of(self.jobs[name]) if run.item is None)
        return sorted(found, key=lambda run: run.id)

    def last(self, name):
        return self.runs(name)[-1]

    def states(self, name):
        return [run.state for run in self.runs(name)]

    def date_of(self, name):
        return self.running[name].business_date
