"""What the builders of derived data share."""

import pytest

from portal.incremental import skipped_ids


@pytest.mark.parametrize(
    ("cursor", "found", "skipped"),
    [
        (4, [], []),
        (4, [5, 6], []),
        (4, [7], [5, 6]),
        (4, [5, 7, 10], [6, 8, 9]),
    ],
)
def test_a_cursor_skips_the_ids_that_have_no_row(cursor, found, skipped):
    assert skipped_ids(cursor, found, most=100) == skipped


def test_only_the_end_of_a_long_gap_counts_as_skipped():
    assert skipped_ids(4, [5, 10**12], most=3) == [10**12 - 2, 10**12 - 1]
