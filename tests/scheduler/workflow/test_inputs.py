import pytest

from portal.errors import Invalid
from portal.scheduler.runs.attempts import recovery
from portal.scheduler.runs.models import RunState
from tests.support import make
from tests.support.world import TODAY, TUESDAY, WEDNESDAY, World


@pytest.fixture
def world(admin):
    world = World(admin)
    world.add("extract")
    return world


def rows(world, name="load"):
    return world.running[name].inputs["ROWS"]


def add_load(world, condition="s(extract)", **body):
    return world.add("load", condition, inputs={"ROWS": "extract.rows"}, **body)


def test_tonights_rerun_keeps_tonights_value_after_tuesday_has_been_run(world):
    add_load(world)
    world.ran("extract", rows="tonight")
    world.fail("load")
    tonight = world.last("load")
    world.run("extract", TUESDAY, with_dependants=True)
    world.end("extract", rows="tuesday")
    assert rows(world) == "tuesday"
    world.end("load")
    world.rerun(tonight)
    assert rows(world) == "tonight"


def test_a_rerun_takes_a_new_value_only_if_its_own_upstream_run_was_rerun(world):
    world.edit("extract", schedule={"cron": "0 * * * *"})
    add_load(world)
    for hour in (1, 2):
        world.at(hour * 3600)
        world.end("extract", rows=f"hour {hour}")
        world.end("load")
    first = world.runs("load")[0]
    world.rerun(first)
    assert rows(world) == "hour 1"
    world.end("load")
    world.rerun(world.runs("extract")[0])
    world.end("extract", rows="mended")
    world.end("load")
    world.rerun(first)
    assert rows(world) == "mended"


def test_a_retry_and_a_queued_run_keep_the_value_of_the_run_that_started_them(world):
    add_load(world, overlap="queue", retries=1, retry_delay=0)
    for value in "123":
        world.ran("extract", rows=value)
    seen = [rows(world)]
    for state in (RunState.FAILED, RunState.SUCCEEDED, RunState.SUCCEEDED):
        world.end("load", state=state)
        seen.append(rows(world))
    assert seen == ["1", "1", "2", "3"]


@pytest.mark.parametrize(("age", "expected"), [("", None), (", 9999", "tuesday")])
def test_a_forced_run_reads_its_own_date_or_with_an_age_an_earlier_one(world, age, expected):
    world.ran("extract", day=TUESDAY, rows="tuesday")
    world.ran("extract", day=TODAY, rows="today")
    add_load(world, f"s(extract{age})")
    if world.force("load", day=WEDNESDAY):
        assert rows(world) == expected
    else:
        assert expected is None
        assert f"extract has no success for {WEDNESDAY}" in world.last("load").reason


def test_a_missing_output_fails_the_run_before_it_starts_and_names_it(world):
    add_load(world, retries=2)
    world.add("handler", "f(load)")
    assert world.ran("extract", other="1") == ["handler"]
    run = world.last("load")
    assert (run.state, run.attempts) == ("failed", 0)
    assert "input ROWS needs extract.rows" in run.reason


def test_a_member_reads_from_its_own_run_of_the_box_and_from_what_started_the_box(world):
    world.add("box", "s(extract)", box={}, overlap="allow")
    world.add("a", in_box="box", overlap="allow")
    world.add("b", "s(a)", in_box="box", inputs={"ROWS": "extract.rows", "A": "a.n"})
    world.ran("extract", rows="first")
    slow = world.running["a"]
    world.ran("extract", rows="second")
    world.end("a", n="2")
    assert world.running["b"].inputs == {"ROWS": "second", "A": "2"}
    world.end("b")
    world.running["a"] = slow
    world.end("a", n="1")
    assert world.running["b"].inputs == {"ROWS": "first", "A": "1"}


def test_a_mark_lets_dependants_go_on_with_what_the_failed_run_wrote(world):
    add_load(world)
    world.ran("extract", state=RunState.FAILED, rows="7")
    assert world.mark("extract") == ["load"]
    assert rows(world) == "7"


def test_inputs_survive_a_rename_and_name_only_the_teams_own_jobs(world, api):
    load = add_load(world)
    world.edit("extract", name="extract.v2")
    assert api("GET", f"/jobs/{load.id}")["inputs"] == {"ROWS": "extract.v2.rows"}
    guest = make.person("guest", "developer", teams=["guests"])
    for body in ({"inputs": {"A": "main/load.rows"}}, {"for_each": "main/load.rows"}):
        with pytest.raises(Invalid, match="same team"):
            make.job(guest, http={"url": "https://example.com"}, **body)


