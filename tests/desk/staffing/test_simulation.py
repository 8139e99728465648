import random

import pytest

from portal.desk.queries import advisor_actions
from portal.desk.staffing import arrivals_file
from portal.desk.staffing.simulation import simulate
from portal.errors import Invalid
from tests.benchmarks import forecast
from tests.support import make
from tests.support.desk import holders, start


def test_against_erlang_c():
    draw, clock, rows = random.Random(1), 0.0, []
    for _ in range(300_000):
        clock += draw.expovariate(100 / 1800)
        rows.append((clock, draw.expovariate(1 / 180)))
    result = simulate(rows, 14)
    assert result.served == 300_000
    assert result.share_waited == pytest.approx(0.174, abs=0.012)
    assert result.mean_wait_seconds == pytest.approx(0.174 * 180 / (14 - 10), rel=0.12)


def test_the_range_holds_and_beats_the_simple_guesses():
    score = forecast.measure(days=12, seed=1)
    assert 0.75 <= score.held <= 0.90
    assert score.error < min(score.recent_mean_error, score.place_error)


CLEAN = b"arrived_at,minutes\n2027-03-25T09:00:00,12.5\n2027-03-25T09:05:00,3\n"


@pytest.mark.parametrize(
    "data",
    [
        "Arrivals, March\r\n\r\nMinutes;Arrived At;Note\r\n12,5;25.03.2027 09:00;é\r\n;;\r\n3;25.03.2027 09:05;\r\n".encode(
            "cp1252"
        ),
        "arrived_at\tminutes\n3/25/27 9:05 AM\t3\n3/25/27 9:00 AM\t12.50\n".encode("utf-16"),
        '\ufeffarrived_at, minutes\r"25 March 2027, 09:00", "12,5"\r2027/03/25 10:05+01:00,3'.replace(
            "09:00", "09:00Z"
        ).encode(),
    ],
    ids=["European spreadsheet", "American spreadsheet", "typed"],
)
def test_a_file_as_people_save_it(data):
    assert arrivals_file.read(data) == arrivals_file.read(CLEAN)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("01/02/2027 09:00,3", "Line 2.*day or the month"),
        ("2027-03-25 09:00,12,5", "Line 2 has 3 cells"),
        ('2027-03-25 09:00,"1,500"', "decimals or thousands"),
        ("2027-03-25 09:00,-3", "Line 2.*not a number"),
        ("2027-03-25 09:00,3\nTotal,3", "Line 3.*not a date"),
        ("09:00,3", "not a date"),
        ("", "no rows"),
    ],
)
def test_an_unclear_file_is_refused_by_line(rows, cause):
    with pytest.raises(Invalid, match=cause):
        arrivals_file.read(f"arrived_at,minutes\n{rows}".encode())


def test_the_desks_own_export_replays(manager, api):
    make.advisor("a")
    for minute, query in enumerate([make.query(), make.query()]):
        holders(make.at(minutes=10 * minute))
        user, held = start(query, make.at(minutes=10 * minute))
        advisor_actions.resolve(
            user, held, advisor_actions.Answer(answer="Done"), make.at(minutes=10 * minute + 10)
        )
    exported = api("GET", "/desk/arrivals.csv")
    waits = [
        api("POST", "/desk/simulate", {"advisors": n, "csv": exported})["mean_wait_seconds"]
        for n in (1, 2)
    ]
    assert waits == [300, 0]
