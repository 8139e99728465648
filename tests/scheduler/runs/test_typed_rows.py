"""mypy takes a SQLAlchemy row for any protocol, so these check that the rows match theirs."""

from typing import get_type_hints

import pytest

from portal.scheduler.runs import completion
from portal.scheduler.runs.admission import candidates
from portal.scheduler.runs.attempts import attempt_results
from portal.scheduler.runs.creation import NewRun
from portal.scheduler.runs.models import RunRow, runs
from portal.scheduler.runs.transitions import RunUpdate


@pytest.mark.parametrize(
    ("protocol", "query"),
    [
        (RunRow, runs.select()),
        (RunUpdate, runs.select()),
        (candidates.Candidate, candidates.QUERY),
        (attempt_results.AttemptedRun, attempt_results.QUERY),
        (completion._JobRow, completion._JOBS),
    ],
)
def test_a_query_selects_all_that_its_protocol_promises(protocol, query):
    assert get_type_hints(protocol).keys() <= set(query.selected_columns.keys())


def test_a_new_run_has_only_columns_of_a_run():
    others = get_type_hints(NewRun).keys() - set(runs.c.keys())
    assert others == {"job", "date", "stands_for_a_machine"}
