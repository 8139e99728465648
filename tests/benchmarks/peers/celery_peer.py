"""Celery beat and a prefork worker, on Redis, keeping no results."""

import json
import os
import subprocess
import time
from pathlib import Path

from celery import Celery
from celery.schedules import BaseSchedule, schedstate


class Once(BaseSchedule):
    """Tells beat exactly how long to sleep."""

    def __init__(self, due):
        super().__init__()
        self.due = due

    def is_due(self, last_run_at):
        if last_run_at.timestamp() >= self.due:
            return schedstate(False, 1e6)
        left = self.due - time.time()
        return schedstate(left <= 0, left if left > 0 else 1e6)

    def __reduce__(self):
        return Once, (self.due,)


app = Celery("peer", broker=os.environ["BROKER"])
app.conf.update(task_ignore_result=True)
app.conf.beat_schedule = {
    str(number): {"task": "run", "schedule": Once(due), "args": [command]}
    for number, (due, command) in enumerate(json.loads(Path("plan.json").read_text()))
}


@app.task(name="run")
def run(command):
    subprocess.call(command, shell=True)