def test_a_run_records_what_it_got_and_another_team_sees_none_of_it(world, api, api_as):
    world.set("MODE", "final")
    add_load(world, globals=["MODE"])
    world.ran("extract", rows="7")
    world.set("MODE", "later")
    run = api("GET", f"/runs/{world.last('load').id}")
    assert run["globals"] == {"MODE": "final"}
    assert run["inputs"] == {"ROWS": {"value": "7", "run_id": world.last("extract").id}}
    guest = api_as(make.person("guest", "developer", teams=["guests"]))
    seen = [*guest("GET", "/runs")["items"], *guest("GET", "/runs?state=succeeded")["items"]]
    assert [(it["inputs"], it["outputs"], it["globals"]) for it in seen] == [({}, {}, {})] * 2


@pytest.fixture
def fan(world):
    world.add("fan", "s(extract)", for_each="extract.regions", max_parallel=2)
    world.add("then", "s(fan)")
    return world


def test_items_run_a_few_at_a_time_and_the_job_ends_when_all_have(fan):
    assert fan.ran("extract", regions='["eu", "us", 3]') == ["fan:eu", "fan:us"]
    assert [fan.end("fan:us"), fan.end("fan:eu"), fan.end("fan:3")] == [["fan:3"], [], ["then"]]
    assert fan.states("fan") == ["succeeded"]


def test_an_empty_list_succeeds(fan):
    assert fan.ran("extract", regions="[]") == ["then"]


@pytest.mark.parametrize(
    ("listed", "cause"), [("eu,us", "not a JSON list"), (str([0] * 1001), "limit is 1,000")]
)
def test_an_output_that_is_no_list_or_too_long_fails_the_run(fan, listed, cause):
    assert fan.ran("extract", regions=listed) == []
    assert cause in fan.last("fan").reason


def test_only_the_items_that_failed_are_rerun(fan):
    fan.edit("then", inputs={"ROWS": "fan.rows"})
    fan.ran("extract", regions='["a", "b", "c", "d"]')
    fan.fail("fan:a")
    fan.end("fan:b", rows="2")
    fan.fail("fan:c", "fan:d")
    assert fan.last("fan").reason == "Not all of its items succeeded: a, c, d."
    assert fan.rerun_failures(fan.last("fan")) == ["fan:a", "fan:c"]
    assert fan.end("fan:c", "fan:a", rows="1") == ["fan:d"]
    assert fan.end("fan:d", rows="4") == ["then"]
    assert rows(fan, "then") == '["1", "2", "1", "4"]'


def test_a_fan_out_in_a_box_is_mended_with_it(world):
    world.add("box", box={})
    world.add("fan", in_box="box", for_each=["a", "b"])
    world.add("then", "s(fan)", in_box="box")
    world.force("box")
    world.fail("fan:a")
    world.end("fan:b")
    assert [world.rerun_failures(world.last("box")), world.end("fan:a")] == [["fan:a"], ["then"]]


def test_a_cancelled_fan_out_starts_no_more_items_and_can_be_taken_up_again(fan):
    fan.ran("extract", regions='["a", "b", "c"]')
    fan.end("fan:a", state=RunState.SUCCEEDED)
    fan.cancel(fan.last("fan"))
    assert fan.end("fan:b", "fan:c", state=RunState.CANCELLED) == []
    assert fan.rerun_failures(fan.last("fan")) == ["fan:b", "fan:c"]


def test_a_lost_items_true_outcome_ends_its_fan_out(fan):
    fan.ran("extract", regions='["a"]')
    recovery.declare_lost(set, fan.now)
    fan.started()
    assert fan.states("fan") == ["failed"]
    assert fan.end("fan:a") == ["then"]


def test_the_next_run_of_a_fan_out_waits_for_all_of_the_items_before(fan):
    fan.ran("extract", regions='["a", "b", "c"]')
    assert fan.ran("extract", regions='["z"]') == []
    fan.end("fan:a", "fan:b")
    assert fan.end("fan:c") == ["fan:z", "then"]


def test_an_item_that_is_a_fraction_keeps_its_digits(fan, api):
    assert fan.ran("extract", regions="[1.10]") == ["fan:1.10"]
    body = '{"name": "listed", "command": "true", "for_each": [2.50]}'
    assert api("POST", "/jobs", data=body, content_type="application/json")["for_each"] == ["2.50"]


def test_every_item_gets_the_value_that_its_fan_out_began_with(fan):
    fan.edit("fan", inputs={"ROWS": "extract.rows"})
    fan.ran("extract", regions='["a", "b", "c"]', rows="first")
    assert [run.inputs for run in make.runs_of(fan.jobs["fan"]) if run.item == "c"] == [None]
    fan.ran("extract", regions="[]", rows="second")
    assert fan.end("fan:a") == ["fan:c"]
    assert rows(fan, "fan:c") == "first"
