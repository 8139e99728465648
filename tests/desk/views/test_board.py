from portal.accounts import people
from portal.clock import utcnow
from tests.support import make
from tests.support.client import text_of
from tests.support.desk import holders, start


def test_the_board_gives_an_advisors_status_and_flags_their_open_work(manager, api, browse_as):
    def shown():
        board = api("GET", "/desk/board")
        statuses = {each["name"]: each["status"] for each in board["advisors"]}
        return statuses.get("a"), [each["flag"] for each in board["assignments"]]

    user = make.advisor("a", utcnow())
    assert shown() == ("free", [])
    query = make.query(utcnow())
    holders(utcnow())
    start(query, utcnow())
    assert shown() == ("busy", [None])
    make.presence(user, "away", utcnow())
    assert shown() == ("away", ["left open while away"])
    assert "with a, is left open while away." in text_of(browse_as(manager).get("/desk"))
    make.presence(user, "rota", utcnow())
    assert shown() == ("off_duty", ["left open after a shift"])
    people.set_active(manager, user, False, utcnow())
    assert shown() == (None, ["held by someone who is no longer an advisor"])
