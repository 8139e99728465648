"""The job figures from summaries are those of the runs, whatever happens to the runs."""

import math
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from itertools import islice
from random import Random
from zoneinfo import ZoneInfo

import pytest
import sqlalchemy as sa
import time_machine

from portal.alerts.models import Incident
from portal.clock import utcnow
from portal.db import Model, db, on_sqlite, table, transaction
from portal.incremental import Overtaken
from portal.insight import thresholds
from portal.insight.figures import SHARES, Caveats, NotReady, Scope, counts
from portal.insight.job_figures import FIGURES
from portal.insight.summaries import (
    background,
    buckets,
    building,
    counted_runs,
    counting,
    late_results,
    rankings,
    reading,
    state,
    upkeep,
)
from portal.insight.summaries.histogram import Histogram
from portal.insight.summaries.models import Axis, StaleQuarter, Summary
from portal.ops import retention
from portal.ops.backup import DERIVED_TABLES
from portal.scheduler.actions import manual_runs, operator_actions
from portal.scheduler.runs.models import RunEvent, RunState, runs
from tests.support import make
from tests.support.client import text_of

# Every zone here but Kathmandu changed its clocks in the 90 days before, Lord Howe by half an hour.
NOW = datetime(2035, 4, 10, 9, 7, 30, tzinfo=UTC)
ZONES = ["America/St_Johns", "Asia/Kathmandu", "Australia/Lord_Howe", "Pacific/Chatham"]
COUNTED = ["succeeded", "failed", "timed_out", "lost"]
events = table(RunEvent)


@pytest.fixture(autouse=True)
def _small_limits(monkeypatch):
    """So that a few runs take the paths of millions."""
    monkeypatch.setattr(counted_runs, "FEW", 0)
    monkeypatch.setattr(counted_runs, "BATCH", 40)
    monkeypatch.setattr(counting, "MOST_QUARTERS", 80)
    monkeypatch.setattr(late_results, "BATCH", 50)


@pytest.fixture
def jobs(admin):
    other = make.person("other", "developer", teams=["others"])
    return [make.job(user, name=name, placeholder=True) for user in (admin, other) for name in "ab"]


def row_of(job, due, seconds=1.0, state="succeeded", late=0.0, **more):
    started = due + timedelta(seconds=late)
    row = {"job_id": job.id, "team_id": job.team_id, "pool": "default", "version": 1}
    row |= {"trigger": "schedule", "state": state, "due_at": due, "slot": None, "attempts": 1}
    row |= {"started_at": started, "finished_at": started + timedelta(seconds=seconds)}
    return row | {"run_seconds": seconds, "ping_key": None} | more


@transaction()
def add(rows, now):
    """Inserts runs that have ended, each with the event of its end. Returns their ids."""
    added = db.session.execute(runs.insert().returning(runs.c.id, runs.c.state), rows).all()
    ends = [{"run_id": run_id, "at": now, "state": its} for run_id, its in added]
    db.session.execute(events.insert(), ends)
    return [run_id for run_id, _ in added]


def catch_up(now):
    for steps in (building.steps, rankings.steps):
        list(steps(now))


def scope_of(days, now=NOW, zone="UTC", teams=None):
    zone = ZoneInfo(zone)
    hour = now.astimezone(zone).replace(minute=0, second=0, microsecond=0)
    since = hour.replace(hour=0) - timedelta(days - 1) if days > 1 else hour - timedelta(hours=23)
    return Scope(since.astimezone(UTC), now, teams, zone, days=days)


def totals(days=7, now=NOW):
    """The runs and the failures."""
    return FIGURES["summary"].rows(scope_of(days, now))[0][1:3]


def true_percentiles(values):
    values = sorted(values)
    found = [values[math.ceil(share * len(values)) - 1] if values else None for share in SHARES]
    return [None if each is None else pytest.approx(each, abs=0.01 * each + 5e-4) for each in found]


def true_cells(found):
    failures = sum(run.state != "succeeded" for run in found)
    lateness = [max(0, (run.started_at - run.slot).total_seconds()) for run in found if run.slot]
    durations = [run.run_seconds for run in found]
    return [len(found), failures], true_percentiles(durations), true_percentiles(lateness)


