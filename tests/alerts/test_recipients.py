"""Who is notified of a failure, and what counts as a recovery."""

import pytest
import sqlalchemy as sa

from portal.accounts import people
from portal.alerts import monitors, rules, triage
from portal.db import db, transaction
from portal.desk import settings as desk
from portal.desk.models import Query
from portal.executor.attempt import AttemptResult, AttemptState
from portal.outbox import sending
from portal.outbox.models import Channel, OutgoingMessage, Undeliverable
from portal.runtime import breakers
from portal.scheduler.actions import backfills, lifecycle, manual_runs
from portal.scheduler.runs.attempts import attempt_results
from portal.scheduler.runs.job_status import status_of
from portal.scheduler.runs.models import RunState
from tests.support import make
from tests.support.client import text_of
from tests.support.desk import topic
from tests.support.make import at, end, runs_of, tick

pytestmark = pytest.mark.usefixtures("with_smtp")


def mail(now=None):
    """The mailbox and subject of each email that has been queued since the last call."""
    while triage.triage_pending(now or at(days=1)):
        pass
    with transaction():
        found = db.session.execute(
            sa.delete(OutgoingMessage).returning(OutgoingMessage.recipient, OutgoingMessage.subject)
        )
        return sorted((to.partition("@")[0], subject) for to, subject in found)


def fail(user, job, now=make.T0):
    manual_runs.run_ad_hoc(user, job, manual_runs.AdHoc(), now)
    end(*tick(now), now, RunState.FAILED)


class TestRecovery:
    @pytest.fixture
    def job(self, admin):
        job = make.job(admin, schedule={"every": 600})
        end(*tick(at(600)), at(601))
        end(*tick(at(1200)), at(1201), RunState.FAILED)
        assert mail() == [("admin", "Rota: main/job failed")]
        return job

    @pytest.mark.parametrize("how", ["backfill", "rerun"])
    def test_a_success_for_an_older_slot_is_no_recovery(self, admin, job, how):
        if how == "backfill":
            backfills.start(admin, job, backfills.BackfillRange(start=at(0), end=at(0)), at(1300))
        else:
            manual_runs.rerun(admin, runs_of(job)[0], manual_runs.RunOptions(), at(1300))
        end(*tick(at(1300)), at(1301))
        manual_runs.run_ad_hoc(admin, job, manual_runs.AdHoc(), at(1302))
        end(*tick(at(1302)), at(1303), RunState.CANCELLED)
        assert mail() == []
        assert status_of(job).failed_run_id == next(
            run.id for run in runs_of(job) if run.state == "failed"
        )

    @pytest.mark.parametrize("how", ["backfill", "rerun", "next slot"])
    def test_a_success_for_that_slot_or_a_later_one_is_a_recovery(self, admin, job, how):
        if how == "backfill":
            backfills.start(
                admin, job, backfills.BackfillRange(start=at(1200), end=at(1200)), at(1300)
            )
        elif how == "rerun":
            manual_runs.rerun(admin, runs_of(job)[1], manual_runs.RunOptions(), at(1300))
        now = at(1800 if how == "next slot" else 1300)
        end(*tick(now), now)
        assert mail() == [("admin", "Rota: Recovered: main/job failed")]

    def test_an_old_backfill_does_not_make_up_for_a_missed_slot(self, admin):
        job = make.job(admin, schedule={"every": 600}, missed="skip")
        tick(at(700))
        assert mail() == [("admin", "Rota: main/job missed a run")]
        for slot, expected in (
            (0, []),
            (600, [("admin", "Rota: Recovered: main/job missed a run")]),
        ):
            backfills.start(
                admin, job, backfills.BackfillRange(start=at(slot), end=at(slot)), at(710)
            )
            end(*tick(at(710)), at(711))
            assert mail() == expected

    def test_pausing_a_job_that_has_not_succeeded_is_no_recovery(self, admin):
        job = make.job(admin, schedule={"every": 600_000})
        given = rules.NewRule(events=["no_success", "recovered"], target="oncall@example.com")
        rules.add(admin, given, at(0))
        monitors.check(at(days=2))
        assert len(mail()) == 1
        lifecycle.pause(admin, job, lifecycle.Pause(), at(days=2))
        monitors.check(at(days=2))
        assert mail() == []

    def test_stopping_a_run_that_is_too_long_is_no_recovery(self, admin):
        given = rules.NewRule(events=["too_long", "recovered"], target="oncall@example.com")
        rules.add(admin, given, at(0))
        manual_runs.run_ad_hoc(admin, make.job(admin), manual_runs.AdHoc(), at(0))
        [work] = tick(at(0))
        monitors.check(at(hours=2))
        assert len(mail()) == 1
        end(work, at(hours=3), RunState.CANCELLED)
        monitors.check(at(hours=3))
        assert mail() == []

    def test_rerunning_an_old_success_does_not_count_as_a_new_one(self, admin):
        job = make.job(admin, schedule={"every": 600})
        end(*tick(at(600)), at(601))
        manual_runs.rerun(admin, runs_of(job)[0], manual_runs.RunOptions(), at(900))
        end(*tick(at(900)), at(901))
        assert status_of(job).succeeded_at == at(601)


