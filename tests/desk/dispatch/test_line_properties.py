"""Whatever people do, in whatever order: the line keeps order, one holder, nothing stranded."""

from contextlib import suppress
from datetime import timedelta

import sqlalchemy as sa
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from portal.db import db
from portal.desk import settings as desk_settings
from portal.desk import transitions
from portal.desk.dispatch.offers import dispatch
from portal.desk.models import Assignment
from portal.desk.queries import advisor_actions, manager_actions, routing, tickets
from portal.desk.staffing_models import Advisor
from portal.errors import Conflict
from tests.conftest import empty_tables
from tests.support import desk, make

picks = st.integers(0, 30)


class Line(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        empty_tables()
        self.now, self.queries, self.gave_up = make.T0, [], {}
        self.advisors = [make.advisor(name) for name in "ab"]
        self.manager = make.person("manager", "manager")
        desk.topic(self.manager, "Tax", self.advisors[0])
        waits = {"reply_wait_minutes": 5, "reserve_minutes": 5, "hand_back_minutes": 5}
        desk_settings.change(self.manager, waits, self.now)

    def open(self):
        return db.session.scalars(
            sa.select(Assignment).filter_by(ended_at=None).order_by(Assignment.id)
        ).all()

    def could_take(self, user, query):
        asked_later = query.not_before and query.not_before > self.now
        if asked_later:
            return False
        if query.reserved_until and query.reserved_until > self.now:
            return query.prefer_id == user.id
        gave_it_up = self.gave_up.get((query.number, user.id), make.T0) > self.now
        return not gave_it_up and (query.topic is None or user is self.advisors[0])

    @rule(
        topics=st.lists(st.sampled_from([None, "Tax"]), min_size=1, max_size=3),
        delay=st.sampled_from([0, 0, 200]),
    )
    def post(self, topics, delay):
        later = self.now + timedelta(seconds=delay) if delay else None
        self.queries += [make.query(self.now, topic=topic, not_before=later) for topic in topics]

    @rule(seconds=st.sampled_from([1, 150, 301]))
    def time_passes(self, seconds):
        self.now += timedelta(seconds=seconds)

    @rule(pick=picks, presence=st.sampled_from(["on", "on", "away", "rota"]))
    def presence(self, pick, presence):
        make.presence(self.advisors[pick % 2], presence, self.now)

    @precondition(lambda self: self.open())
    @rule(pick=picks, action=st.sampled_from(["start", "resolve", "wait", "back", "snooze"]))
    def advisor_acts(self, pick, action):
        held = self.open()[pick % len(self.open())]
        user, held = desk.start(held.query, self.now)
        if action == "resolve":
            advisor_actions.resolve(user, held, advisor_actions.Answer(answer="Done"), self.now)
        elif action == "wait":
            advisor_actions.wait_for_customer(
                user, held, advisor_actions.MessageText(text="Which?"), self.now
            )
        elif action == "back":
            advisor_actions.hand_back(user, held, advisor_actions.HandBack(), self.now)
            self.gave_up[held.query_number, user.id] = self.now + timedelta(minutes=5)
        elif action == "snooze":
            snooze = advisor_actions.Snooze(until=self.now + timedelta(seconds=200))
            advisor_actions.snooze(user, held, snooze, self.now)

    @precondition(lambda self: any(query.state == "waiting" for query in self.queries))
    @rule(pick=picks, to=picks)
    def manager_reserves(self, pick, to):
        waiting = [query for query in self.queries if query.state == "waiting"]
        query, advisor = waiting[pick % len(waiting)], self.advisors[to % 2]
        manager_actions.reassign(
            self.manager, query, routing.Destination(advisor_id=advisor.id), self.now
        )

    @precondition(lambda self: self.queries)
    @rule(pick=picks, action=st.sampled_from([tickets.cancel, tickets.reopen]))
    def customer_acts(self, pick, action):
        with suppress(Conflict):
            action(self.queries[pick % len(self.queries)], self.now)

    @invariant()
    def the_line_is_fair(self):
        for query in self.queries:  # a query can be reserved for someone who once gave it up
            if query.reserved_until and query.reserved_until > self.now:
                self.gave_up.pop((query.number, query.prefer_id), None)
        before = {each.id for each in self.open()}
        dispatch(self.now)
        db.session.expire_all()
        held, waiting = self.open(), [query for query in self.queries if query.state == "waiting"]
        assert len({each.advisor_id for each in held}) == len(held)
        for query in self.queries:
            holder = transitions.open_assignment_of(query)
            assert (holder and holder.state) == (
                query.state if query.state in ("offered", "in_progress") else None
            )
        for new in (each for each in held if each.id not in before):
            assert self.could_take(new.advisor, new.query)
            assert not any(
                q.number < new.query_number and self.could_take(new.advisor, q) for q in waiting
            )
        for user in self.advisors:
            idle = db.session.get(Advisor, user.id).presence == "on" and all(
                e.advisor is not user for e in held
            )
            assert not (idle and any(self.could_take(user, query) for query in waiting))


def test_the_line(app):
    """It does not shrink a failure, which would take minutes."""
    run_state_machine_as_test(
        Line, settings=settings(max_examples=10, stateful_step_count=30, phases=[Phase.generate])
    )
