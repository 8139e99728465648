"""The rules of workflows, stated a second time and as plainly as possible.

This imports nothing from Rota. It keeps every run in one list, and after each event it looks at
all of them again. So it cannot miss a wake-up or read a stale row, as the engine could.

Where the manual is silent, as on the order of a job's queue, this makes Rota's own choice. It has
no retries, backfills, exit codes, windows, resources, time zones or second team.
"""

import json
import random
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from itertools import takewhile
from typing import NamedTuple

OPEN = ("waiting", "running")
STOPPED = ("cancelled", "timed_out")
UNSUCCESSFUL = ("failed", "lost", *STOPPED)
# A run can also end as one of these, and then leaves no trace that a condition could see.
PASSED_OVER = ("held up", "cut short", "superseded")
MATCHES = {
    "s": ("succeeded", "iced"),
    "f": ("failed",),
    "d": ("succeeded", "iced", "failed", *STOPPED),
}
# A condition is false for good, false for now, or true. So `&` is min, and `|` is max.
NEVER, NOT_YET, TRUE = 0, 1, 2


class Term(NamedTuple):
    kind: str  # s, f, d, n, or v for a global that must be "on"
    name: str
    age: int | str | None = None  # hours, "date", or None for "since this job last ran"

    @property
    def tests_a_result(self):
        return self.kind in MATCHES


class Join(NamedTuple):
    operator: str
    parts: tuple


def terms(condition):
    if isinstance(condition, Join):
        return [term for part in condition.parts for term in terms(part)]
    return [condition] if condition else []


def truth(condition, of_term):
    if isinstance(condition, Join):
        combine = min if condition.operator == "&" else max
        return combine(truth(part, of_term) for part in condition.parts)
    return of_term(condition) if condition else TRUE


class Job(NamedTuple):
    name: str
    condition: Term | Join | None = None
    hour: int | None = None  # of its daily slot
    overlap: str = "skip"
    in_box: str | None = None
    is_box: bool = False
    success: Term | Join | None = None
    failure: Term | Join | None = None
    time_limit: int | None = None  # of a box, in hours
    box_terminator: bool = False
    job_terminator: bool = False
    for_each: tuple | str | None = None  # its items, or the job whose output lists them
    max_parallel: int = 2
    reads: str | None = None  # the job whose output is its input


class Date(NamedTuple):
    day: date
    is_chosen: bool = False
    slot: datetime | None = None  # at the head of the chain
    along: str | None = None  # the job that takes its dependants along
    is_early: bool = False  # it was asked for before its day had come


@dataclass(eq=False)
class Run:
    job: str
    date: Date
    due: datetime
    counts: bool = True  # for its dependants
    parent: "Run | None" = None
    item: str | None = None
    cause: str = "condition"  # or slot, ad hoc, or rerun
    is_manual: bool = False
    is_forced: bool = False  # or it is the rerun from failures of a run that was
    repeats: "Run | None" = None
    spares: frozenset = frozenset()  # the jobs whose later results it does not use up
    waits_for: str | None = None  # "condition" or "hold"
    is_released: bool = False
    sources: dict | None = None  # for each job, the run that met its term and its result's number
    inputs: dict = field(default_factory=dict)  # for each job, the run that was read and the value

    id: int = 0
    state: str = "waiting"
    started_at: datetime | None = None
    is_parent: bool = False
    opened_at: datetime | None = None  # or reopened
    is_stopping: bool = False
    ended_at: datetime | None = None
    value: str | None = None  # of its input
    output: str | None = None

    @property
    def day(self):
        return self.date.day

    @property
    def has_a_result(self):
        is_over = self.state not in OPEN
        return is_over and bool(self.started_at or self.state in ("succeeded", "failed", "iced"))


class Result(NamedTuple):
    """How a run ended. A run that was lost or reopened can have several."""

    run: Run
    state: str
    at: datetime
    number: int  # 0 if dependants do not see it
    count: int = 0  # of its job's current results with this one, or 0 if it is not current

    @property
    def is_current(self):
        return self.count > 0


