"""One bad row stops nobody else, and is never dropped."""

import pytest
import sqlalchemy as sa

from portal.alerts import monitors, notifications, rules, triage
from portal.alerts.models import DeadLetter
from portal.db import db
from portal.executor.attempt import AttemptResult, AttemptState
from portal.scheduler.actions import lifecycle, manual_runs, replanning
from portal.scheduler.runs.attempts import attempt_results, claims, recovery
from portal.scheduler.runs.models import RunState
from portal.scheduler.workflow import engine
from tests.support import make
from tests.support.make import at, end, runs_of, story, tick


@pytest.fixture
def breaks(monkeypatch):
    """Makes a function fail, after it has done its writing, for the calls that `when` picks."""

    def breaks(module, name, when):
        real = getattr(module, name)

        def broken(*args, **more):
            result = real(*args, **more)
            if when(*args):
                raise KeyError("another team's data")
            return result

        monkeypatch.setattr(module, name, broken)

    return breaks


@pytest.fixture
def replay_once_mended(api, monkeypatch):
    def replay(said):
        while triage.triage_pending(at(50)):
            pass
        monitors.check(at(50))
        [letter] = [each for each in api("GET", "/dead-letters")["items"] if not each["run_id"]]
        assert letter["cause"] == (
            f"Rota failed to {said}. An internal error (KeyError), which Rota's log describes."
        )
        assert "internal" in [each["kind"] for each in api("GET", "/alerts")["items"]]
        monkeypatch.undo()
        api("POST", f"/dead-letters/{letter['id']}/replay")
        monitors.check(at(51))
        assert "internal" not in [each["kind"] for each in api("GET", "/alerts")["items"]]

    return replay


def started(admin, *names, **body):
    jobs = [make.job(admin, name=name, **body) for name in names]
    for job in jobs:
        manual_runs.run_ad_hoc(admin, job, manual_runs.AdHoc(release_dependants=True), at(0))
    return jobs, tick(at(0))


def test_an_outcome(admin, breaks, replay_once_mended):
    (bad, good), works = started(admin, "bad", "good")
    after = make.job(admin, name="after", condition="s(bad)")
    breaks(attempt_results, "_retry_delay", lambda run, _: run.job_id == bad.id)
    attempt_results.record_each(
        [AttemptResult(w.attempt_id, AttemptState.SUCCEEDED, at(5), None, 0) for w in works],
        at(6),
    )
    assert (story(bad), story(good)) == ([(0, "lost")], [(0, "succeeded")])
    replay_once_mended("record how a run ended")
    [run] = runs_of(bad)
    assert (run.state, run.exit_code, run.duration) == ("succeeded", 0, 5)
    assert [work.job_id for work in tick(at(60))] == [after.id]


def test_a_fixed_delay_goes_on_without_the_replay(admin, breaks):
    make.job(admin, schedule={"delay": 60})
    [work] = tick(at(60))
    breaks(attempt_results, "_retry_delay", lambda *_: True)
    attempt_results.record_each(
        [AttemptResult(work.attempt_id, AttemptState.SUCCEEDED, at(61))], at(61)
    )
    assert [work.due_at for work in tick(at(121))] == [at(121)]


def test_a_lost_run(admin, breaks):
    (bad, good), _ = started(admin, "bad", "good", safe_to_repeat=True)
    breaks(attempt_results, "_retry_delay", lambda run, _: run.job_id == bad.id)
    recovery.declare_lost(set, at(20))
    assert (story(bad), story(good)) == ([(0, "lost")], [(0, "waiting")])


def test_a_claim(admin, breaks):
    breaks(claims, "prepare", lambda admitted, _: admitted.spec.name == "bad")
    (bad, good), works = started(admin, "bad", "good")
    assert [work.job_id for work in works] == [good.id]
    assert (runs_of(bad)[0].state, runs_of(bad)[0].attempts) == ("failed", 0)


def test_a_signal(admin, breaks, replay_once_mended):
    (bad, _), works = started(admin, "bad", "good")
    for name in ("bad", "good"):
        make.job(admin, name=f"after {name}", condition=f"s({name})")
    tick(at(0))
    breaks(engine, "_ended", lambda signal, *_: signal.job_id == bad.id)
    for work in works:
        end(work, at(1))
    assert [work.job_name for work in tick(at(2))] == ["after good"]
    replay_once_mended("look at the jobs that wait for a result or a global")
    assert [work.job_name for work in tick(at(60))] == ["after bad"]


def test_the_end_of_a_pause(admin, breaks, replay_once_mended, api):
    bad, good = (make.job(admin, name=name) for name in ("bad", "good"))
    for job in (bad, good):
        lifecycle.pause(admin, job, lifecycle.Pause(until=at(10)), at(0))
    breaks(replanning, "_revise", lambda before, *_: bad.id in before)
    for _ in range(2):
        lifecycle.end_pauses(at(10))
    assert (bad.state, good.state) == ("paused", "active")
    triage.triage_pending(at(11))
    [letter] = api("GET", "/dead-letters")["items"]
    assert (
        "failed again" in api("POST", f"/dead-letters/{letter['id']}/replay", status=409)["message"]
    )
    replay_once_mended("end a pause at its time")
    assert bad.state == "active"


def test_triage(admin, with_smtp, breaks, replay_once_mended, api):
    (bad, good), works = started(admin, "bad", "good")
    breaks(triage, "_on_end", lambda run, _: run.job_id == bad.id)
    for work in works:
        end(work, at(1), RunState.FAILED)
    triage.triage_pending(at(2))
    assert [each["title"] for each in api("GET", "/alerts")["items"]] == ["main/good failed"]
    replay_once_mended("decide what follows from a run that went wrong")
    triage.triage_pending(at(60))
    of_runs = sa.select(DeadLetter.job_id).where(DeadLetter.run_id.is_not(None))
    assert list(db.session.scalars(of_runs.order_by(DeadLetter.id))) == [good.id, bad.id]


def test_one_rules_alert(admin, breaks, replay_once_mended):
    bad, good = (
        rules.add(
            admin, rules.NewRule(channel="webhook", target=f"https://{host}.example.com"), at(0)
        )
        for host in ("bad", "good")
    )
    breaks(notifications, "send_to_rule", lambda rule, *_: rule is bad)
    end(*started(admin, "job")[1], at(1), RunState.FAILED)
    triage.triage_pending(at(2))
    sent_to = sa.text("SELECT recipient FROM outbox ORDER BY id")
    assert list(db.session.scalars(sent_to)) == [good.target]
    replay_once_mended("write an alert")
    assert list(db.session.scalars(sent_to)) == [good.target, bad.target]
