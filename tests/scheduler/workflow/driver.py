"""Does to the real engine, in this process, whatever can be done to the model."""

from collections import defaultdict

import sqlalchemy as sa

from portal.db import db, transaction
from portal.executor.attempt import AttemptResult, AttemptState
from portal.scheduler.actions import editing, lifecycle, manual_runs, operator_actions, set_values
from portal.scheduler.actions.rerun_failures import rerun_failures
from portal.scheduler.runs import planner, signals
from portal.scheduler.runs.attempts import attempt_results, claims
from portal.scheduler.runs.models import Run, RunState, runs
from portal.scheduler.runs.placement import Claimer
from portal.scheduler.runs.reasons import ReasonCode
from portal.scheduler.workflow import engine, parents
from tests.scheduler.workflow.model import Join
from tests.support import make


def text_of(condition):
    if condition is None:
        return None
    if isinstance(condition, Join):
        return "(" + f" {condition.operator} ".join(map(text_of, condition.parts)) + ")"
    kind, name, age = condition
    return f'v({name}) = "on"' if kind == "v" else f"{kind}({name}{f', {age}' if age else ''})"


def body_of(job):
    body = {
        "name": job.name,
        "condition": text_of(job.condition),
        "schedule": None if job.hour is None else {"cron": f"0 {job.hour} * * *"},
        "overlap": job.overlap,
        "in_box": job.in_box,
        "box_terminator": job.box_terminator,
        "job_terminator": job.job_terminator,
    }
    if job.is_box:
        ends = {"success": text_of(job.success), "failure": text_of(job.failure)}
        return body | {"box": ends, "timeout": job.time_limit and job.time_limit * 3600}
    items = f"{job.for_each}.stamp" if isinstance(job.for_each, str) else job.for_each
    items = list(items) if isinstance(items, tuple) else items
    inputs = {"STAMP": f"{job.reads}.stamp"} if job.reads else {}
    return body | {"for_each": items, "max_parallel": job.max_parallel, "inputs": inputs}


def state_of(run):
    """Returns the model's word for it, or None for a run that was passed over."""
    if run.state in (RunState.SKIPPED, RunState.MISSED):
        return "iced" if run.reason_code is ReasonCode.ON_ICE else None
    return "waiting" if run.state is RunState.SCHEDULED else str(run.state)


class Driver:
    def __init__(self, user, jobs, now):
        self.user, self.now, self.jobs, self.names = user, now, {}, {}
        self.attempts, self.printed = [], {}
        self.by_the_clock = set()  # runs that began with no chosen date. Reopening gives them one.
        for job in jobs:
            self.edit(job._replace(success=None, failure=None))
        for job in jobs:
            if job.success or job.failure:
                self.edit(job)

    def runs(self):
        return db.session.execute(runs.select().order_by(runs.c.id)).all()

    def print_changes(self):
        for run in self.runs():
            within = f" in {run.box_run_id}" if run.box_run_id else ""
            what = f"{self.names[run.job_id]} {run.item or ''} for {run.business_date:%d}{within}"
            line = f"        run {run.id}, {what}: {run.state} {run.reason or ''}"
            if self.printed.get(run.id) != line:
                print(line)
            self.printed[run.id] = line

    def by_key(self):
        found = defaultdict(list)
        for run in filter(state_of, self.runs()):
            found[self.names[run.job_id], run.business_date, run.item].append(run)
        return found

    def act_on_signals(self):
        return engine.act_on_next(self.now)

    def claim(self, choose=list):
        """Returns whether any run was ready."""
        ready = sa.select(runs.c.id).where(runs.c.ready_at <= self.now).order_by(runs.c.id)
        if ids := choose(db.session.scalars(ready).all()):
            self.attempts += claims.claim(Claimer("worker", {"default"}), ids, self.now).attempts
            begun = runs.c.id.in_(ids), runs.c.started_at.is_not(None), ~runs.c.date_is_chosen
            self.by_the_clock |= set(db.session.scalars(sa.select(runs.c.id).where(*begun)))
        return bool(ids)

    def settle(self):
        for _ in range(5000):
            if not (self.act_on_signals() or self.claim()):
                return
        raise AssertionError("The engine never comes to rest.")

    def slots_fall_due(self):
        parents.signal_timeouts(self.now)
        while planner.Planner().plan_due(self.now):
            pass

    def end(self, run_id, state, output):
        (attempt,) = [each for each in self.attempts if each.run_id == run_id]
        reason, outputs = (None, {"stamp": output}) if output else ("It went wrong.", {})
        result = AttemptResult(
            attempt.attempt_id, AttemptState(state), self.now, reason, outputs=outputs
        )
        attempt_results.record([result], self.now)

    def run_now(self, name, day, counts, along):
        given = manual_runs.AdHoc(
            business_date=day, release_dependants=counts, with_dependants=along
        )
        manual_runs.run_ad_hoc(self.user, self.jobs[name], given, self.now)

    def force(self, name, day):
        given = operator_actions.ForceStart(business_date=day)
        operator_actions.force_start(self.user, self.jobs[name], given, self.now)

    def mark(self, name, day, state):
        given = operator_actions.Mark(business_date=day, state=state)
        operator_actions.mark(self.user, self.jobs[name], given, self.now)

    def rerun(self, run_id, along):
        given = manual_runs.Rerun(with_dependants=along)
        manual_runs.rerun(self.user, db.session.get(Run, run_id), given, self.now)

    def rerun_failures(self, run_id):
        rerun_failures(self.user, db.session.get(Run, run_id), manual_runs.Rerun(), self.now)

    def cancel(self, run_id):
        manual_runs.cancel(self.user, db.session.get(Run, run_id), self.now)

    def set_mode(self, name, mode):
        given = operator_actions.NewMode(mode=mode)
        operator_actions.set_mode(self.user, self.jobs[name], given, self.now)

    def set_paused(self, name, is_paused):
        if is_paused:
            lifecycle.pause(self.user, self.jobs[name], lifecycle.Pause(), self.now)
        else:
            lifecycle.resume(self.user, self.jobs[name], self.now)

    @transaction()
    def look_at_everything(self):
        for job in self.jobs.values():
            signals.reevaluate(job.id)

    def set_global(self, name, value):
        given = set_values.NewGlobal(name=name, value=value)
        set_values.put(self.user, self.user.teams[0], given, self.now)

    def edit(self, job):
        if job.name in self.jobs:
            editing.edit(self.user, self.jobs[job.name], body_of(job), self.now, confirm=True)
        else:
            self.jobs[job.name] = made = make.job(self.user, self.now, **body_of(job))
            self.names[made.id] = job.name
