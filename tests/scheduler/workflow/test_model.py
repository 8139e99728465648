"""Holds the real engine against the model in model.py, over random workflows and random nights.

Each seed is one workflow and one story, which is printed if the test fails. MODEL_SEEDS=100-199
chooses other seeds, and `make model` runs many.
"""

import json
import logging
import os
import random
import uuid
from collections import defaultdict
from contextlib import suppress
from datetime import timedelta

import pytest
import sqlalchemy as sa

from portal.errors import Conflict
from portal.scheduler.jobs.models import Job
from portal.scheduler.runs.models import is_parent_run
from portal.scheduler.workflow import inbox
from tests.scheduler.workflow import random_graphs
from tests.scheduler.workflow.driver import Driver, body_of, state_of
from tests.scheduler.workflow.invariants import History
from tests.scheduler.workflow.model import PASSED_OVER, UNSUCCESSFUL, Model, terms
from tests.support import make

FIRST, _, LAST = os.environ.get("MODEL_SEEDS", "0-2").partition("-")
STEPS = 60
ORDERS = 40  # how many of the orders that the rules allow are tried

pytestmark = pytest.mark.parametrize("seed", range(int(FIRST), int(LAST or FIRST) + 1))


@pytest.fixture
def rng(seed, monkeypatch, caplog):
    """Everything follows from the seed, even the jobs' ids, which set the order of steps."""
    rng = random.Random(seed)
    if seed % 2:
        monkeypatch.setattr(inbox, "JOBS_IN_A_STEP", rng.randint(1, 2))
        monkeypatch.setattr(inbox, "JOBS_IN_A_BATCH", rng.randint(1, 4))
        monkeypatch.setattr(inbox, "SIGNALS_IN_A_BATCH", rng.choice([1, 2, 200]))

    def give_id(_mapper, _connection, job):
        job.id = uuid.UUID(int=rng.getrandbits(128))

    sa.event.listen(Job, "before_insert", give_id)
    yield rng
    sa.event.remove(Job, "before_insert", give_id)
    # The engine sets a step that fails aside and goes on, so only its log shows the fault.
    assert [each for each in caplog.get_records("call") if each.levelno >= logging.ERROR] == []


