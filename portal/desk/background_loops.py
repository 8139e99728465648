"""The desk's background loops: dispatch and email in each worker, estimates and reminders in a scheduler."""

import time
from collections.abc import Callable
from datetime import datetime

from portal.clock import utcnow
from portal.db import db, settings
from portal.desk import locking
from portal.desk.backtest import requests as backtests
from portal.desk.dispatch.offers import HAS_LIVE_QUERIES, dispatch
from portal.desk.forecast import estimates
from portal.desk.inbox import quarantine
from portal.desk.queries import bounces, delays, reservations
from portal.desk.queries.reminders import follow_up_silent_customers
from portal.loops import rest_after
from portal.runtime.consumer import consume
from portal.runtime.loops import Loops
from portal.runtime.sweeps import now_in_sql

TASKS = {backtests.TASK: backtests.work}


def start_in_worker(loops: Loops, held: Callable[[datetime], bool]) -> None:
    """The mailbox is left alone while `held` returns True."""
    tasks = {locking.TASK: lambda: dispatch(utcnow(), is_woken=True)}
    loops.start("desk", lambda: consume([locking.QUEUE], tasks, loops.stopping))
    loops.start_sweep("desk sweep", lambda: dispatch(utcnow()), HAS_LIVE_QUERIES)
    has_email = bounces.HAS_FAILED_MAIL | quarantine.HAS_WAITING_EMAIL
    loops.start_sweep("desk email", _follow_up_email, has_email, every=5)
    if settings().imap_url:
        from portal.desk.inbox import imap_reader

        reader = imap_reader.Reader()
        loops.start("mailbox", lambda: None if held(utcnow()) else reader.step())


def _follow_up_email() -> float | None:
    bounces.note_refused_mail(utcnow())
    return 0 if quarantine.take_next_waiting(utcnow()) else None


def start_in_scheduler(loops: Loops) -> None:
    """The forecast runs in the scheduler, because its CPU use in a worker would make runs late."""

    def estimate() -> None:
        began = time.monotonic()
        estimates.refresh(utcnow())
        delays.tell_customers(utcnow())
        db.session.close()
        loops.stopping.wait(rest_after(began, 9))  # it uses at most a tenth of a core

    is_out_of_date = estimates.is_out_of_date(now_in_sql(-estimates.MAX_AGE))
    loops.start_sweep("estimates", estimate, is_out_of_date | HAS_LIVE_QUERIES)
    loops.start("silent customers", lambda: follow_up_silent_customers(utcnow()), every=30)
    loops.start("leavers", lambda: reservations.release_those_of_leavers(utcnow()), every=30)
