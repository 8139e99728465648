"""What must be true of any history. These read the engine's own records, and not the model."""

import re
from collections import Counter, defaultdict

import sqlalchemy as sa

from portal.db import db
from portal.scheduler.runs.models import (
    UNSUCCESSFUL,
    RunEvent,
    RunState,
    Trigger,
    is_manual,
    is_parent_run,
)
from tests.scheduler.workflow.model import terms
from tests.scheduler.workflow.random_graphs import boxes_around, required

ENDS = {
    "s": {"succeeded", "skipped"},
    "f": {"failed"},
    "d": {"succeeded", "skipped", "failed", "cancelled", "timed_out"},
}


class History:
    def __init__(self, driver, versions, iced):
        """`versions` has each job's definitions, and `iced` the jobs that have ever been on ice."""
        self.versions, self.iced, self.attempts = versions, iced, driver.attempts
        self.by_the_clock = driver.by_the_clock
        self.jobs = {name: each[-1] for name, each in versions.items()}
        self.runs = {run.id: run for run in driver.runs()}
        self.name = {run.id: driver.names[run.job_id] for run in self.runs.values()}
        events = sa.select(RunEvent.run_id, RunEvent.state).order_by(RunEvent.id)
        self.events = db.session.execute(events).all()

    def check(self):
        self.no_run_starts_twice()
        self.no_job_runs_twice_on_the_same_results()
        self.no_run_starts_out_of_order()
        self.no_fan_out_exceeds_its_limit()
        self.no_run_reads_the_output_of_another_date()
        self.every_box_has_ended()
        self.no_box_succeeds_over_a_failure()

    def outermost(self, run):
        return self.outermost(self.runs[run.box_run_id]) if run.box_run_id else run

    def is_asked_for(self, run):
        return is_manual(run) or run.trigger is Trigger.REPLAY

    def no_run_starts_twice(self):
        started = Counter(attempt.run_id for attempt in self.attempts)
        assert set(started.values()) <= {1}
        places = defaultdict(list)
        for run in self.runs.values():
            if run.box_run_id:
                places[run.box_run_id, run.job_id, run.item].append(run)
        for runs in places.values():
            starts = [run.id for run in runs if run.started_at]
            assert len(starts) <= 1 + sum(map(self.is_asked_for, runs)), f"{starts} are one member"

    def no_job_runs_twice_on_the_same_results(self):
        seen = {}
        for run in self.runs.values():
            name = self.name[run.id]
            ages = {term.age for job in self.versions[name] for term in terms(job.condition)}
            is_automatic = run.started_at and not (run.box_run_id or self.is_asked_for(run))
            if is_automatic and ages == {"date"} and run.trigger is Trigger.CONDITION:
                key = (name, run.business_date, str(sorted(run.sources.items())))
                assert seen.setdefault(key, run.id) == run.id, f"run {run.id} repeats {seen[key]}"

    def no_run_starts_out_of_order(self):
        ended = []
        for run_id, state in self.events:
            run = self.runs[run_id]
            if state is not RunState.RUNNING:
                ended.append((run, state))
            elif run.item is None and not self.is_asked_for(run):
                versions = self.versions[self.name[run_id]]
                for term in set.intersection(*(required(job.condition) for job in versions)):
                    assert self.was_met(term, run, ended), f"run {run_id} did not wait for {term}"

    def was_met(self, term, run, ended):
        if not term.tests_a_result:
            return True
        around = boxes_around(self.jobs, term.name)
        is_inside = run.box_run_id and self.name[self.outermost(run).id] in around
        if not is_inside and term.name in self.iced and term.kind != "f":
            return True
        if self.is_asked_for_within_its_box(run) and not is_inside:
            return True
        return any(
            state in ENDS[term.kind]
            and other.item is None
            and (self.name[other.id] == term.name or (is_inside and not other.started_at))
            and self.name[other.id] in (term.name, *around)
            and (term.age != "date" or other.business_date == run.business_date)
            and (not is_inside or self.outermost(other) is self.outermost(run))
            for other, state in ended
        )

    def is_asked_for_within_its_box(self, run):
        return bool(run.box_run_id) and any(
            (other.box_run_id, other.job_id) == (run.box_run_id, run.job_id)
            and self.is_asked_for(other)
            for other in self.runs.values()
        )

    def no_fan_out_exceeds_its_limit(self):
        going = defaultdict(set)
        for run_id, state in self.events:
            run = self.runs[run_id]
            if run.item is not None and run.box_run_id:
                items = going[run.box_run_id]
                items.add(run_id) if state is RunState.RUNNING else items.discard(run_id)
                assert len(items) <= self.jobs[self.name[run_id]].max_parallel, f"items {items}"

    def no_run_reads_the_output_of_another_date(self):
        """Only a term that is not by date, on a job outside the box, can give another date's."""
        for attempt in self.attempts:
            run, own = self.runs[attempt.run_id], str(attempt.business_date)
            for source, day in re.findall(
                r"(j\w+) ([\d-]{10})", f"{attempt.inputs} {attempt.item}"
            ):
                if not self.may_read_another_date(run):
                    assert day == own, f"run {run.id}, for {own}, read {source} of {day}"
                elif self.outermost(run).id not in self.by_the_clock and not self.is_a_repeat(run):
                    assert day <= own, f"run {run.id}, for {own}, read {source} of {day}"

    def may_read_another_date(self, run):
        name, top = self.name[run.id], self.name[self.outermost(run).id]
        read = {job.reads for job in self.versions[name]}
        return any(
            term.name in read
            and term.age != "date"
            and (term.age or top not in boxes_around(self.jobs, term.name))
            for each in (name, *boxes_around(self.jobs, name))
            for job in self.versions[each]
            for term in terms(job.condition)
        )

    def is_a_repeat(self, run):
        parent = self.runs.get(run.box_run_id)
        return bool(run.replay_of or (parent and self.is_a_repeat(parent)))

    def no_box_succeeds_over_a_failure(self):
        """Only a box with conditions of its own for its end may."""
        latest = {(it.box_run_id, it.job_id, it.item): it for it in self.runs.values()}
        for run in latest.values():
            if run.box_run_id and run.state in UNSUCCESSFUL:
                versions = self.versions[self.name[run.box_run_id]]
                has_rules = any(job.success or job.failure for job in versions)
                assert has_rules or self.runs[run.box_run_id].state != "succeeded", f"run {run.id}"

    def every_box_has_ended(self):
        still_open = [
            run.id
            for run in self.runs.values()
            if not run.finished_at and (is_parent_run(run) or run.box_run_id or run.condition_met)
        ]
        assert still_open == []