def assert_agrees_with_sql(scope):
    time = runs.c.finished_at if scope.by_outcome else runs.c.due_at
    where = [runs.c.state.in_(COUNTED), runs.c.attempts > 0, scope.of_teams(runs.c.team_id)]
    where += [time >= scope.since, time < scope.until]
    found = db.session.execute(runs.select().where(*where)).all()
    shown = {key: FIGURES[key].rows(scope) for key in FIGURES.keys() - {"slowest", "flakiest"}}
    assert FIGURES["teams"].caveats(scope) == Caveats()

    numbers, durations, lateness = true_cells(found)
    [summary] = shown["summary"]
    assert (summary[1:3], summary[4:7], summary[7:]) == (numbers, durations, lateness)
    by_team = counts(runs.c.team_id, where, runs.c.state != "succeeded")
    assert {int(row[0]): row[1:3] for row in shown["teams"]} == by_team
    period = (scope.until - scope.since).total_seconds()
    for pool, at_once, *_ in shown["pools"]:
        used = sum(run.run_seconds for run in found if run.pool == pool and not run.ping_key)
        assert at_once == pytest.approx(used / period, abs=6e-4)
    if scope.by_outcome:
        return
    by_step, label = defaultdict(list), "%-d %b %H:00" if scope.days == 1 else "%-d %b %Y"
    for run in found:
        by_step[run.due_at.astimezone(scope.zone).strftime(label)].append(run)
    steps = zip(shown["success"], shown["duration"], shown["lateness"], strict=True)
    assert {a[0]: (a[1:3], b[1:], c[1:]) for a, b, c in steps if a[1]} == {
        step: true_cells(its) for step, its in by_step.items()
    }


def random_rows(chance, jobs, count, now, days):
    for _ in range(count):
        seconds, late = 10 ** chance.uniform(-4, 5), 10 ** chance.uniform(-4, 3)
        due = now - timedelta(days * chance.random() ** 2, seconds + late)
        if chance.random() < 0.3:  # at the very start of a quarter of an hour, or just before
            due = buckets.start_of(buckets.quarter_of(due)) - timedelta(0, 0, chance.randint(0, 1))
        yield row_of(
            chance.choice(jobs),
            due,
            seconds,
            chance.choice([*COUNTED, "succeeded", "succeeded", "cancelled"]),
            late,
            slot=chance.choice([None, due - timedelta(0, 0, chance.randint(-999, 999))]),
            attempts=chance.choice([0, 1, 1, 1, 1, 2]),
            pool=chance.choice(["default", "other"]),
            ping_key=chance.choice([None, None, None, "key"]),
        )


@transaction()
def find_lost_runs(chance, now):
    lost = sa.select(runs.c.id).where(runs.c.state == "lost").order_by(runs.c.id)
    for run_id in chance.sample(db.session.scalars(lost).all(), 2):
        its = chance.choice(["succeeded", "cancelled"])
        end = now - timedelta(seconds=chance.choice([1, 3000]))
        found = runs.update().filter_by(id=run_id)
        db.session.execute(found.values(state=its, finished_at=end, run_seconds=77))
        db.session.execute(events.insert().values(run_id=run_id, at=now, state=its))


@pytest.mark.parametrize("seed", [1, 2])
def test_the_figures_agree_with_sql_through_any_history(admin, jobs, seed):
    chance, now = Random(seed), NOW
    teams = [None, [jobs[0].team_id], [jobs[0].team_id, jobs[-1].team_id]]

    def check():
        for days in (chance.choice([1, 7, 30]), 90):
            assert_agrees_with_sql(scope_of(days, now, chance.choice(ZONES), chance.choice(teams)))
        since = now - timedelta(31 * chance.random() ** 3, 60)
        assert_agrees_with_sql(Scope(since, now, chance.choice(teams), by_outcome=True))

    add(list(random_rows(chance, jobs, 200, now, 100)), now)
    catch_up(now)
    for wait in (40, 5000, 9 * 86400):
        now += timedelta(seconds=wait)
        add(list(random_rows(chance, jobs, 4, now, wait / 86400)), now)
        add(list(random_rows(chance, jobs, 2, now, 80)), now)  # reported late
        add([row_of(jobs[0], now - timedelta(20), finished_at=now - timedelta(0, 20))], now)
        find_lost_runs(chance, now)
        check()
        list(islice(building.steps(now), chance.randint(1, 4)))  # a scheduler that dies
        check()
        list(building.steps(now))
        assert db.session.scalar(sa.select(StaleQuarter)) is None
    check()

    retention.change(admin, retention.Retention(runs=80), now)
    assert retention.clean_up(now)
    list(upkeep.steps(now))
    list(building.steps(now))
    check()


@pytest.fixture
def history(jobs):
    """One run in each of the last six hours, of which the newest failed."""
    states = ["failed", *["succeeded"] * 5]
    dues = (NOW - timedelta(hours=hours) for hours in range(1, 7))
    add([row_of(jobs[0], due, 60, its) for due, its in zip(dues, states, strict=True)], NOW)


@pytest.fixture
def no_reading_of_runs(monkeypatch):
    """Only what the summaries hold is counted."""
    monkeypatch.setattr(reading, "MOST_FOR_A_PAGE", 0)
    monkeypatch.setattr(reading, "MOST_FOR_A_THRESHOLD", 0)


