import sqlalchemy as sa

from portal.clock import utcnow
from portal.db import db, transaction
from portal.ops import background_loops
from portal.runtime.loops import Loops
from portal.tasks.models import Task, abandon_all, submit
from tests.support.waiting import until


def test_a_worker_deletes_old_records(app, admin):
    with transaction():
        submit(admin, "test", "An old task", {}, utcnow().replace(year=2020, day=1))
        abandon_all("Abandoned.")
    loops = Loops(app)
    background_loops.start_in_worker(loops)
    try:
        until(lambda: db.session.scalar(sa.select(Task.id)) is None)
    finally:
        loops.stop()
