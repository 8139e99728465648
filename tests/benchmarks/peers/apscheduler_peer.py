"""APScheduler with a SQLite store, its default ten threads, and no limit on lateness."""

import json
import sys
from datetime import UTC, datetime
from pathlib import Path

from apscheduler.schedulers.blocking import BlockingScheduler

scheduler = BlockingScheduler(job_defaults={"misfire_grace_time": None})
scheduler.add_jobstore("sqlalchemy", url="sqlite:///jobs.sqlite")
for due, command in json.loads(Path(sys.argv[1]).read_text()):
    when = datetime.fromtimestamp(due, UTC)
    scheduler.add_job("subprocess:call", "date", [command], {"shell": True}, run_date=when)
scheduler.start()
