import pytest

from portal.clock import utcnow
from portal.db import db
from portal.runtime import broker
from portal.runtime.loops import Loops
from portal.scheduler.actions import manual_runs
from portal.scheduler.runs.attempts import output
from portal.scheduler.worker.startup import start_executor, this_host
from tests.support import make
from tests.support.waiting import until


@pytest.fixture
def runner(app):
    """A worker's threads inside the test's process. Its payloads are real."""
    loops = Loops(app)
    runner = start_executor(loops, "tester", ["default"], 20, this_host(), 100)
    loops.start("timers", broker.timers().fire_due)
    yield runner
    runner.shut_down()
    runner.cancel_all("The test is over.")
    until(lambda: not runner.held)
    loops.stop()
    runner.close()


class Going:
    def __init__(self, run):
        self.run = run

    def __getattr__(self, name):
        db.session.expire_all()
        return getattr(self.run, name)

    @property
    def log(self):
        return output.whole(self.attempt_rows[-1].id) if self.attempt_rows else b""

    def ended(self, seconds=30):
        until(lambda: not self.is_open, seconds)
        return self


@pytest.fixture
def start(runner, admin):
    def start(user=admin, one_off=None, **body):
        job = make.job(user, utcnow(), **body)
        return Going(
            manual_runs.run_ad_hoc(user, job, manual_runs.AdHoc(env=one_off or {}), utcnow())
        )

    start.runner = runner
    return start


@pytest.fixture
def secret(api):
    return lambda name, value: api("PUT", f"/secrets/{name}", {"value": value})
