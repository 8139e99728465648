"""Makes random workflows. A job follows only jobs that were made before it, so none has a cycle."""

from tests.scheduler.workflow.model import Job, Join, Term, terms

GLOBALS = ("G", "H")
HOURS = (0, 6, 12, 18)


def boxes_around(jobs, name):
    box = jobs[name].in_box
    return [box, *boxes_around(jobs, box)] if box else []


def outermost(jobs, name):
    return [name, *boxes_around(jobs, name)][-1]


def required(condition):
    """Returns the terms without which the condition cannot hold."""
    if isinstance(condition, Join):
        parts = [required(part) for part in condition.parts]
        return set.union(*parts) if condition.operator == "&" else set.intersection(*parts)
    return set(terms(condition))


class Graph:
    """In a `plain` one, every job runs for every date once all that failed has been mended."""

    def __init__(self, rng, plain=False):
        self.rng, self.plain, self.jobs = rng, plain, {}
        self.usual_age = "date" if plain else rng.choice(["date", "date", None])
        self.share_of_boxes, size = rng.choice([0, 0.3, 0.5]), rng.randint(4, 8)
        while len(self.jobs) < size:
            self.add(None, depth=0)
        for job in list(self.jobs.values()):
            self.jobs[job.name] = self.filled_in(job)

    def add(self, in_box, depth):
        name = f"j{len(self.jobs):02}"
        is_box = depth < 3 and len(self.jobs) < 9 and self.rng.random() < self.share_of_boxes
        self.jobs[name] = Job(name, in_box=in_box, is_box=is_box)
        for _ in range(self.rng.randint(1, 3) if is_box else 0):
            self.add(name, depth + 1)

    def chance(self, share):
        return self.rng.random() < share

    def upstream_of(self, job):
        around = boxes_around(self.jobs, job.name)
        return [name for name in self.jobs if name < job.name and name not in around]

    def filled_in(self, job):
        job = self.edited(job)
        job = job._replace(box_terminator=bool(job.in_box and not self.plain and self.chance(0.15)))
        if not (job.in_box or self.plain) and self.chance(0.25 if job.condition else 0.7):
            job = job._replace(hour=self.rng.choice(HOURS))
        if not job.is_box and self.chance(0.2):
            lists = self.jobs.get(job.reads)
            if lists and lists.for_each is None and self.chance(0.6):
                job = job._replace(for_each=job.reads)
            else:
                job = job._replace(for_each=tuple("xyz"[: self.rng.randint(0, 3)]))
        if job.hour is not None and job.overlap == "skip":
            job = job._replace(overlap="queue")
        if job.is_box and not self.plain and self.chance(0.15):
            job = job._replace(time_limit=9)
        return job._replace(max_parallel=self.rng.randint(1, 2))

    def new_member(self, box):
        """Its name sorts just after the box's last job, so that it too can make no cycle."""
        last = max(name for name in self.jobs if box in boxes_around(self.jobs, name))
        name = f"{last}{chr(ord('z') - sum(each.startswith(last) for each in self.jobs))}"
        self.jobs[name] = job = Job(name, in_box=box)
        return self.filled_in(job)

    def edited(self, job):
        """Chooses afresh all that an edit may change."""
        if isinstance(job.for_each, str):
            return job  # it must go on following the job that gives its list
        upstream, home = self.upstream_of(job), outermost(self.jobs, job.name)
        near = [name for name in upstream if outermost(self.jobs, name) == home]
        if job.in_box:
            upstream = near if self.plain or self.chance(0.75) else upstream
        condition = self.condition(job, upstream) if upstream and self.chance(0.85) else None
        overlaps = ["queue", "allow"] + ["skip"] * (job.hour is None)
        job = job._replace(condition=condition, overlap=self.rng.choice(overlaps))
        named = [term.name for term in terms(condition) if term.kind == "s"]
        if self.plain:
            named = sorted(term.name for term in required(condition) if term.kind == "s")
        named = [name for name in named if not self.jobs[name].is_box]
        reads = self.rng.choice(named) if named and not job.is_box and self.chance(0.6) else None
        job = job._replace(reads=reads)
        return job if self.plain else self.with_rules_for_ending(job)

    def with_rules_for_ending(self, job):
        inside = [name for name in self.jobs if job.name in boxes_around(self.jobs, name)]

        def rule(kinds):
            if not (inside and self.chance(0.2)):
                return None
            parts = [Term(self.rng.choice(kinds), self.rng.choice(inside)) for _ in range(2)]
            return self.joined(parts + [Term("v", "G")] * self.chance(0.15))

        return job._replace(
            success=rule("ssd"),
            failure=rule("f"),
            job_terminator=bool(job.in_box) and self.chance(0.25),
        )

    def condition(self, job, upstream):
        names = self.rng.sample(upstream, min(len(upstream), self.rng.choice([1, 1, 2, 2, 3])))
        parts = [self.term(job, name) for name in names]
        if not self.plain and self.chance(0.15):
            parts.append(Term("v", self.rng.choice(GLOBALS)))
        condition = self.joined(parts)
        if not self.plain and self.chance(0.15):
            avoids = Term("n", self.rng.choice(upstream))
            return avoids if job.in_box and self.chance(0.4) else Join("&", (condition, avoids))
        return condition

    def term(self, job, name):
        kind = self.rng.choice("ssssd" if self.plain else "sssssfdd")
        if outermost(self.jobs, name) == outermost(self.jobs, job.name):
            return Term(kind, name)
        is_usual = self.plain or self.chance(0.65)
        return Term(
            kind, name, self.usual_age if is_usual else self.rng.choice([None, "date", 9, 9999])
        )

    def joined(self, parts):
        first, *rest = dict.fromkeys(parts)
        return Join(self.rng.choice("&&|"), (first, self.joined(rest))) if rest else first
