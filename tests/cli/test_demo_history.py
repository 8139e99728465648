from itertools import pairwise

import pytest
import sqlalchemy as sa

from portal.cli import demo_history
from portal.db import db, transaction
from portal.desk.forecast import estimates
from portal.desk.models import Assignment
from tests.support import make
from tests.support.make import at


@pytest.mark.parametrize("hour", [3, 17])
def test_the_sample_queries_waited_in_a_real_line(admin, hour):
    advisors, now = [make.person(name, "advisor") for name in "ab"], at(days=7, hours=hour)
    with transaction():
        demo_history.add_queries(advisors, now)
    work = db.session.scalars(sa.select(Assignment).order_by(Assignment.query_number)).all()
    assert all(first.started_at <= second.started_at for first, second in pairwise(work))
    for advisor in advisors:
        own = [each for each in work if each.advisor is advisor]
        assert all(first.ended_at <= second.started_at for first, second in pairwise(own))
    assert max(each.ended_at for each in work) < now
    held, made = estimates.promises_held(at(0))
    assert 0.7 < held / made < 0.9
