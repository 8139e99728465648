from tests.support import make
from tests.support.client import text_of
from tests.support.desk import weekdays


def test_the_week_view_saves_and_only_a_manager_sets_capacity(manager, browse_as, api_as):
    user = make.person("a", "advisor")
    form = {"timezone": "asia/tokyo", "shifts_mon": "9-17", "breaks_mon": "12-13"}
    assert (
        browse_as(user).submit(f"/desk/rotas/{user.id}", form | {"capacity": 3}).status_code == 403
    )
    assert (
        browse_as(manager).submit(f"/desk/rotas/{user.id}", form | {"capacity": 3}).status_code
        == 303
    )
    rota = api_as(user)("GET", "/me/rota")
    assert (rota["timezone"], rota["capacity"], rota["shifts"]) == (
        "Asia/Tokyo",
        3,
        weekdays("09:00", "17:00", ["mon"]),
    )


def test_a_refused_one_off_keeps_what_was_typed_and_shows_the_saved_week(app, browse_as):
    user = make.advisor("a", shifts=weekdays("09:00", "17:00", ["mon"]))
    backwards = {"working": "no", "starts_at": "2035-01-02T09:00", "ends_at": "2035-01-01T09:00"}
    page = browse_as(user).submit(f"/desk/rotas/{user.id}/one-offs", backwards)
    assert page.status_code == 422
    assert "The end must be after the start" in text_of(page)
    assert 'value="2035-01-02T09:00"' in page.text
    assert 'value="09:00-17:00"' in page.text


def test_a_refused_week_keeps_what_was_typed(app, browse_as):
    user = make.advisor("a")
    page = browse_as(user).submit(f"/desk/rotas/{user.id}", {"shifts_mon": "9-5"})
    assert page.status_code == 422
    assert "could be morning or afternoon" in text_of(page)
    assert 'value="9-5"' in page.text
