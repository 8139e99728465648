"""A short mix of the faults that `make chaos` inflicts on agents, and a test of their checker."""

import signal

import pytest
import sqlalchemy as sa

from portal.clock import utcnow
from portal.db import db, transaction
from portal.fields import iso
from portal.scheduler.jobs.models import Job
from portal.scheduler.runs.attempts import claims
from portal.scheduler.runs.models import Attempt, OutputChunk, Run
from tests.faults import injection
from tests.faults.agent_load import AgentLoad
from tests.faults.fleet import Fleet
from tests.faults.relay import Cut
from tests.support.waiting import until

pytestmark = pytest.mark.parametrize("backend", ["postgresql"])


@pytest.fixture
def load(cluster):
    for part in ("scheduler", "worker", "web"):
        cluster.start(part)
    cluster.wait_for(schedulers=1, workers=1)
    with Fleet(cluster, 2, cluster.port) as fleet:
        fleet.start(cluster.person("admin", "admin"))
        load = AgentLoad(cluster, fleet)
        load.goes_on(0)
        yield load


def runs_of(name, *where):
    return sa.select(Run).join(Job).where(Job.name == name, *where).order_by(Run.id.desc())


def test_agents_are_cut_off_and_killed_and_the_portal_restarts(load):
    first, second = load.fleet.machines
    for cut in (Cut.ANSWERS, Cut.RESET):
        first.relay.cut = cut
        until(lambda cut=cut: first.relay.harm[cut])
    first.relay.cut = None
    second.kill(0)
    injection.restart_all(load.site, "web", signal.SIGKILL, 0)
    load.goes_on()
    assert load.finish().faults_found() == []


def test_the_checker_notices_a_double_start_and_false_records(load):
    def give_back_a_run_that_has_started():
        """As a faulty agent would. The database then shows one attempt, so only the evidence tells."""
        db.session.expire_all()
        due = max(each.due for each in load.ran() if each.job == "a-long")
        run = db.session.scalar(runs_of("a-long", Run.due_at == due))
        [attempt] = run.attempt_rows
        leases = [it for it in claims.leases_of(attempt.worker) if it.attempt_id == attempt.id]
        claims.give_back(attempt.worker, leases, utcnow())
        return leases and due

    with load.site.inside():
        until(lambda: any(each.job == "a-long" for each in load.ran()))
        due = until(give_back_a_run_that_has_started)
    until(lambda: sum(each[:2] == ("a-long", due) for each in load.ran()) == 2)
    doubled = f"a-long ran 2 times for {due}"
    assert load.finish().faults_found() == [doubled]

    with load.site.inside(), transaction():
        cut_short = db.session.scalar(runs_of("a-long", Run.state == "succeeded"))
        its = sa.select(Attempt.id).filter_by(run_id=cut_short.id)
        last = OutputChunk.attempt_id.in_(its) & (OutputChunk.start > 60_000)
        db.session.execute(sa.delete(OutputChunk).where(last))
        item = db.session.scalar(runs_of("a-every", Run.item == "m1"))
        db.session.execute(sa.delete(Run).filter_by(id=item.id))
    with load.evidence.open("a") as file:
        print("a-one", iso(load.first), load.first.timestamp() - 1, "m1", file=file)
    found = "\n".join(load.faults_found())
    for fault in (
        "is not what it wrote",
        "lacks a result for each machine",
        "and has no run",
        "ran early",
        "ran on m1, which it may not use",
        "ran on m1, and is recorded on m0",
    ):
        assert fault in found