class Night:
    """Chooses what happens next, from what the engine shows, and makes it happen."""

    def __init__(self, user, rng, plain=False):
        self.rng, self.graph = rng, random_graphs.Graph(rng, plain)
        self.jobs, self.now = self.graph.jobs, make.at(hours=1)
        self.odds = rng.choice([(7, 2, 1), (6, 1, 3)])  # of success, failure and loss
        self.versions = {name: [job] for name, job in self.jobs.items()}
        self.modes, self.iced, self.paused = {}, set(), set()
        self.engine = Driver(user, self.jobs.values(), self.now)
        for job in self.jobs.values():
            print({name: value for name, value in body_of(job).items() if value})

    def do(self, action, *arguments):
        self.engine.now = self.now = self.now + timedelta(seconds=action != "slots_fall_due")
        getattr(self.engine, action)(*arguments)
        print(f"{self.now:%d %H:%M:%S}", action, *arguments)

    def name_of(self, run):
        return self.engine.names[run.job_id]

    def runs(self, *states):
        return [run for run in self.engine.runs() if state_of(run) in states]

    def attempts(self):
        return [run for run in self.runs("running") if not is_parent_run(run)]

    def some_day(self):
        return self.now.date() + timedelta(self.rng.choice([-2, -1, -1, 0, 0, 0, 0, 1]))

    def some_job(self):
        return self.rng.choice(list(self.jobs))

    def some_head(self):
        heads = [name for name, job in self.jobs.items() if not (job.condition or job.in_box)]
        return self.rng.choice(heads) if heads and self.rng.random() < 0.7 else self.some_job()

    def one_of(self, runs):
        """Recent runs are the likeliest."""
        return self.rng.choice(runs[-4:] if self.rng.random() < 0.7 else runs)

    def step(self, weights):
        """A choice that has nothing to act on, or that Rota refuses, raises and is made again."""
        while True:
            (choice,) = self.rng.choices(list(weights), list(weights.values()))
            with suppress(NothingToActOn, Conflict):
                return choice(self)

    def pick(self, runs):
        if not runs:
            raise NothingToActOn
        return self.one_of(runs)

    def end(self, run, state):
        stamp = f"{self.name_of(run)} {run.business_date} {run.id}"
        output = json.dumps([f"{stamp} {n}" for n in range(self.rng.randint(1, 2))])
        self.do("end", run.id, state, output if state == "succeeded" else None)

    def a_run_ends(self):
        run = self.pick(self.attempts())
        (state,) = self.rng.choices(["succeeded", "failed", "lost"], self.odds)
        self.end(run, "cancelled" if run.stop_reason and self.rng.random() < 0.8 else state)

    def a_true_outcome_comes(self):
        self.end(self.pick(self.runs("lost")), self.rng.choice(["succeeded"] * 3 + ["failed"]))

    def hours_pass(self):
        for _ in range(self.rng.randint(1, 2)):
            self.now = self.now.replace(hour=self.now.hour // 6 * 6, minute=0, second=0)
            self.now += timedelta(hours=6)
            self.do("slots_fall_due")

    def run_now(self):
        day = self.some_day() if self.rng.random() < 0.5 else None
        self.do("run_now", self.some_head(), day, self.rng.random() < 0.9, self.rng.random() < 0.25)

    def force(self):
        self.do("force", self.some_job(), self.some_day())

    def mark(self):
        run = self.pick(self.runs("waiting", *UNSUCCESSFUL))
        state = self.rng.choice(["succeeded", "succeeded", "failed"])
        self.do("mark", self.name_of(run), run.business_date, state)

    def rerun(self):
        run = self.pick(self.runs(*UNSUCCESSFUL, *["succeeded"] * self.rng.randint(0, 1)))
        self.do("rerun", run.id, run.item is None and self.rng.random() < 0.2)

    def rerun_failures(self):
        parents = [run for run in self.runs("running", *UNSUCCESSFUL) if is_parent_run(run)]
        self.do("rerun_failures", self.pick(parents).id)

    def cancel(self):
        self.do("cancel", self.pick(self.runs("waiting", "running")).id)

    def set_mode(self, modes=("hold", "ice", "no_exec")):
        in_a_mode = [name for name, mode in self.modes.items() if mode]
        name = (
            self.rng.choice(in_a_mode) if in_a_mode and self.graph.chance(0.5) else self.some_job()
        )
        self.modes[name] = mode = None if self.modes.get(name) else self.rng.choice(modes)
        self.iced |= {name} if mode == "ice" else set()
        self.do("set_mode", name, mode)

    def hold_or_release(self):
        self.set_mode(["hold"])

    def set_global(self):
        name = self.rng.choice(random_graphs.GLOBALS)
        self.do("set_global", name, self.rng.choice(["on", "on", "off"]))

    def pause_or_resume(self):
        name = self.rng.choice(sorted(self.paused)) if self.paused else self.some_job()
        self.paused ^= {name}
        self.do("set_paused", name, name in self.paused)

    def edit(self):
        job = self.jobs[self.some_job()]
        is_new = job.is_box and self.graph.chance(0.4)
        job = self.graph.new_member(job.name) if is_new else self.graph.edited(job)
        self.jobs[job.name] = job
        self.versions.setdefault(job.name, []).append(job)
        self.do("edit", job)

    def waits_for_the_outside(self, condition, run):
        runs = {each.id: each for each in self.engine.runs()}
        while run.box_run_id:
            run = runs[run.box_run_id]
        return any(
            term.kind == "v"
            or self.name_of(run) not in random_graphs.boxes_around(self.jobs, term.name)
            for term in terms(condition)
        )

    def release_all(self):
        for name in [name for name, mode in self.modes.items() if mode]:
            self.do("set_mode", name, None)
        self.modes.clear()
        if self.paused:
            self.pause_or_resume()

    def nothing_has_been_overlooked(self):
        """Once the engine is at rest, asking it to look at everything again changes nothing."""
        self.engine.settle()
        before = [(run.id, run.state) for run in self.engine.runs()]
        self.engine.look_at_everything()
        self.engine.settle()
        self.engine.print_changes()
        assert [(run.id, run.state) for run in self.engine.runs()] == before

    def finish_off(self):
        """Ends all that runs. A person steps in only where a box waits for something outside it."""
        self.nothing_has_been_overlooked()
        self.release_all()
        for _ in range(1000):
            self.engine.settle()
            self.engine.print_changes()
            if attempts := self.attempts():
                self.end(attempts[0], "succeeded")
            elif stuck := [
                run
                for run in self.runs("waiting", "running")
                for job in [self.jobs[self.name_of(run)]]
                if run.started_at or (run.box_run_id and run.waits_for == "condition")
                if self.waits_for_the_outside(job.success if run.started_at else job.condition, run)
            ]:
                self.do("cancel", stuck[-1].id)
            else:
                break
        History(self.engine, self.versions, self.iced).check()


class NothingToActOn(Exception):
    pass


ANYTHING = {
    Night.a_run_ends: 45,
    Night.a_true_outcome_comes: 8,
    Night.hours_pass: 5,
    Night.run_now: 8,
    Night.force: 3,
    Night.mark: 3,
    Night.rerun: 5,
    Night.rerun_failures: 8,
    Night.cancel: 3,
    Night.set_mode: 6,
    Night.set_global: 3,
    Night.edit: 3,
}


def some_mix(rng, weights):
    """A night that has much of a few things goes deeper into them than an even mix would."""
    always = (Night.a_run_ends, Night.a_true_outcome_comes, Night.hours_pass, Night.run_now)
    return {
        choice: weight * (1 if choice in always else rng.choice([0, 1, 1, 3]))
        for choice, weight in weights.items()
    }


class ModelledNight(Night):
    """After each action, the engine and the model come to rest, and must then agree."""

    ON_A_RUN = ("end", "rerun", "rerun_failures", "cancel")

    def __init__(self, user, rng):
        super().__init__(user, rng)
        self.at_first = list(self.jobs.values()), self.now, len(self.jobs) > inbox.JOBS_IN_A_STEP
        self.model, self.story, self.model_ids = Model(*self.at_first), [], {}

    def do(self, action, *arguments):
        super().do(action, *arguments)
        self.engine.settle()
        self.engine.print_changes()
        if action in self.ON_A_RUN:
            arguments = (self.model_ids[arguments[0]], *arguments[1:])
        self.story.append([self.now, action, arguments, 0])
        self.tell_the_model(*self.story[-1])
        real = self.engine.by_key()
        if differences := self.differences(real):
            assert self.agrees_in_another_order(real), "\n".join(differences)
        modelled = self.modelled()
        for key, runs in real.items():
            self.model_ids |= {a.id: b.id for a, b in zip(runs, modelled[key], strict=True)}

    def tell_the_model(self, now, action, arguments, order):
        self.model.now = now
        getattr(self.model, action)(*arguments)
        self.model.settle(order)

    def agrees_in_another_order(self, real):
        for order in range(1, ORDERS):
            self.model, self.story[-1][-1] = Model(*self.at_first), order
            for step in self.story:
                self.tell_the_model(*step)
            if not self.differences(real):
                return True
        return False

    def modelled(self):
        found = defaultdict(list)
        for run in self.model.runs:
            if run.state not in PASSED_OVER:
                found[run.job, run.day, run.item].append(run)
        return found

    def differences(self, real):
        """Compares each run's state, whether it waits, has started or must stop, and its input."""

        given = {each.run_id: each.inputs.get("STAMP") for each in self.engine.attempts}

        def of_engine(run):
            value = given.get(run.id)
            is_stopping = bool(run.stop_reason) and not run.finished_at
            waits = run.waits_for == "condition"
            return state_of(run), waits, bool(run.started_at), is_stopping, value

        def of_model(run):
            is_stopping = run.is_stopping and run.state == "running"
            return (
                run.state,
                run.waits_for == "condition",
                bool(run.started_at),
                is_stopping,
                None if run.is_parent else run.value,
            )

        modelled = self.modelled()
        return [
            f"{key}: the engine has {ours} in {[run.id for run in real[key]]}, the model {its}"
            for key in sorted({*real, *modelled}, key=str)
            if (ours := [*map(of_engine, real[key])]) != (its := [*map(of_model, modelled[key])])
        ]


class SlowNight(Night):
    """Signals pile up, and only some of the runs that are ready get a worker."""

    def do(self, action, *arguments):
        super().do(action, *arguments)
        for _ in range(self.rng.choice([0, 0, 1, 2, 5, 12])):
            if self.graph.chance(0.6):
                print("    signals")
                self.engine.act_on_signals()
            else:
                print("    claim")
                self.engine.claim(lambda ids: [each for each in ids if self.graph.chance(0.8)])
            self.engine.print_changes()


def test_the_engine_does_what_the_model_does(admin, rng):
    night, mix = ModelledNight(admin, rng), some_mix(rng, ANYTHING)
    for _ in range(STEPS):
        night.step(mix)
    night.finish_off()


def test_the_invariants_hold_while_signals_pile_up(admin, rng):
    night, mix = SlowNight(admin, rng), some_mix(rng, ANYTHING | {Night.pause_or_resume: 2})
    for step in range(STEPS):
        night.step(mix)
        if step % 15 == 10:
            night.nothing_has_been_overlooked()
    night.finish_off()


def outcomes_without_a_fault(jobs, asked_for, now):
    model = Model(jobs, now)
    for name, day in asked_for:
        model.run_now(name, day, True, False)
    model.settle()
    while going := [run for run in model.runs if run.state == "running" and not run.is_parent]:
        model.end(going[0].id, "succeeded", '["item"]')
        model.settle()
    return {(run.job, run.day): run.state for run in model.runs if run.started_at}


def newest_runs(night):
    """Returns each job's newest run for each date. A member's is within its box's newest."""
    found = {}
    for name, job in night.jobs.items():
        for run in night.runs("succeeded", *UNSUCCESSFUL):
            box = found.get((job.in_box, run.business_date))
            if night.name_of(run) == name and run.box_run_id == (box and box.id):
                found[name, run.business_date] = run
    return found


def test_nights_that_fail_and_are_mended_in_any_order_end_as_if_nothing_had_failed(admin, rng):
    night = SlowNight(admin, rng, plain=True)
    heads = [name for name, job in night.jobs.items() if not (job.condition or job.in_box)]
    asked_for = [(name, night.now.date() + timedelta(n)) for name in heads for n in (-1, 0, 1)]
    rng.shuffle(asked_for)
    mishaps = {
        Night.a_run_ends: 40,
        Night.a_true_outcome_comes: 5,
        Night.rerun_failures: 10,
        Night.cancel: 2,
        Night.hold_or_release: 2,
    }
    for name, day in asked_for:
        night.do("run_now", name, day, True, False)
        for _ in range(STEPS // len(asked_for)):
            night.step(mishaps)

    for _ in range(100):
        night.finish_off()
        newest = newest_runs(night)
        failed = [it for it in newest.values() if it.state != "succeeded" and not it.box_run_id]
        if not failed:
            break
        try:
            night.do("rerun_failures", failed[0].id)
        except Conflict:
            night.do("rerun", failed[0].id, False)

    expected = outcomes_without_a_fault(night.jobs.values(), asked_for, night.now)
    assert {key: run.state for key, run in newest.items()} == expected
