"""Who gets a resource's units, and when they come back."""

import pytest
import sqlalchemy as sa

from portal.db import db
from portal.executor.attempt import AttemptResult, AttemptState
from portal.scheduler.actions import backfills, lifecycle, maintenance
from portal.scheduler.runs.attempts import attempt_results, claims
from portal.scheduler.runs.models import RunState
from portal.scheduler.runs.placement import Claimer
from portal.scheduler.runs.resources import dispatch
from tests.support import make


def test_runs_take_turns_in_due_order(world):
    assert world.run("a", "c", "b") == ["a"]
    assert world.end("a") == ["c"]
    assert world.end("c", RunState.FAILED) == ["b"]
    assert world.end("b") == []
    assert world.is_clean()


def test_a_new_run_does_not_overtake_one_whose_turn_has_come(world):
    world.run("a", "b")
    world.finish("a")
    newcomer = world.ask("c")
    assert claims.claim(Claimer("worker", ["default"]), [newcomer.id], world.now).attempts == []
    assert world.started() == ["b"]


def test_a_run_takes_all_that_it_needs_or_none(world, api):
    world.add("both", {"ledger": 1, "tape": 1})
    assert world.run("a", "both") == ["a"]
    in_use = {each["name"]: each["in_use"] for each in api("GET", "/resources")["items"]}
    assert in_use == {"ledger": 1, "tape": 0}
    assert world.end("a") == ["both"]


def test_a_large_run_is_not_starved_by_later_small_ones(world):
    world.units(ledger=2)
    world.add("large", {"ledger": 2})
    assert world.run("a", "large", "b", "c") == ["a"]
    a, large = world.last("a").id, world.last("large").id
    assert world.why("b") == (
        f"Waits for 1 unit of ledger, held by a (run {a}), in line behind large (run {large})."
    )
    assert world.end("a") == ["large"]
    assert world.end("large") == ["b", "c"]


def test_a_later_run_goes_ahead_if_that_leaves_enough_for_the_earlier(world):
    world.units(tape=2)
    world.add("both", {"ledger": 1, "tape": 1})
    world.add("tape", {"tape": 1}, overlap="allow")
    assert world.run("a", "both", "tape", "tape") == ["a", "tape"]
    assert world.end("a") == ["both"]


def test_backfills_come_last(world):
    world.add("daily", {"ledger": 1}, schedule={"cron": "0 12 * * *"})
    world.run("a")
    past = backfills.BackfillRange(start="2020-01-01T00:00Z", end="2020-01-03T00:00Z")
    backfills.start(world.user, world.jobs["daily"], past, world.now)
    assert world.run("b") == []
    assert world.end("a") == ["b"]
    assert world.end("b") == ["daily"]
    assert world.run("c") == []
    assert world.end("daily") == ["c"]
    assert world.end("c") == ["daily"]


def test_another_teams_resource_of_the_same_name_is_another_resource(world):
    outsider = make.person("outsider", "developer", teams=["others"])
    call = {"url": "https://example.com/"}
    world.jobs["theirs"] = make.job(outsider, name="theirs", http=call, resources={"ledger": 1})
    assert world.run("a", "theirs") == ["a", "theirs"]


def test_a_waiting_run_names_who_holds_the_units_now(world):
    world.run("a", "b", "c")
    world.end("a")
    world.edit("b", name="renamed")
    held_by = f"renamed (run {world.last('b').id})"
    assert world.why("c") == f"Waits for 1 unit of ledger, held by {held_by}."


def test_a_force_start_waits_for_its_units(world):
    world.run("a")
    assert world.force("b") == []
    assert world.end("a") == ["b"]


def test_units_are_kept_between_retries(world):
    world.edit("a", retries=1, retry_delay=30)
    world.run("a", "b")
    assert world.end("a", RunState.FAILED) == []
    assert world.after(31) == ["a"]
    assert world.end("a", RunState.FAILED) == ["b"]


def test_cancelling_a_run_between_its_retries_frees_its_units(world):
    world.edit("a", retries=1)
    world.run("a", "b")
    world.end("a", RunState.FAILED)
    assert world.cancel(world.last("a")) == ["b"]


def test_units_are_kept_while_a_callback_is_awaited(world):
    world.run("a", "b")
    awaits = AttemptResult(world.running[0].attempt_id, AttemptState.AWAITING_CALLBACK, world.now)
    attempt_results.record([awaits], world.now)
    assert world.after(60) == []
    assert world.end("a") == ["b"]


def test_units_come_back_with_a_claim_that_is_given_back(world):
    world.edit("a", pool="far")
    world.run("a", "b")
    world.pools.remove("far")
    claims.give_back("worker", claims.leases_of("worker"), world.now)
    assert world.started() == ["b"]