class TestLeavers:
    @pytest.fixture
    def job(self, admin, developer):
        job = make.job(developer)
        rules.add(developer, rules.NewRule(target=developer.email), at(0))
        people.set_active(admin, developer, False, at(0))
        return job

    def test_their_alerts_go_to_the_rest_of_the_team(self, admin, job, browse_as):
        make.person("colleague", "developer", teams=["main"])
        make.person("outsider", "developer", teams=["others"])
        fail(admin, job)
        assert [to for to, _ in mail()] == ["admin", "colleague"]
        assert "The owner is deactivated" in text_of(browse_as(admin).get(f"/jobs/{job.id}"))

    def test_those_of_a_team_with_nobody_left_go_to_the_admins(self, admin):
        loner = make.person("loner", "developer", teams=["solo"])
        job = make.job(loner, http={"url": "http://127.0.0.1:1/"})
        people.set_active(admin, loner, False, at(0))
        fail(admin, job)
        assert [to for to, _ in mail()] == ["admin"]

    def test_their_jobs_and_rules_are_handed_over(self, admin, developer, job, browse_as, api):
        make.person("heir", "developer", teams=["main"])
        make.person("outsider", "developer", teams=["others"])
        client = browse_as(admin)
        path = f"/people/{developer.id}/hand-over"
        assert "owns 1 job and is the recipient of 1 alert rule" in text_of(
            client.get(f"/people/{developer.id}")
        )

        def hand_to(name):
            data = {"email": f"{name}@example.com"}
            return text_of(client.submit(path, data, follow_redirects=True))

        assert "Nothing was changed" in hand_to("outsider")
        assert "Choose someone else" in hand_to("developer")
        assert "heir has taken over 1 job and 1 alert rule." in hand_to("heir")
        assert "Nothing is left to hand over" in hand_to("heir")
        assert api("GET", f"/jobs/{job.id}")["owner"] == "heir@example.com"
        fail(admin, job)
        assert [to for to, _ in mail()] == ["heir"]

    def test_a_job_goes_only_to_an_active_person_of_its_team(self, job, api):
        make.person("outsider", "developer", teams=["others"])
        for name in ("outsider", "developer", "nobody"):
            api("PUT", f"/jobs/{job.id}/owner", {"email": f"{name}@example.com"}, 422)
        assert (
            api("PUT", f"/jobs/{job.id}/owner", {"email": "Admin@example.com"})["owner"]
            == "admin@example.com"
        )


def test_a_team_is_told_that_its_alert_mail_bounces(
    admin, developer, api_as, browse_as, monkeypatch
):
    def refuse_the_typo(message):
        if message.recipient.startswith("typo"):
            raise Undeliverable("550 No such user")

    monkeypatch.setitem(sending._SENDERS, Channel.EMAIL, refuse_the_typo)
    rules.add(developer, rules.NewRule(target="typo@example.com"), at(0))
    fail(admin, make.job(admin))
    triage.triage_pending(at(1))
    while sending.send_next(at(2)):
        pass
    triage.triage_pending(at(3))
    monitors.check(at(3))
    client = browse_as(developer)
    assert "550 No such user" in text_of(client.get("/alerts"))
    assert "An alert could not be delivered, for the team main" in text_of(client.get("/tonight"))
    titles = [each["title"] for each in api_as(developer)("GET", "/dead-letters")["items"]]
    assert "An alert to typo@example.com" in titles
    assert ("developer", "Rota: An alert could not be delivered, for the team main") in mail()


def test_replaying_a_group_names_what_it_cannot_replay_and_does_the_rest(admin, api):
    jobs = [make.job(admin, name=name, http={"url": "http://127.0.0.1:1/"}) for name in "abc"]
    for job in jobs:
        fail(admin, job)
    mail()
    lifecycle.delete(admin, jobs[1], at(5))
    [cause] = {each["cause"] for each in api("GET", "/dead-letters")["items"]}
    done = api("POST", "/dead-letters/replay", {"cause": cause})
    assert done["refused"] == [f"main/b, run {runs_of(jobs[1])[0].id}: This job is deleted."]
    assert (len(done["ids"]), [len(runs_of(job)) for job in jobs]) == (2, [2, 1, 2])
    assert [each["title"] for each in api("GET", "/dead-letters")["items"]] == ["main/b"]


def test_a_breaker_holds_back_only_its_own_team_and_pool(admin):
    guest = make.person("guest", "developer", teams=["guests"])
    call = {"url": "http://api.example.com/"}
    failing = make.job(guest, http=call)
    for _ in range(breakers.OPENS_AFTER):
        manual_runs.run_ad_hoc(guest, failing, manual_runs.AdHoc(), at(0))
        [work] = tick(at(0))
        down = AttemptResult(work.attempt_id, AttemptState.FAILED, at(0), "503", host_is_up=False)
        attempt_results.record([down], at(0))
    others = [make.job(admin, http=call), make.job(guest, name="elsewhere", http=call, pool="dmz")]
    for job in (failing, *others):
        manual_runs.run_ad_hoc(admin, job, manual_runs.AdHoc(), at(1))
    assert [work.job_id for work in tick(at(1))] == [job.id for job in others]
    assert "held back" in runs_of(failing)[-1].reason


def test_a_desk_rule_follows_its_topic_through_a_rename(admin, api):
    kept = topic(admin, "Batch")
    rules.add(admin, rules.NewRule(channel="desk", target="batch"), at(0))
    desk.save_topic(admin, kept, desk.TopicFields(name="Overnight"), at(0))
    fail(admin, make.job(admin))
    mail()
    assert db.session.scalar(sa.select(Query.topic_id)) == kept.id
    assert api("GET", "/alerts/rules")["items"][0]["target"] == "Overnight"
