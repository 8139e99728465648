"""`rota` with no sweeps of SQL. It notes each timer that rq-scheduler's own code puts on a queue."""

import json

from rq_scheduler import Scheduler

from portal.cli.commands import main
from portal.runtime.loops import Loops

start, enqueue_job = Loops.start, Scheduler.enqueue_job


def note(file, entry):
    with open(file, "a") as lines:
        lines.write(json.dumps(entry) + "\n")


def start_unless_a_sweep(loops, name, *args, **options):
    if name.endswith("sweep"):
        note("sweeps-left-out", name)
    else:
        start(loops, name, *args, **options)


def note_and_enqueue(scheduler, job):
    note("timers-fired", [job.origin, job.args])
    enqueue_job(scheduler, job)


if __name__ == "__main__":
    Loops.start, Scheduler.enqueue_job = start_unless_a_sweep, note_and_enqueue
    main()
