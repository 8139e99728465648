"""Random jobs and events. Units are counted here from the runs alone, apart from Rota's own tables."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Lock

import pytest
import sqlalchemy as sa

from portal.db import db
from portal.errors import Conflict, Invalid
from portal.scheduler.actions import set_resources
from portal.scheduler.runs.attempts import claims
from portal.scheduler.runs.models import Run, RunState
from portal.scheduler.runs.placement import Claimer
from portal.scheduler.workflow import engine
from tests.scheduler.runs.resources.world import World
from tests.support import make
from tests.support.waiting import until

SIZES = {"x": 1, "y": 2, "z": 3}
OUTCOMES = [RunState.SUCCEEDED] * 4 + [RunState.FAILED, RunState.FAILED, RunState.LOST]


def add_random_jobs(world, rng, count):
    world.units(**SIZES)
    boxes = []
    while (n := len(world.jobs)) < count:
        named = rng.sample(sorted(SIZES), rng.choice([0, 1, 1, 2]))
        body = {"overlap": rng.choice(["allow", "queue"]), "pool": rng.choice(["default", "far"])}
        body["in_box"] = rng.choice([None, *boxes])
        body["box_terminator"] = rng.random() < 0.2
        if n < 3:
            body["box"] = {}
        elif rng.random() < 0.2:
            body["for_each"] = ["p", "q"]
        else:
            body |= {"retries": rng.choice([0, 1]), "retry_delay": 1}
        with suppress(Invalid):  # it needs more than its box has
            world.add(f"j{n}", {name: rng.randint(1, SIZES[name]) for name in named}, **body)
            boxes += [f"j{n}"] * (n < 3)


def assert_nothing_is_over_taken(unsettled):
    """Each run that is at work holds its own units, and so does each box around it."""
    db.session.expire_all()
    by_id = {run.id: run for run in db.session.scalars(sa.select(Run))}
    taken = {}
    for run in by_id.values():
        if not (run.attempts and (run.is_open or run.id in unsettled)):
            continue
        chain = [run]
        while chain[0].box_run_id:
            chain.insert(0, by_id[chain[0].box_run_id])
        lenders = {name: (None, size) for name, size in SIZES.items()}
        for each in chain:
            for name, units in each.job.spec.resources.items() if each.item_count is None else ():
                taken[each.id, name] = (*lenders[name], units)
                lenders[name] = (each.id, units)
    totals = Counter()
    for (_, name), (lender, size, units) in taken.items():
        totals[name, lender] += units
        assert totals[name, lender] <= size, taken


def open_runs():
    return db.session.scalars(sa.select(Run).filter_by(finished_at=None).order_by(Run.id)).all()


@pytest.mark.parametrize("seed", range(2))
def test_no_resource_is_over_taken_and_every_run_ends(admin, seed):
    world, rng, lost = World(admin), random.Random(seed), {}
    add_random_jobs(world, rng, 9)

    def end_one():
        work = world.running.pop(rng.randrange(len(world.running)))
        make.end(work, world.now, state := rng.choice(OUTCOMES))
        if state is RunState.LOST:
            lost[work.run_id] = work

    def settle_one():
        work = lost.pop(rng.choice(sorted(lost)))
        if rng.random() < 0.5:
            make.end(work, world.now)
        else:
            set_resources.release_lost(admin, db.session.get_one(Run, work.run_id), world.now)

    def repeat_one(name):
        if ended := [run for run in world.runs(name) if run.state in ("failed", "lost")]:
            run = rng.choice(ended)
            (world.mend if not run.attempts and rng.random() < 0.7 else world.rerun)(run)
            lost.clear()  # which of them this settles is left to the other tests

    for _ in range(45):
        name, action = rng.choice(sorted(world.jobs)), rng.randrange(12)
        with suppress(Conflict):
            if action < 4 and world.running:
                end_one()
            elif action == 4 and lost:
                settle_one()
            elif action in (5, 6):
                repeat_one(name)
            elif action == 7 and (some := open_runs()):
                world.cancel(rng.choice(some))
            elif action == 8:
                world.mode(name, rng.choice(["hold", "ice", None]))
            elif action == 9:
                world.pools ^= {"far"}
            else:
                world.run(rng.choice([name, "j0", "j1", "j2"]))
        world.after(rng.choice([0, 6]))
        assert_nothing_is_over_taken(lost)

    world.pools.add("far")
    for name in world.jobs:
        world.mode(name, None)
    idle = 0
    while idle < 2:
        for run in db.session.scalars(sa.select(Run).filter_by(state=RunState.LOST)).all():
            set_resources.release_lost(admin, run, world.now)
        while world.running:
            make.end(world.running.pop(), world.now)
        idle = 0 if world.after(6) else idle + 1
        assert_nothing_is_over_taken(())
    assert [(run.id, run.job.name, run.reason) for run in open_runs()] == []
    assert world.is_clean()


def test_runs_start_exactly_when_a_plain_model_of_the_line_says(admin):
    world, rng, sizes = World(admin), random.Random(0), dict(SIZES)
    world.units(**sizes)
    needs, line, running = {}, [], []
    for job in "abcdef":
        named = rng.sample("xyz", rng.choice([1, 1, 2]))
        needs[job] = Counter({name: rng.randint(1, sizes[name]) for name in named})
        world.add(job, dict(needs[job]), overlap="allow")
    for _ in range(80):
        if running and rng.random() < 0.45:
            started = world.end(running.pop(rng.randrange(len(running))))
        elif rng.random() < 0.15:
            sizes[rng.choice("xyz")] = rng.randint(1, 4)
            started = world.units(**sizes)
        else:
            line.append(rng.choice("abcdef"))
            started = world.run(line[-1])
        spoken_for, expected = sum((needs[job] for job in running), Counter()), []
        for job in [each for each in line if needs[each] <= Counter(sizes)]:
            spoken_for += needs[job]
            expected += [job] * all(spoken_for[name] <= sizes[name] for name in needs[job])
        assert started == sorted(expected)
        for job in expected:
            line.remove(job)
            running.append(job)


def test_racing_workers_never_over_take_a_resource_or_lose_a_wake_up(app, admin):
    """No sweep runs here, and the clock stands still."""
    world, rng = World(admin), random.Random(0)
    world.units(**SIZES)
    needs = {}
    for n in range(8):
        needs[f"j{n}"] = {name: rng.randint(1, SIZES[name]) for name in rng.sample("xyz", 2)}
        world.add(f"j{n}", needs[f"j{n}"], overlap="allow")
    needs |= {"m1": {"x": 1}, "m2": {"x": 1, "y": 1}}
    world.add("box", {"x": 1}, box={}, overlap="allow")
    for name in ("m1", "m2"):
        world.add(name, needs[name], in_box="box", overlap="allow")
    for name in [*list(needs)[:8], "box"] * 3:
        world.ask(name)
    now, in_use, peaks, counting = world.now, Counter(), [], Lock()

    def step(rng):
        engine.act_on_next(now)
        ready = db.session.scalars(sa.select(Run.id).where(Run.ready_at <= now)).all()
        some = rng.sample(ready, min(2, len(ready)))
        works = claims.claim(Claimer("w", ["default"]), some, now).attempts if some else []
        with counting:
            for work in works:
                in_use.update(needs[work.job_name])
                peaks.append(dict(in_use))
        for work in works:
            db.session.scalar(sa.select(sa.func.count(Run.id)))  # the other workers go on meanwhile
            with counting:
                in_use.subtract(needs[work.job_name])
            make.end(work, now)
        return not open_runs()

    def work(seed):
        with app.app_context():
            rng = random.Random(seed)
            until(lambda: step(rng), 60, 0.005)

    with ThreadPoolExecutor(5) as pool:
        list(pool.map(work, range(5)))
    assert len(peaks) == 3 * len(needs)
    assert [peak for peak in peaks if not Counter(peak) <= Counter(SIZES)] == []