class Model:
    def __init__(self, jobs, now, in_steps=False):
        """`in_steps` says that a job's dependants are not all decided together."""
        self.in_steps = in_steps
        self.jobs, self.now = {job.name: job for job in jobs}, now
        self.modes, self.globals = {}, {}
        self.runs, self.results = [], []
        self.current = {}  # each job's current result
        self.newest = {}  # each job's newest date, and when the work for it fell due
        self.changes = {}  # how many current results or values each job or global has had
        self.changed_at = {}
        self.seen = {}  # how many of those a job has run on, by (job, name)
        self.pending = {}  # dates whose `date` terms are met, by job
        self.unread, self.news, self.new_values = [], {}, set()
        self.closing = []  # the boxes that have just ended
        self.mended = []  # the members that have a new run or outcome
        self.using_up, self.passing = [], []  # runs just released, and those of them on ice
        self.released = set()  # each (job, day) whose condition has just been met
        self.released_members = []  # a result reaches all that wait for it, in any run of their box

    # What people, workers and the clock do. Call `settle` after each.

    def slots_fall_due(self):
        for job in self.jobs.values():
            if job.hour == self.now.hour:
                self.add(Run(job.name, Date(self.today, slot=self.now), self.now, cause="slot"))

    def end(self, run_id, state, output):
        run = self.runs[run_id]
        was_lost, run.output = run.state == "lost", output
        self.finish(run, state)
        self.mended += [run] if was_lost else []
        around = self.outwards(run.parent)
        for box in around if was_lost and not any(map(self.is_replaced, around)) else ():
            is_stopped = any(each.state in STOPPED for each in self.outwards(box))
            if box.state not in OPEN and not is_stopped and self.outcome(box) != box.state:
                self.reopen_alone(box)

    def run_now(self, name, day, counts, along):
        its = Date(day or self.today, bool(day or along), along=name if along else None)
        its = its._replace(is_early=its.day > self.today)
        self.add(Run(name, its, self.now, counts or along, cause="ad hoc", is_manual=True))

    def force(self, name, day):
        run = self.run_to_take(name, day)
        outside = Run(name, run.date, self.now)
        found = self.sources_of(outside)
        if self.uses_up_results(outside):
            self.use_up(outside)
        run.sources = {
            job: source for job, source in found.items() if source[0] and source[0].day == day
        } | (run.sources or {})
        run.is_manual = run.is_forced = run.is_released = True
        run.waits_for = None

    def mark(self, name, day, state):
        self.finish(self.run_to_take(name, day), state)

    def rerun(self, run_id, along):
        past = self.runs[run_id]
        its = past.date._replace(is_chosen=True, along=past.job if along else past.date.along)
        run = Run(past.job, its, past.due, past.counts or along, item=past.item, cause="rerun")
        run.is_manual, run.repeats = True, past.repeats or past
        run.sources, run.inputs = past.sources, past.inputs
        self.add_to(past.parent if its.along == past.date.along else None, run)

    def rerun_failures(self, run_id):
        parent = self.runs[run_id]
        for past in self.members(parent):
            if past.state not in UNSUCCESSFUL:
                continue
            if self.has_failures(past):
                self.rerun_failures(past.id)
                continue
            run = self.again(past)
            run.cause, run.repeats, run.inputs = "rerun", past.repeats or past, past.inputs
            run.date = run.date._replace(is_chosen=True)
            if past.item is None and (past.is_released or past.started_at):
                run.sources = past.sources or {}
            run.is_forced = past.is_forced
        self.reopen(parent)

    def cancel(self, run_id):
        run = self.runs[run_id]
        if run.state == "running":
            run.is_stopping = True
        else:
            self.finish(run, "cancelled")

    def set_mode(self, name, mode):
        self.modes[name] = mode
        for run in self.runs_of(name):
            if run.waits_for == "hold":
                run.waits_for = None

    def set_global(self, name, value):
        if self.globals.get(name) != value:
            self.globals[name] = value
            self.note_change(name)
            self.new_values.add(name)

    def edit(self, job):
        """A result from before the job last ran does not meet a term that it gains."""
        before, self.jobs[job.name] = self.named_by(self.jobs.get(job.name)), job
        for name in self.named_by(job) - before:
            ran_at, changed_at = self.changed_at.get(job.name), self.changed_at.get(name)
            is_old = name in self.jobs and ran_at and changed_at and changed_at <= ran_at
            self.seen[job.name, name] = self.changes[name] if is_old else 0
        if not job.condition:
            self.pending.pop(job.name, None)

    def run_to_take(self, name, day):
        """A force start or a mark takes the run that waits. Otherwise it makes one."""
        dated = [run for run in self.runs_of(name) if run.day == day]
        if waiting := [run for run in dated if run.waits_for]:
            return waiting[-1]
        ended = [run for run in dated if run.counts and run.state not in (*OPEN, *PASSED_OVER)]
        slot = ended[-1].date.slot if ended and ended[-1].state in UNSUCCESSFUL else None
        its = Date(day, True, slot, is_early=day > self.today)
        run = Run(name, its, self.now, cause="ad hoc", is_manual=True)
        return self.add_to(
            next((each.parent for each in reversed(dated) if each.parent), None), run
        )

    def add_to(self, parent, run):
        """A run joins its box's run, unless that succeeded or a newer one has begun."""
        if parent and parent.state != "succeeded":
            is_overtaken = any(
                other.started_at
                and not other.date.is_early
                and (other.day, other.due) > (parent.day, parent.due)
                for other in self.runs_of(parent.job)
            )
            is_wanted = run.item is not None or not is_overtaken
            if parent.state == "running" or (is_wanted and not self.is_replaced(parent)):
                run.parent, run.date = parent, parent.date._replace(is_chosen=True)
                run.counts = parent.counts and run.item is None
                self.mended.append(self.add(run))
                self.reopen(parent)
                return run
        return self.add(run)

    # Looking things up.

    @property
    def today(self):
        return self.now.date()

    def runs_of(self, name):
        return [run for run in self.runs if run.job == name and run.item is None]

    def members(self, parent):
        """A member's or an item's newer run takes the place of the one before."""
        return list({(r.job, r.item): r for r in self.runs if r.parent is parent}.values())

    def is_replaced(self, run):
        if run.parent is not None:
            return run not in self.members(run.parent)
        return any(
            other.repeats is (run.repeats or run) and other.id > run.id and other.started_at
            for other in self.runs_of(run.job)
        )

    def outwards(self, run):
        return [run, *self.outwards(run.parent)] if run else []

    def has_failures(self, run):
        states = {member.state for member in self.members(run)}
        return bool(states & {*UNSUCCESSFUL, "cut short"})

    def named_by(self, job):
        conditions = (job.condition, job.success, job.failure) if job else ()
        return {term.name for condition in conditions for term in terms(condition)}

    def place(self, name, box_run):
        """Returns the job's run within this run of the outermost box, or that of a box that has
        given it none. Returns None for a job that is outside."""
        box = self.jobs[name].in_box
        if not (box and box_run):
            return None
        around = next((run for run in self.outwards(box_run) if run.job == box), None)
        around = around or self.place(box, box_run)
        return around and next((r for r in self.members(around) if r.job == name), around)

    def result_for(self, name, day):
        found = [it for it in self.results if (it.run.job, it.run.day) == (name, day)]
        return found[-1] if found and found[-1].run.state not in OPEN else None

    def is_for_another_day(self, its, name):
        newest, _ = self.newest.get(name, (date.min, None))
        return its.is_chosen and not newest <= its.day <= self.today

    def is_current(self, run):
        if self.is_for_another_day(run.date, run.job):
            return False
        newest, due = self.newest.get(run.job, (date.min, None))
        return run.day >= newest or (run.date.slot or run.due) > due

    def is_held(self, run):
        is_due = run.state == "waiting" and not run.is_manual and run.item is None
        return is_due and self.modes.get(run.job) == "hold"

    def is_going(self, run):
        """A run whose condition has been met counts as running."""
        is_about_to = run.state == "waiting" and run.is_released and not self.is_held(run)
        return run.state == "running" or is_about_to

    def is_unseen(self, job, name):
        return self.changes.get(name, 0) > self.seen.get((job, name), 0)

    def unseen_news(self, job, name):
        """Returns the current result that has just come. A newer one may be next in line."""
        news = self.news.get(name)
        return news if news and news.count > self.seen.get((job, name), 0) else None

    def is_used(self, job, result):
        """Whether the job has run on this result for its date, or gone on without it on ice."""
        name = result.run.job
        used = [
            run.sources[name]
            for run in self.runs_of(job)
            if run.day == result.run.day and run.is_released and not run.repeats
            if run not in self.released_members
            if name in (run.sources or {})
        ]
        if not used:
            return False
        source, number = max(reversed(used), key=lambda each: each[1])
        return result.number <= number or (source is None and result.state == "iced")

    def taken_along(self, origin):
        """Returns the jobs that a run of this one takes along, with their members."""
        reached, box = {origin}, self.jobs[origin].in_box
        for _ in self.jobs:
            for job in self.jobs.values():
                follows = any(
                    term.name in reached and term.tests_a_result and term.age in (None, "date")
                    for term in terms(job.condition)
                )
                if job.in_box in reached or (follows and job.in_box in (None, box)):
                    reached.add(job.name)
        return reached

    # Conditions. `run` is the one that would start, or the box's run that might end.

    def goes_by_date(self, term, run):
        is_along = run.cause == "along" and term.age is None
        return term.tests_a_result and (term.age == "date" or is_along)

    def read(self, term, run):
        """Returns the term's truth and, for a job outside the box, the result that makes it true."""
        box_run = run if run.is_parent else run.parent
        if term.kind != "v" and (found := self.place(term.name, box_run)):
            return self.read_member(term, found), None
        if term.kind == "n":
            going = any(self.is_going(each) for each in self.runs if each.job == term.name)
            return (NOT_YET if going else TRUE), None
        if run.parent and not run.is_parent and run.sources is not None:
            return TRUE, None  # a rerun from failures does not wait again for what is outside
        if term.kind == "v":
            return (TRUE if self.globals.get(term.name) == "on" else NOT_YET), None
        is_repeat = box_run and run.date.is_chosen and term.age is None
        is_repeat = is_repeat and self.result_for(term.name, run.day)
        if self.goes_by_date(term, run) or is_repeat or self.has_partner(term, run):
            return self.read_dated(term, run)
        return self.read_current(term, run)

    def is_behind(self, term, run):
        """Whether the run repeats a date that the term's job has gone past."""
        current = self.unseen_news(run.job, term.name) or self.current.get(term.name)
        is_plain = term.tests_a_result and term.age is None and not (run.parent or run.is_parent)
        return is_plain and run.date.is_chosen and current and current.run.day > run.day

    def has_partner(self, term, run):
        """A mended result goes with the other job's for its date, if the job never ran on that."""
        partner = self.is_behind(term, run) and self.result_for(term.name, run.day)
        ran = [each.due for each in self.runs_of(run.job) if each.is_released]
        return partner and all(partner.at > due for due in ran)

    def spared_by(self, run):
        return {
            term.name
            for term in terms(self.jobs[run.job].condition)
            if self.is_behind(term, run)
            and (self.goes_by_date(term, run) or self.has_partner(term, run))
        }

    def read_member(self, term, found):
        if term.kind == "n":
            return NOT_YET if found.job == term.name and self.is_going(found) else TRUE
        if found.job != term.name and found.started_at:
            return NEVER  # it was added to the box after this run had begun
        if found.state in OPEN:
            return NOT_YET
        return TRUE if found.has_a_result and found.state in MATCHES[term.kind] else NEVER

    def read_current(self, term, run):
        name, news = term.name, self.unseen_news(run.job, term.name)
        others = [
            other
            for other in self.runs
            if other.job == name and not self.is_for_another_day(other.date, name)
        ]
        if any(map(self.is_held, others)):
            return NOT_YET, None
        if news:
            return self.test(term, news)  # it counts, though its job may be running again
        if any(map(self.is_going, others)):
            return NOT_YET, None
        if self.modes.get(name) == "ice":
            return self.on_ice(term)
        if term.age is None and not self.is_unseen(run.job, name):
            return NOT_YET, None
        return self.test(term, self.current.get(name))

    def read_dated(self, term, run):
        name, news = term.name, self.news.get(term.name)
        others = [
            other
            for other in self.runs_of(name)
            if other.day == run.day and other.counts and other.state in OPEN
        ]
        if any(map(self.is_held, others)):
            return NOT_YET, None
        if news and news.run.day == run.day and not self.is_used(run.job, news):
            return self.test(term, news)
        if any(other.parent or self.is_going(other) for other in others):
            return NOT_YET, None
        result = self.result_for(name, run.day)
        is_to_be_redone = run.cause == "along" and name in self.taken_along(run.date.along)
        if is_to_be_redone and (result is None or result.at < self.asked_at(run.date)):
            return NOT_YET, None
        return self.on_ice(term) if self.modes.get(name) == "ice" else self.test(term, result)

    def asked_at(self, its):
        asked = [
            r for r in self.runs_of(its.along) if (r.day, r.date.along) == (its.day, its.along)
        ]
        return max(filter(None, (run.started_at or run.ended_at for run in asked)))

    def on_ice(self, term):
        return (NOT_YET if term.kind == "f" else TRUE), None

    def test(self, term, result):
        if result is None or result.state not in MATCHES[term.kind]:
            return NOT_YET, None
        if isinstance(term.age, int) and self.now - result.at > timedelta(hours=term.age):
            return NOT_YET, None
        return TRUE, result

    def holds(self, condition, run, assumed=lambda term: None):
        return truth(condition, lambda term: assumed(term) or self.read(term, run)[0])

    def dated_results(self, run):
        dated = [t for t in terms(self.jobs[run.job].condition) if self.goes_by_date(t, run)]
        return [result for term in dated if (result := self.read(term, run)[1])]

    def has_unused_result(self, run):
        return any(not self.is_used(run.job, result) for result in self.dated_results(run))

    def sources_of(self, run):
        found = {}
        for term in terms(self.jobs[run.job].condition):
            verdict, result = self.read(term, run)
            is_outside = term.tests_a_result and not self.place(term.name, run.parent)
            if result:
                found[term.name] = (result.run, result.number)
            elif verdict == TRUE and is_outside and self.goes_by_date(term, run):
                before = self.result_for(term.name, run.day)
                found[term.name] = (None, before.number if before else 0)
        return found

    def use_up(self, run):
        for name in self.named_by(self.jobs[run.job]):
            if name not in run.spares and (
                name not in self.jobs or not self.place(name, run.parent)
            ):
                news = self.unseen_news(run.job, name)
                self.seen[run.job, name] = news.count if news else self.changes.get(name, 0)

    def uses_up_results(self, run):
        """A run for another day does not."""
        job = self.jobs[run.job]
        news = [
            name
            for name in self.named_by(job) & self.jobs.keys()
            if self.is_unseen(job.name, name) and not self.place(name, run.parent)
        ]
        is_other = any(self.is_for_another_day(run.date, name) for name in (job.name, *news))
        return job.condition and run.counts and not is_other

    # Runs that wait for their condition.

    def supersede(self, job):
        """Only the newest goes on waiting, but work for a particular date keeps its own run."""
        by_date = any(term.age == "date" for term in terms(job.condition))
        newest = {}
        for run in sorted(self.runs_of(job.name), key=lambda run: run.due):
            if run.waits_for and not run.parent:
                gives_way = run.cause == "slot" and run.waits_for != "hold"
                is_particular = not gives_way and (by_date or run.date.is_chosen)
                kind = run.day if is_particular else None
                if kind in newest and not (by_date and self.may_go(newest[kind])):
                    self.finish(newest[kind], "superseded")
                newest[kind] = run

    def may_go(self, run):
        holds = self.holds(self.jobs[run.job].condition, run) == TRUE
        return run.waits_for == "condition" and holds and not self.needs_newer_result(run)

    def needs_newer_result(self, run):
        job = self.jobs[run.job]
        if run.parent or not self.dated_results(run) or self.has_unused_result(run):
            return False
        undated = [t for t in terms(job.condition) if t.age != "date" and t.kind != "n"]
        without = self.holds(job.condition, run, lambda t: NOT_YET if t.age == "date" else None)
        return without != TRUE and not any(self.is_unseen(job.name, t.name) for t in undated)

    def judge(self, run):
        verdict = self.holds(self.jobs[run.job].condition, run)
        if verdict == NEVER and not run.is_forced:
            self.finish(run, "held up")
        elif verdict != NOT_YET and not self.needs_newer_result(run):
            self.using_up += [run] if self.uses_up_results(run) else []
            self.let_go(run, self.sources_of(run))

    def let_go(self, run, sources):
        run.sources, run.is_released, run.waits_for = (run.sources or {}) | sources, True, None
        self.released.add((run.job, run.day))
        self.released_members += [run] if run.parent else []
        if self.modes.get(run.job) == "ice":
            self.passing.append(run)

    # New runs that a condition starts.

    def trigger(self, job, endings):
        named = [it for it in endings if it.run.job in {t.name for t in terms(job.condition)}]
        if not (named or self.new_values & {term.name for term in terms(job.condition)}):
            return
        pending, starts, uses_up = self.pending.setdefault(job.name, {}), {}, []
        candidates = self.candidates(job, named)
        for day, (run, cause) in sorted(candidates.items()):
            pending.pop(day, None)
            if not self.has_unused_result(run):
                continue
            if self.holds(job.condition, run) == TRUE:
                starts[day] = run
                uses_up += [self.spared_by(run)] if cause and cause.is_current else []
            elif self.lacks_only_undated_terms(run):
                pending[day] = run.date
        is_along = any(run.cause == "along" and cause for run, cause in candidates.values())
        if (
            job.hour is None
            and not (job.in_box or is_along)
            and (
                its := self.news_date(
                    job, [it for it in named if not (it.run.counts and it.run.date.along)]
                )
            )
        ):
            run = Run(job.name, its, self.now)
            if self.holds(job.condition, run) == TRUE:
                starts.setdefault(its.day, run)
                pending.pop(its.day, None)
                uses_up.append(self.spared_by(run))
        for run, sources in [(run, self.sources_of(run)) for run in starts.values()]:
            self.begin(job, run, sources)
        if uses_up:
            self.using_up.append(Run(job.name, None, self.now, spares=set.intersection(*uses_up)))

    def lacks_only_undated_terms(self, run):
        condition = self.jobs[run.job].condition
        return self.holds(condition, run, lambda t: not self.goes_by_date(t, run) and TRUE) == TRUE

    def candidates(self, job, endings):
        """Returns, for each date that `date` terms may start it for, the run and what caused it."""

        def is_along(its):
            return its.along and job.in_box in (None, self.jobs[its.along].in_box)

        found = {
            day: (Run(job.name, its, self.now, cause="along" if is_along(its) else "date"), None)
            for day, its in self.pending[job.name].items()
        }
        for term in terms(job.condition):
            for ending in endings if term.tests_a_result and term.age in (None, "date") else ():
                its = ending.run.date
                if ending.run.job != term.name or not ending.run.counts:
                    continue
                its = its._replace(is_chosen=its.is_chosen or not ending.is_current)
                cause = ending if ending.number else None
                if is_along(its) and not (job.in_box and ending.run.parent):
                    found[its.day] = Run(job.name, its, self.now, cause="along"), cause
                elif term.age == "date" and not job.in_box and self.slot_is_over(job, its.day):
                    found[its.day] = Run(job.name, its._replace(along=None), self.now), cause
        return found

    def slot_is_over(self, job, day):
        slots = [run for run in self.runs_of(job.name) if (run.cause, run.day) == ("slot", day)]
        return job.hour is None or any(run.state != "waiting" for run in slots)

    def news_date(self, job, endings):
        """Returns the date of the newest change that the job has not run on, if it may start now."""
        every, probe = terms(job.condition), Run(job.name, Date(self.today), self.now)
        followed = [term for term in every if term.kind != "n"] or every
        changed = [t for t in followed if t.age != "date" and self.is_unseen(job.name, t.name)]
        fresh = self.new_values | {it.run.job for it in endings if it.is_current}
        if not any(term.name in fresh for term in changed):
            # An earlier change may have been kept back by a run that has now ended.
            was_in_the_way = any(
                term.kind == "n"
                or not (term.age == "date" or self.is_for_another_day(it.run.date, term.name))
                for term in every
                for it in endings
                if it.run.job == term.name
            )
            readings = [(term, *self.read(term, probe)) for term in changed if was_in_the_way]
            changed = [t for t, it, result in readings if result or (t.kind in "nv" and it == TRUE)]
        if not changed:
            return None
        results = filter(
            None, (self.unseen_news(job.name, t.name) or self.current.get(t.name) for t in changed)
        )
        newest = max(results, key=lambda result: (result.at, result.run.day), default=None)
        if not newest or any(
            t.kind == "v" and self.changed_at[t.name] > newest.at for t in changed
        ):
            return Date(self.today)
        return newest.run.date._replace(along=None)

    def begin(self, job, run, sources):
        own = [each for each in self.runs_of(job.name) if each.day == run.day and not each.parent]
        slot = [each for each in own if each.waits_for == "condition"]
        unstarted = [each for each in own if (each.state, each.cause) == ("waiting", "condition")]
        if slot:
            slot[-1].date = slot[-1].date._replace(along=run.date.along)
            self.let_go(slot[-1], sources)
        elif (job.name, run.day) not in self.released:
            run.cause = "condition"
            self.let_go(self.add(run), sources)
            if unstarted and job.overlap == "skip" and run not in self.passing:
                earlier, run.state = unstarted[-1], "superseded"
                slots = filter(None, (earlier.date.slot, run.date.slot))
                along = run.date.along or earlier.date.along
                earlier.date = earlier.date._replace(slot=max(slots, default=None), along=along)
                earlier.sources = earlier.sources | sources

    # Starting and ending.

    def add(self, run):
        run.id = len(self.runs)
        self.runs.append(run)
        return run

    def add_member(self, parent, name, item=None):
        run = Run(name, parent.date, parent.due, parent.counts and item is None, parent, item)
        if item is None:
            run.waits_for = "condition"
        else:
            run.inputs = parent.inputs
        return self.add(run)

    def again(self, past):
        run = self.add_member(past.parent, past.job, past.item)
        run.due = past.due
        run.date = run.date._replace(is_chosen=run.date.is_chosen or run.item is None)
        self.mended.append(run)
        return run

    def admit(self, run):
        job, mode = self.jobs[run.job], self.modes.get(run.job)
        others = [other for other in self.runs if other.job == run.job and other.state in OPEN]
        is_automatic = not run.is_manual and run.item is None
        if is_automatic and mode == "hold":
            run.waits_for = "hold"
        elif is_automatic and job.condition and not run.is_released:
            run.waits_for = "condition"
        elif is_automatic and mode:
            self.finish(run, "iced" if mode == "ice" else "succeeded")
        elif run.item is not None:
            going = [it for it in others if it.parent is run.parent and it.state == "running"]
            if not run.parent or len(going) < job.max_parallel:
                self.start(run)
        elif job.overlap == "allow" or not any(
            other.state == "running"
            or (not other.waits_for and (other.due, other.id) < (run.due, run.id))
            for other in others
        ):
            self.start(run)

    def start(self, run):
        job = self.jobs[run.job]
        lists = job.for_each if isinstance(job.for_each, str) and run.item is None else None
        inputs = {name: self.input_of(run, name) for name in (job.reads, lists) if name}
        if any(value is None for _, value in inputs.values()):
            self.finish(run, "failed")
            return
        run.state, run.started_at, run.inputs = "running", self.now, inputs
        run.is_parent = job.is_box or (job.for_each is not None and run.item is None)
        run.opened_at, run.value = self.now, inputs[job.reads][1] if job.reads else None
        if run.is_parent and not job.is_box:
            for item in json.loads(inputs[lists][1]) if lists else job.for_each:
                self.add_member(run, job.name, item)

    def open_box(self, run):
        inside = {run.job}
        for job in self.jobs.values():
            if job.in_box == run.job:
                member = self.add_member(run, job.name)
                if not job.condition and self.modes.get(job.name) != "ice":
                    member.is_released, member.waits_for, member.sources = True, None, {}
            if job.in_box in inside and run.counts and self.is_current(run):
                inside.add(job.name)
                self.current.pop(job.name, None)
                self.newest[job.name] = (run.day, run.date.slot or run.due)

    def finish(self, run, state):
        since = takewhile(lambda result: result.run is not run, reversed(self.results))
        is_made_up_for = run.state == "lost" and any(
            (other.job, other.day) == (run.job, run.day)
            and other.id > run.id
            and (other.is_manual or other.repeats)
            for other, *_ in since
        )
        run.state, run.ended_at, run.waits_for = state, self.now, None
        result = Result(run, state, self.now, 0)
        if run.counts and run.has_a_result and not is_made_up_for:
            is_overtaken = run.date.is_chosen and any(
                other.state == "running" and other.counts and run.day < other.day
                for other in self.runs_of(run.job)
                if not other.date.is_early
            )
            is_current = self.is_current(run) and not is_overtaken
            count = self.changes.get(run.job, 0) + 1 if is_current else 0
            result = Result(run, state, self.now, len(self.results) + 1, count)
            self.results.append(result)
            if is_current:
                self.current[run.job] = result
                self.newest[run.job] = (run.day, run.date.slot or run.due)
                self.note_change(run.job)
        self.unread.append(result)
        self.closing += [run] if run.is_parent else []

    def close(self, run):
        state = run.state
        for member in [each for each in self.runs if each.parent is run]:
            is_terminator = member.item is None and self.jobs[member.job].job_terminator
            if member.state == "waiting" and (state in STOPPED or not member.is_manual):
                self.finish(member, "cut short")
            elif member.state in OPEN and (
                state in STOPPED or (state == "failed" and is_terminator)
            ):
                self.cancel(member.id)

    def note_change(self, name):
        self.changes[name] = self.changes.get(name, 0) + 1
        self.changed_at[name] = self.now

    # Inputs.

    def input_of(self, run, name):
        if name in run.inputs and not run.repeats:
            return run.inputs[name]
        source = self.redone(run.inputs[name][0]) if name in run.inputs else self.source(run, name)
        if source is None or not source.is_parent:
            return source, source and source.output
        outputs = [item.output for item in self.members(source)]
        return source, None if None in outputs else json.dumps(outputs)

    def source(self, run, name):
        def has_run(it):
            return it.state == "succeeded" or (it.started_at and it.state not in OPEN)

        if found := self.place(name, run.parent):
            if found.job == name and has_run(found):
                return found
        else:
            for each in self.outwards(run):
                met_by, _ = (each.sources or {}).get(name, (None, 0))
                if met_by and has_run(met_by) and (met_by.day <= run.day or not run.date.is_chosen):
                    return self.redone(met_by) if run.repeats else met_by
        condition = self.jobs[run.job].condition
        has_age = any(t.name == name and isinstance(t.age, int) for t in terms(condition))
        successes = [
            other
            for other in self.runs_of(name)
            if other.state == "succeeded"
            and (other.day == run.day or (has_age and other.day < run.day))
        ]
        return max(successes, key=lambda other: (other.day, other.id), default=None)

    def redone(self, source):
        """Returns the run that has since done this one's work again, or else this one."""

        def does_it_again(run):
            is_asked = run.date.is_chosen or (run.cause == "ad hoc" and run.counts)
            slots = {run.date.slot, source.date.slot} - {None}
            return run.repeats is (source.repeats or source) or (is_asked and len(slots) < 2)

        later = [
            run
            for run in self.runs_of(source.job)
            if run.id > source.id and run.day == source.day and run.started_at
            if run.state == "succeeded" and does_it_again(run)
        ]
        return later[-1] if later else source

    # Boxes and fan-outs.

    def early_outcome(self, parent):
        job = self.jobs[parent.job]
        is_timed = job.time_limit and parent.state == "running"
        if is_timed and self.now - parent.opened_at >= timedelta(hours=job.time_limit):
            return "timed_out"
        if parent.is_stopping:
            return "cancelled"
        failed = [run for run in self.members(parent) if run.state in UNSUCCESSFUL]
        if job.is_box and any(self.jobs[run.job].box_terminator for run in failed):
            return "failed"
        if job.failure and self.holds(job.failure, parent) == TRUE:
            return "failed"
        if job.success and self.holds(job.success, parent) == TRUE:
            return "succeeded"
        return None

    def outcome(self, parent):
        job, states = self.jobs[parent.job], {run.state for run in self.members(parent)}
        is_busy = any(run.parent is parent and run.state in OPEN for run in self.runs)
        if (early := self.early_outcome(parent)) or is_busy or "cut short" in states:
            return early
        if states & {*UNSUCCESSFUL} and not job.failure:
            return "failed"
        if job.success:
            return "failed" if self.holds(job.success, parent) == NEVER else None
        return "succeeded"

    def reopen_alone(self, parent):
        if parent.state not in OPEN:
            parent.state, parent.is_stopping, parent.opened_at = "running", False, self.now
            parent.date = parent.date._replace(is_chosen=True)
            self.mended.append(parent)
            for member in self.members(parent):
                if member.state == "cut short":
                    self.again(member)

    def reopen(self, parent):
        """The boxes around it are reopened too, as far as the first that has succeeded."""
        self.reopen_alone(parent)
        outer = parent.parent
        if outer and parent in self.members(outer) and outer.state != "succeeded":
            self.reopen(outer)

    def revive(self, run, mended):
        """A member that was held up runs after all, unless a person or a rule ended its box."""
        boxes, condition = self.outwards(run.parent), self.jobs[run.job].condition
        named = [self.place(t.name, run.parent) for t in terms(condition) if t.kind != "v"]
        if not any(each in mended for each in (*named, *boxes)):
            return
        ended = list(takewhile(lambda box: box.state not in OPEN, boxes))
        if any(
            box.state in STOPPED or self.is_replaced(box) or self.early_outcome(box)
            for box in ended
        ):
            return
        probe = replace(run, sources=None)
        if run in self.members(run.parent) and self.holds(condition, probe) != NEVER:
            self.again(run)
            # A box that is still open waits for it, through any within it that had succeeded.
            for box in ended[:1] if ended == boxes else ended:
                self.reopen(box)

    # Going on until nothing more happens.

    def settle(self, order=0):
        """The rules do not say which of two things goes first if both could happen at one moment.
        `order` chooses, and 0 means the order in which the jobs were made."""
        rng = random.Random(order) if order else None
        while self.decide(rng) or self.admit_all():
            pass

    def fingerprint(self):
        return [(run.state, run.waits_for, run.is_stopping) for run in self.runs]

    def decide(self, rng):
        """Returns whether anything happened."""
        before = self.fingerprint()
        while self.closing and not (rng and rng.random() < 0.5):
            self.close(self.closing.pop(0))
        if self.in_steps and rng and rng.random() < 0.5:
            self.end_early()
        endings, self.news, self.released = [], {}, set()
        while self.unread and not (self.unread[0].number and self.unread[0].run.job in self.news):
            endings.append(ending := self.unread.pop(0))
            self.news |= {ending.run.job: ending} if ending.number else {}
        self.end_early()
        mended, self.mended = self.mended, []
        for run in [run for run in self.runs if run.state == "held up"]:
            if mended and self.in_steps and rng and rng.random() < 0.3:
                self.mended += [each for each in mended if each not in self.mended]  # a later step
            else:
                self.revive(run, mended)
        for job in self.in_turn(rng):
            self.supersede(job)
            for run in self.runs_of(job.name):
                if run.waits_for == "condition" and not (run.parent and run.parent in self.closing):
                    self.judge(run)
                # Of two runs that wait for one result, the first may use it up.
                while self.using_up and rng and rng.random() < 0.3:
                    self.use_up(self.using_up.pop())
            self.trigger(job, endings)
            while self.passing and self.in_steps and rng and rng.random() < 0.3:
                self.finish(self.passing.pop(0), "iced")
        while self.using_up:
            self.use_up(self.using_up.pop())
        while self.passing:
            self.finish(self.passing.pop(0), "iced")
        self.news, self.new_values, self.released_members = {}, set(), []
        for run in self.open_parents():
            changed = [*self.mended, *(ending.run for ending in self.unread)]
            is_quiet = not any(each.parent is run for each in changed)
            if is_quiet and (outcome := self.outcome(run)):
                self.finish(run, outcome)
        is_more = endings or self.unread or self.mended or self.closing
        return is_more or before != self.fingerprint()

    def in_turn(self, rng):
        """A job is decided after those whose results it tests, so that it sees them start."""
        left = rng.sample(list(self.jobs), len(self.jobs)) if rng else list(self.jobs)

        def is_next(name):
            tested = [t.name for t in terms(self.jobs[name].condition) if t.tests_a_result]
            return self.in_steps or not set(tested) & set(left)

        while left:
            left.remove(name := next(filter(is_next, left)))
            yield self.jobs[name]

    def end_early(self):
        for run in self.open_parents():
            if outcome := self.early_outcome(run):
                self.finish(run, outcome)

    def open_parents(self):
        return [run for run in self.runs if run.is_parent and run.state == "running"]

    def admit_all(self):
        before = self.fingerprint()
        ready = [run for run in self.runs if run.state == "waiting" and not run.waits_for]
        ready.sort(key=lambda run: (run.due, run.item or ""))
        for run in ready:
            self.admit(run)
        for run in ready:
            if run.state == "running" and self.jobs[run.job].is_box:
                self.open_box(run)
        return before != self.fingerprint()