def test_a_retry_that_is_given_back_keeps_its_units(world):
    world.edit("a", retries=1, retry_delay=0, pool="far")
    world.run("a", "b")
    assert world.end("a", RunState.FAILED) == ["a"]
    world.pools.remove("far")
    claims.give_back("worker", claims.leases_of("worker"), world.now)
    assert world.after(60) == []


def test_a_pool_with_no_worker_is_passed_over_and_keeps_its_places(world):
    world.add("far", {"ledger": 1}, pool="far", overlap="allow")
    world.run("a", "far", "far", "far", "b", "c")
    world.pools.remove("far")
    assert world.end("a") == []
    assert world.after(dispatch.PATIENCE.seconds) == ["b"]
    world.pools.add("far")
    assert world.started() == []
    assert world.end("b") == ["far"]
    assert world.end("far") == ["far"]
    assert world.end("far") == ["far"]
    assert world.end("far") == ["c"]


def test_a_maintenance_window_takes_a_run_out_of_the_line(world):
    world.add("far", {"ledger": 1}, pool="far")
    world.run("a", "far", "b", "c")
    given = maintenance.Maintenance(pool="far", ends_at=make.at(100), reason="Patching")
    maintenance.declare(world.user, given, world.now)
    assert world.end("a") == ["b"]
    assert world.after(100) == []
    assert world.end("b") == ["far"]


@pytest.mark.parametrize("how", ["hold", "ice", "cancel", "delete", "edit", "lower"])
def test_a_run_that_can_no_longer_start_stops_blocking_the_line(world, how):
    world.units(ledger=3, tape=2)
    world.add("first")
    world.add("large", {"ledger": 3, "tape": 2}, condition="s(first)")
    world.run("a")
    world.mark("first")
    assert world.run("b") == []
    if how == "delete":
        lifecycle.delete(world.user, world.jobs["large"], world.now)
    acts = {
        "hold": lambda: world.mode("large", "hold"),
        "ice": lambda: world.mode("large", "ice"),
        "cancel": lambda: world.cancel(world.last("large")),
        "delete": world.started,
        "edit": lambda: world.edit("large", resources={}),
        "lower": lambda: world.units(tape=1),
    }
    assert "b" in acts[how]()


def test_a_run_that_waits_for_its_jobs_previous_run_blocks_nobody(world):
    world.units(ledger=2)
    assert world.run("a", "a", "b") == ["a", "b"]


def test_lowering_units_stops_no_run_and_raising_them_starts_the_waiting(world):
    world.units(ledger=3)
    world.add("large", {"ledger": 3})
    world.run("a", "b", "large", "c")
    assert world.units(ledger=1) == []
    assert world.why("large").startswith("It needs 3 units of ledger, and the team has only 1.")
    assert world.end("a") == []
    assert world.end("b") == ["c"]
    assert world.units(ledger=4) == ["large"]


def test_the_sweep_calls_the_next_run_if_a_process_dies_after_its_commit(world, monkeypatch):
    world.run("a", "b")
    monkeypatch.setattr(dispatch, "_after_change", lambda *_: None)
    assert world.end("a") == []
    assert world.after(1) == ["b"]


@pytest.fixture
def statements(app):
    said = []

    def note(*arguments):
        said.append(arguments[2])

    sa.event.listen(db.engine, "before_cursor_execute", note)
    yield said
    sa.event.remove(db.engine, "before_cursor_execute", note)


def test_a_line_that_does_not_move_costs_one_statement_a_sweep(world, statements):
    world.run("a", "b", "c")
    statements.clear()
    dispatch.sweep(make.at(3600))
    assert len(statements) == 1


def test_a_run_with_no_resources_reads_none_of_their_tables(world, statements):
    world.add("plain")
    world.run("a", "b")
    statements.clear()
    world.run("plain")
    world.end("plain")
    assert [each for each in statements if "resource_" in each] == []


@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_turn_costs_the_same_however_long_the_line_is(world):
    world.edit("a", overlap="allow")

    def steps_for_a_turn():
        steps = []

        def count(connection, *_):
            connection.connection.set_progress_handler(lambda: steps.append(1), 10)

        sa.event.listen(db.engine, "before_cursor_execute", count)
        assert world.end("a") == ["a"]
        sa.event.remove(db.engine, "before_cursor_execute", count)
        db.session.remove()
        db.engine.dispose()
        return len(steps)

    world.run(*"a" * 5)
    in_a_short_line = steps_for_a_turn()
    world.user, world.jobs["a"] = map(db.session.merge, (world.user, world.jobs["a"]))
    for _ in range(150):
        world.ask("a")
    world.started()
    assert steps_for_a_turn() < 1.2 * in_a_short_line
