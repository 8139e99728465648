"""Queries and assignments change state only as their tables of moves allow."""

import ast
from pathlib import Path

import pytest

from portal.desk import locking, transitions
from portal.desk.models import AssignmentState, QueryState
from portal.errors import Conflict
from tests.support import make
from tests.support.desk import answer, holders, start
from tests.support.make import at


@pytest.fixture
def offer(app):
    make.advisor("a")
    query = make.query()
    holders(at(0))
    return transitions.open_assignment_of(query)


@pytest.mark.parametrize("state", [AssignmentState.RESOLVED, AssignmentState.AWAITING_CUSTOMER])
def test_an_offer_must_be_started_before_it_is_answered(offer, state):
    with pytest.raises(Conflict, match="this assignment is offered"), locking.locked():
        transitions.end_assignment(offer, state, at(1))
    assert (offer.state, offer.ended_at) == ("offered", None)


@pytest.mark.parametrize("state", [AssignmentState.LAPSED, AssignmentState.WITHDRAWN])
def test_started_work_neither_lapses_nor_is_withdrawn(offer, state):
    start(offer.query, at(1))
    with pytest.raises(Conflict, match="this assignment is in progress"), locking.locked():
        transitions.return_to_line(offer, state, "Taken back.", at(2))
    assert (offer.state, offer.query.state) == ("in_progress", "in_progress")


def test_an_assignment_that_has_ended_never_changes_again(offer):
    answer(offer.query, at(1))
    with pytest.raises(Conflict), locking.locked():
        transitions.end_assignment(offer, AssignmentState.CANCELLED, at(2))
    with pytest.raises(Conflict), locking.locked():
        transitions.start_assignment(offer, at(60), at(2))
    assert (offer.state, offer.ended_at) == ("resolved", at(1))


def test_a_query_must_be_started_before_it_is_resolved(offer):
    with pytest.raises(Conflict, match="this query is offered"), locking.locked():
        transitions.move_query(offer.query, QueryState.RESOLVED, "Resolved.", at(1))
    assert offer.query.state == "offered"


def test_no_other_module_of_the_desk_sets_a_state():
    setters = {
        path.name
        for path in Path(transitions.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Attribute)
        and node.attr == "state"
        and isinstance(node.ctx, ast.Store)
    }
    # The others set the state of an email, whose moves its model enforces.
    assert setters == {"transitions.py", "inbox_models.py", "intake.py", "quarantine.py"}
