"""A night's batch on a made-up clock, for the tests of deadlines."""

import sqlalchemy as sa

from portal.alerts import deadline_monitor, deadlines, triage
from portal.db import db
from portal.fields import parse
from portal.outbox.models import OutgoingMessage
from portal.scheduler.actions import editing, manual_runs, operator_actions
from portal.scheduler.runs.models import RunState
from portal.scheduler.workflow.deadlines import status
from portal.scheduler.workflow.deadlines.models import Deadline
from tests.support import make

BY_SIX = {"cron": "0 6 * * *"}


def clock(text):
    """ "1 02:30" is half past two on the day after T0, which is a Monday."""
    day, _, time = text.rpartition(" ")
    hours, minutes, *seconds = map(int, time.split(":"))
    return make.at(sum(seconds), days=int(day or 0), hours=hours, minutes=minutes)


def daily(time):
    hours, minutes = map(int, time.split(":"))
    return {"cron": f"{minutes} {hours} * * *"}


class Night:
    def __init__(self, user):
        self.user, self.now, self.jobs, self.running = user, make.T0, {}, {}

    def job(self, name, takes=None, user=None, **body):
        """`takes` is its usual time in minutes, which three runs by hand establish."""
        user = user or self.user
        job = self.jobs[name] = make.job(user, self.now, name=name, **body)
        for days in (3, 2, 1) if takes else ():
            began = make.at(days=-days)
            run = manual_runs.run_ad_hoc(user, job, manual_runs.AdHoc(), began)
            for work in make.claim_ready(began):
                make.end(work, began + (make.at(minutes=takes) - make.T0))
            make.claim_ready(began + (make.at(minutes=takes) - make.T0))
            db.session.refresh(run)
            assert run.state is RunState.SUCCEEDED
        return job

    def go(self, time=None):
        """Moves the clock on, and starts all that is due."""
        self.now = clock(time) if time else self.now
        names = {str(job.id): name for name, job in self.jobs.items()}
        for work in make.tick(self.now):
            self.running.setdefault(names[str(work.job_id)], []).append(work)
        db.session.expire_all()

    def end(self, name, time, state=RunState.SUCCEEDED):
        self.go(time)
        make.end(self.running[name].pop(0), self.now, state, int(state is not RunState.SUCCEEDED))
        self.go()

    def fail(self, name, time):
        self.end(name, time, RunState.FAILED)

    def edit(self, name, **changes):
        editing.edit(self.user, self.jobs[name], changes, self.now, confirm=True)

    def mode(self, name, mode):
        given = operator_actions.NewMode(mode=mode)
        operator_actions.set_mode(self.user, self.jobs[name], given, self.now)

    def run(self, name, time, **options):
        self.go(time)
        given = parse(manual_runs.AdHoc, options)
        manual_runs.run_ad_hoc(self.user, self.jobs[name], given, self.now)
        self.go()

    def rerun(self, name, time, index=-1):
        self.go(time)
        past = [run for run in make.runs_of(self.jobs[name]) if run.finished_at][index]
        manual_runs.rerun(self.user, past, manual_runs.RunOptions(), self.now)
        self.go()

    def status(self, name, time=None):
        self.go(time)
        return status.of_job(self.jobs[name].id, self.now, 10)

    def coming(self, name, time=None):
        return self.status(name, time).coming

    def outcomes(self, name, time=None):
        """Oldest first. A miss that a late success has settled is `late`."""
        self.watch(time)
        passed = self.status(name).passed[::-1]
        return ["late" if it.state == "missed" and it.run_id else it.state for it in passed]

    def watch(self, time=None):
        """Does what a scheduler would. Returns the subjects of all the emails so far."""
        self.go(time)
        while triage.triage_pending(self.now):
            pass
        deadline_monitor.follow_outcomes(self.now)
        deadlines.check_risks(db.session.scalars(sa.select(Deadline)).all(), self.now)
        self.go()
        return [message.subject.removeprefix("Rota: ") for message in self.messages()]

    def messages(self):
        return db.session.scalars(sa.select(OutgoingMessage).order_by(OutgoingMessage.id)).all()