def test_a_lost_run_that_succeeded_and_a_marked_retry_are_each_counted_once(admin):
    job = make.job(admin, retries=1, retry_delay=3600)
    manual_runs.run_ad_hoc(admin, job, manual_runs.AdHoc(), NOW)
    [attempt] = make.tick(NOW)
    make.end(attempt, NOW + timedelta(minutes=1), RunState.LOST)
    catch_up(now := NOW + timedelta(minutes=2))
    assert totals(now=now) == [1, 1]
    make.end(attempt, now := NOW + timedelta(minutes=30))
    assert totals(now=now) == [1, 0]

    manual_runs.run_ad_hoc(admin, job, manual_runs.AdHoc(), now)
    make.end(*make.tick(now), now, RunState.FAILED)
    catch_up(now := now + timedelta(minutes=1))
    operator_actions.mark(admin, job, operator_actions.Mark(state="failed"), now)
    catch_up(now := now + timedelta(minutes=1))
    assert_agrees_with_sql(scope_of(7, now))


def test_a_late_result_is_found_under_an_event_id_that_was_passed(history, jobs):
    """PostgreSQL commits ids out of order, and SQLite reuses those of deleted events."""
    placeholders = add([row_of(jobs[1], NOW, state="skipped")] * 2, NOW)
    passed = db.session.scalar(sa.select(events.c.id).filter_by(run_id=placeholders[0]))
    if on_sqlite():
        catch_up(NOW)
    with transaction():
        gone = placeholders if on_sqlite() else placeholders[:1]
        db.session.execute(runs.delete().where(runs.c.id.in_(gone)))
    if not on_sqlite():
        catch_up(NOW)
    [late] = add([row_of(jobs[0], NOW - timedelta(2))], NOW)
    with transaction():
        db.session.execute(events.update().filter_by(run_id=late).values(id=passed))
    assert totals() == [7, 1]
    catch_up(NOW)
    assert late_results.unread(state.current(), NOW) == set()
    assert totals() == [7, 1]


def test_a_step_that_another_scheduler_took_first_is_refused(history, jobs):
    catch_up(NOW)
    add([row_of(jobs[0], NOW)], NOW)
    seen, now = state.current(), NOW + timedelta(minutes=1)
    catch_up(now)
    with pytest.raises(Overtaken):
        counting.advance(seen, seen.cutoff, now, now)
    assert totals(now=now) == [7, 1]


def test_no_partial_figure_is_shown_during_a_rebuild(history, no_reading_of_runs, monkeypatch):
    monkeypatch.setattr(counted_runs, "BATCH", 2)
    catch_up(NOW)
    building.start_rebuild()
    progress = []
    for _ in building.steps(NOW):
        progress.append(building.progress(NOW))
        if not state.current().is_built:
            with pytest.raises(NotReady):
                totals()
    assert progress == sorted(progress) and len(set(progress)) > 2 and progress[-1] < 1
    catch_up(NOW)
    assert (building.progress(NOW), totals()) == (1, [6, 1])


def test_empty_tables_are_filled_by_the_schedulers_loop(history, no_reading_of_runs):
    catch_up(NOW)
    with transaction():
        for each in Model.metadata.sorted_tables:
            if each.name in DERIVED_TABLES:
                db.session.execute(each.delete())
    with time_machine.travel(NOW):
        summariser = background.Summariser()
        while summariser.step() < 1:
            pass
    assert totals() == [6, 1]


def test_an_idle_scheduler_makes_one_statement(history):
    catch_up(NOW)
    said = []

    def note(*arguments):
        said.append(arguments[2])

    sa.event.listen(db.engine, "before_cursor_execute", note)
    try:
        list(building.steps(NOW + timedelta(hours=1)))
    finally:
        sa.event.remove(db.engine, "before_cursor_execute", note)
    assert len(said) == 1


def test_runs_deleted_without_retention_are_noticed_in_turn(history):
    catch_up(NOW)
    with transaction():
        db.session.execute(runs.delete().filter_by(state="failed"))
    for turn in range(100):
        upkeep.compare_day_in_turn(Axis.DUE, NOW + turn * upkeep.EVERY)
    assert totals() == [5, 0]


def test_old_summaries_are_deleted(history):
    catch_up(NOW)
    list(upkeep.steps(NOW + timedelta(101)))
    assert db.session.scalar(sa.select(Summary)) is None


def test_a_threshold_waits_for_the_whole_figure(api, history, with_smtp, no_reading_of_runs):
    body = {"figure": "summary", "column": "Runs", "value": 7, "side": "below", "team": "main"}
    api("POST", "/insight/jobs/thresholds", body | {"window": 86400})
    thresholds.check_all(NOW)
    assert db.session.scalar(sa.select(Incident)) is None
    catch_up(NOW)
    thresholds.check_all(NOW)
    assert db.session.scalar(sa.select(Incident.detail)) == "All: 6"


