"""Adds cron jobs to APScheduler's SQLite store, which checks nothing across jobs and has no history."""

import sys

from apscheduler.schedulers.background import BackgroundScheduler

scheduler = BackgroundScheduler()
scheduler.add_jobstore("sqlalchemy", url="sqlite:///jobs.sqlite")
scheduler.start(paused=True)
for n in range(int(sys.argv[1])):
    when = {"minute": n % 60, "hour": n // 60 % 24}
    scheduler.add_job("subprocess:call", "cron", [f"/opt/job{n} --all"], {"shell": True}, **when)
