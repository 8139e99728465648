import pytest

from tests.support.world import DAY, TUESDAY, WEDNESDAY, World


@pytest.fixture
def world(admin):
    return World(admin)


@pytest.mark.parametrize("age", ["", ", 9999", ", date"])
def test_ice_starts_nothing_and_the_chain_goes_through_it_on_every_cycle(world, age):
    world.add("a")
    world.add("b", f"s(a{age})")
    world.add("c", f"s(b{age})")
    world.add("diamond", f"s(a{age}) & s(b{age})")
    assert world.mode("b", "ice") == []
    for _ in range(2):
        assert world.ran("a") == ["c", "diamond"]
        assert world.end("c", "diamond") == []
    world.force("a")
    assert world.fail("a") == []
    assert world.mode("b", None) == []
    assert world.states("b") == ["skipped", "skipped"]


def test_in_a_box_an_iced_member_is_skipped_only_at_its_turn(world):
    world.add("box", box={})
    world.add("a", in_box="box")
    world.add("b", "s(a)", in_box="box")
    world.add("c", "s(b)", in_box="box")
    world.mode("b", "ice")
    assert [world.force("box"), world.end("a"), world.end("c")] == [["a"], ["c"], []]
    assert [world.force("box"), world.fail("a")] == [["a"], []]
    assert world.states("box") == ["succeeded", "failed"]


def test_an_iced_job_counts_for_a_dependant_that_something_else_starts(world):
    world.add("a")
    world.add("iced")
    world.add("c", "s(a) & s(iced) & d(iced) & n(iced)")
    world.add("handler", "s(a) & f(iced, 9999)")
    world.force("iced")
    world.fail("iced")
    world.mode("iced", "ice")
    assert world.ran("a") == ["c"]


def test_a_forced_failure_of_an_iced_job_is_a_failure(world):
    world.add("iced")
    world.add("c", "s(iced)")
    world.mode("iced", "ice")
    world.force("iced")
    assert world.fail("iced") == []


@pytest.mark.parametrize("age", [", 9999", ", 24", ", date"])
def test_hold_makes_a_dependant_wait_while_a_run_is_due(world, age):
    world.add("held", schedule={"cron": "0 2 * * *"})
    world.add("then", f"s(held{age})", schedule={"cron": "0 2,3 * * *"})
    world.ran("held")
    world.mode("held", "hold")
    assert world.at(2 * 3600) == []
    assert world.last("then").reason == f"Waits for s(held{age})."
    assert [world.mode("held", None), world.end("held")] == [["held"], ["then"]]


def test_hold_stops_no_dependant_while_nothing_is_due(world):
    world.add("held")
    world.add("a")
    world.add("then", "s(a) & s(held, 9999)")
    world.ran("held")
    world.mode("held", "hold")
    assert world.ran("a") == ["then"]


def test_a_held_date_dependant_keeps_a_run_for_each_date_and_another_only_its_newest(world):
    world.add("a", schedule={"cron": "0 2 * * *"})
    world.add("dated", "s(a, date)", overlap="allow")
    world.add("plain", "s(a)", overlap="allow")
    world.mode("dated", "hold")
    world.mode("plain", "hold")
    for day in range(2):
        world.at(day * DAY + 2 * 3600)
        world.end("a")
    assert world.mode("dated", None) == ["dated", "dated"]
    assert world.mode("plain", None) == ["plain"]


def test_force_takes_the_waiting_run_of_the_date_that_is_given(world):
    world.add("a")
    world.add("b", "s(a, date)")
    world.mode("b", "hold")
    world.ran("a", day=TUESDAY)
    world.ran("a", day=WEDNESDAY)
    assert world.force("b", day=TUESDAY) == ["b"]
    assert world.states("b") == ["running", "waiting"]