def test_a_threshold_on_one_job_reads_its_runs_by_either_index(history, jobs):
    add([row_of(jobs[1], NOW - timedelta(minutes=5), 9)], NOW)
    for job, hours, seconds in ((jobs[0], 2, 60), (jobs[1], 9, 9)):
        scope = Scope(NOW - timedelta(hours=hours), NOW, by_outcome=True, row=str(job.id))
        assert FIGURES["slowest"].rows(scope) == [[str(job.id), seconds, seconds, seconds]]


def test_stored_rankings_are_exact_and_of_the_readers_teams(jobs, monkeypatch):
    monkeypatch.setattr("portal.insight.job_rankings.TOP", 1)
    monkeypatch.setattr(rankings, "FIRST_JOBS", 1)
    add(list(random_rows(Random(3), jobs, 60, NOW, 40)), NOW)
    catch_up(NOW)
    for teams in (None, [jobs[0].team_id], [jobs[-1].team_id], []):
        for key in ("slowest", "flakiest"):
            exact = Scope(NOW - timedelta(30), NOW, teams)
            assert FIGURES[key].table(scope_of(30, teams=teams)) == FIGURES[key].table(exact)
    assert NOW <= FIGURES["slowest"].caveats(scope_of(30)).as_of < NOW + timedelta(minutes=1)
    assert list(rankings.steps(NOW + timedelta(minutes=1))) == []


def test_the_page_the_api_and_the_csv_say_what_the_figures_lack(
    admin, api, browse_as, jobs, no_reading_of_runs
):
    now, client = utcnow(), browse_as(admin)
    add([row_of(jobs[0], now - timedelta(hours=2), 60)], now)
    assert "not ready yet" in text_of(client.get("/insight/jobs"))
    assert client.get("/insight/jobs?csv=teams").status_code == 503
    api("GET", "/insight/jobs", status=503)

    list(building.steps(now))
    assert text_of(client.get("/insight/jobs")).count("still working this out") == 2
    catch_up(now)
    page = text_of(client.get("/insight/jobs"))
    assert "within 1% of their true values" in page and "for the 24 hours before that" in page
    assert "As of" in client.get("/insight/jobs?csv=slowest").text
    assert "These figures are" not in page and "Counts are exact" in page

    add([row_of(jobs[0], now - timedelta(hours=3))], now)
    page = text_of(client.get("/insight/jobs"))
    assert "being corrected" in page and "Counts are exact" not in page
    add([row_of(jobs[0], now - timedelta(seconds=2))], now)
    assert "These figures are as of" in text_of(client.get("/insight/jobs"))
    summary = api("GET", "/insight/jobs")["items"][0]
    assert summary["as_of"] and summary["percentile_error"] == 0.01

    with transaction():  # as if no scheduler had run for two days
        db.session.execute(state.states.update().values(cutoff=now - timedelta(2)))
    page = text_of(client.get("/insight/jobs"))
    assert "has yet to summarise" in page and "100%" not in page


@pytest.mark.parametrize("zone", ZONES)
def test_sql_puts_a_time_in_the_readers_day(app, zone):
    scope = scope_of(90, zone=zone)
    lengths = {b - a for a, b in zip(scope.starts, scope.starts[1:], strict=False)}
    assert len(set(scope.steps())) == 90 and len(lengths) == (1 if "Kathmandu" in zone else 2)
    for index in (*range(58, 62), *range(78, 83), 89):
        near = (scope.starts[index] + timedelta(seconds=each) for each in (-1, 1))
        steps = (scope.step_of(sa.literal(each, runs.c.due_at.type)) for each in near)
        assert tuple(db.session.execute(sa.select(*steps)).one()) == (index - 1, index)


def test_buckets_make_up_exactly_their_quarters():
    chance = Random(1)
    for _ in range(100):
        first = chance.randrange(10_000)
        quarters = range(first, first + int(10 ** chance.uniform(0, 3.5)))
        covered = defaultdict(int)
        for bucket, weight in buckets.making_up(quarters).items():
            start, level = divmod(bucket, len(buckets.SIZES))
            for quarter in range(start, start + buckets.SIZES[level]):
                covered[quarter] += weight
        assert {key: each for key, each in covered.items() if each} == dict.fromkeys(quarters, 1)


def test_a_percentile_is_within_its_stated_error():
    for seconds in (0, *(1.003**power for power in range(-3000, 6000, 7))):
        stored = Histogram.unpack(Histogram([seconds]).pack())
        assert stored.percentiles(SHARES) == true_percentiles([seconds])
