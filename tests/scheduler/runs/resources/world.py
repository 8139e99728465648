import sqlalchemy as sa

from portal.db import db
from portal.scheduler.actions import editing, manual_runs, operator_actions, set_resources
from portal.scheduler.actions.rerun_failures import rerun_failures
from portal.scheduler.runs.admission.wait_reasons import WaitReasons
from portal.scheduler.runs.attempts import claims
from portal.scheduler.runs.models import Run, RunState
from portal.scheduler.runs.placement import Claimer
from portal.scheduler.runs.resources import dispatch
from portal.scheduler.runs.resources.models import allocations, changes, requests
from portal.scheduler.workflow import engine
from tests.support import make


class World:
    """Jobs by name, and a clock that moves a tenth of a second with each thing that happens."""

    def __init__(self, user):
        self.user, self.jobs, self.running, self.seconds = user, {}, [], 0
        self.pools = {"default", "far"}  # those that have a worker

    @property
    def now(self):
        self.seconds += 0.1
        return make.at(self.seconds)

    def units(self, **sizes):
        for name, units in sizes.items():
            given = set_resources.NewResource(name=name, units=units)
            set_resources.put(self.user, self.user.teams[0], given, self.now)
        return self.started()

    def add(self, name, resources=None, **body):
        payload = {} if "box" in body else {"http": {"url": f"https://{name}.example.com/"}}
        body = payload | {"resources": resources or {}} | body
        self.jobs[name] = make.job(self.user, self.now, name=name, **body)

    def edit(self, name, /, **changes):
        editing.edit(self.user, self.jobs[name], changes, self.now, confirm=True)
        return self.started()

    def started(self):
        """Returns the names of the jobs that the workers now start."""
        works, now = [], self.now
        ready = sa.select(Run.id).where(Run.ready_at <= now, Run.pool.in_(self.pools))
        for _ in range(200):
            while engine.act_on_next(now):
                pass
            if not (ids := db.session.scalars(ready).all()):
                self.running += works
                return sorted(work.job_name for work in works)
            works += claims.claim(Claimer("worker", self.pools), ids, now).attempts
        raise AssertionError("Runs are made ready over and over again.")

    def after(self, seconds):
        self.seconds += seconds
        dispatch.sweep(self.now)
        return self.started()

    def ask(self, name):
        return manual_runs.run_ad_hoc(self.user, self.jobs[name], manual_runs.AdHoc(), self.now)

    def run(self, *names):
        found = []
        for name in names:
            self.ask(name)
            found += self.started()
        return sorted(found)

    def force(self, name):
        given = operator_actions.ForceStart()
        operator_actions.force_start(self.user, self.jobs[name], given, self.now)
        return self.started()

    def finish(self, name, state=RunState.SUCCEEDED):
        """Ends the job's oldest attempt, and starts nothing."""
        work = next(each for each in self.running if each.job_name == name)
        self.running.remove(work)
        make.end(work, self.now, state)
        return work

    def end(self, name, state=RunState.SUCCEEDED):
        self.finish(name, state)
        return self.started()

    def cancel(self, run):
        manual_runs.cancel(self.user, run, self.now)
        return self.started()

    def rerun(self, run):
        manual_runs.rerun(self.user, run, manual_runs.RunOptions(), self.now)
        return self.started()

    def mend(self, run):
        rerun_failures(self.user, run, manual_runs.Rerun(), self.now)
        return self.started()

    def mode(self, name, mode):
        given = operator_actions.NewMode(mode=mode)
        operator_actions.set_mode(self.user, self.jobs[name], given, self.now)
        return self.started()

    def mark(self, name):
        given = operator_actions.Mark(state="succeeded")
        operator_actions.mark(self.user, self.jobs[name], given, self.now)
        return self.started()

    def runs(self, name):
        return sorted(make.runs_of(self.jobs[name]), key=lambda run: run.id)

    def last(self, name):
        return self.runs(name)[-1]

    def why(self, name):
        return WaitReasons(self.now)(self.last(name))

    def is_clean(self):
        tables = (allocations, requests, changes)
        return not any(db.session.execute(each.select()).first() for each in tables)
