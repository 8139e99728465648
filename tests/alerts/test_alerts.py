import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import requests
import sqlalchemy as sa

from portal.alerts import incidents, monitors, triage
from portal.alerts.models import DeadLetter, DeadLetterState, Incident, IncidentKind
from portal.clock import utcnow
from portal.db import db, transaction
from portal.desk.models import Query
from portal.errors import Conflict
from portal.outbox import apprise_process, sending
from portal.outbox.models import OutgoingMessage
from portal.scheduler.actions import manual_runs
from portal.scheduler.runs.admission import wait_reasons
from portal.scheduler.runs.attempts import recovery
from portal.scheduler.runs.models import RunState
from tests.support import make
from tests.support.client import text_of
from tests.support.make import at, end, tick


def run_triage(now):
    while triage.triage_pending(now):
        pass
    db.session.expire_all()


def subjects():
    return list(db.session.scalars(sa.select(OutgoingMessage.subject).order_by(OutgoingMessage.id)))


def fail_once(user, job, now):
    manual_runs.run_ad_hoc(user, job, manual_runs.AdHoc(), now)
    end(*tick(now), now, RunState.FAILED)
    run_triage(now)


@pytest.fixture
def hook():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.got.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.got = []
    server.status = 200
    server.address = f"127.0.0.1:{server.server_port}/token-123"
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_many_failures_make_one_alert_and_one_recovery_and_one_group(
    with_smtp, admin, browse_as, api
):
    make.job(admin, schedule={"every": 60})
    for minute in range(1, 7):
        end(*tick(at(minutes=minute)), at(1, minutes=minute), RunState.FAILED)
        run_triage(at(2, minutes=minute))
    assert "6 times since" in text_of(browse_as(admin).get("/tonight"))
    end(*tick(at(minutes=7)), at(minutes=7))
    run_triage(at(minutes=7))
    assert subjects() == ["Rota: main/job failed", "Rota: Recovered: main/job failed"]
    first, *rest = api("GET", "/dead-letters")["items"]
    assert api("POST", f"/dead-letters/{first['id']}/replay")["replay_run_id"]
    api("POST", f"/dead-letters/{first['id']}/replay", status=409)
    assert (
        len(api("POST", "/dead-letters/dismiss", {"cause": first["cause"]})["ids"])
        == len(rest)
        == 5
    )
    assert len(api("GET", "/audit?what=dead_letter")["items"]) == 6


@pytest.mark.parametrize(
    ("repair", "replay", "alerted"),
    [
        (RunState.SUCCEEDED, RunState.SUCCEEDED, False),
        (RunState.SUCCEEDED, RunState.FAILED, True),
        (RunState.FAILED, None, True),
    ],
)
def test_a_repair_job_is_tried_once_before_a_person_is_told(
    with_smtp, admin, repair, replay, alerted
):
    make.job(admin, name="restart")
    fail_once(admin, make.job(admin, repair_job="restart"), at(0))
    [fixing] = tick(at(1))
    assert (fixing.job_name, subjects()) == ("restart", [])
    end(fixing, at(2), repair)
    run_triage(at(2))
    if replay:
        end(*tick(at(3)), at(4), replay)
        run_triage(at(4))
    assert tick(at(5)) == []
    assert (
        any(
            "main/job failed" in message.body
            for message in db.session.scalars(sa.select(OutgoingMessage))
        )
        == alerted
    )


def test_a_lost_run_is_not_replayed_after_its_repair(admin):
    make.job(admin, name="restart")
    manual_runs.run_ad_hoc(admin, make.job(admin, repair_job="restart"), manual_runs.AdHoc(), at(0))
    tick(at(0))
    recovery.declare_lost(set, at(20))
    run_triage(at(20))
    end(*tick(at(21)), at(22))
    run_triage(at(22))
    assert tick(at(23)) == []
    assert "not safe to repeat" in db.session.scalar(sa.select(DeadLetter.note))


def test_a_query_at_the_desk_holds_only_the_name_and_a_link(admin, api):
    api("POST", "/desk/topics", {"name": "Ops"})
    api("POST", "/alerts/rules", {"channel": "desk", "target": "ops"})
    fail_once(admin, make.job(admin, command="echo private"), at(0))
    [query] = db.session.scalars(sa.select(Query))
    assert (query.subject, query.topic.name, query.body.rpartition("/")[0][-5:]) == (
        "main/job needs attention",
        "Ops",
        "/runs",
    )


@pytest.mark.parametrize("backend", ["sqlite"])
@pytest.mark.parametrize(("channel", "scheme"), [("webhook", "http"), ("apprise", "json")])
def test_a_test_reaches_its_channel_but_loopback_needs_trust(api, api_as, hook, channel, scheme):
    guest = api_as(make.person("guest", "developer", teams=["guests"]))
    for caller in (api, guest):
        rule = caller(
            "POST", "/alerts/rules", {"channel": channel, "target": f"{scheme}://{hook.address}"}
        )
        assert "token-123" not in str(rule)
        caller("POST", f"/alerts/rules/{rule['id']}/test")
        assert sending.send_next(utcnow(), by_mail=False)
    assert ["A test alert" in each["title"] for each in hook.got] == [True]
    run_triage(utcnow())
    assert "the worker itself" in guest("GET", "/dead-letters")["items"][0]["cause"]


@pytest.mark.parametrize("target", ["syslog://", "slack://a/b/c?template=/etc/hostname"])
def test_an_apprise_address_cannot_reach_the_machine(api, target):
    assert (
        "target"
        in api("POST", "/alerts/rules", {"channel": "apprise", "target": target}, 422)["detail"]
    )


def test_a_message_that_fails_for_good_can_be_replayed(api, hook):
    hook.status = 404
    rule = api("POST", "/alerts/rules", {"channel": "webhook", "target": f"http://{hook.address}"})
    api("POST", f"/alerts/rules/{rule['id']}/test")
    sending.send_next(utcnow(), by_mail=False)
    run_triage(utcnow())
    hook.status = 200
    api("POST", f"/dead-letters/{api('GET', '/dead-letters')['items'][0]['id']}/replay")
    assert sending.send_next(utcnow(), by_mail=False) and len(hook.got) == 2


def test_incidents_that_last_raise_once_and_recover(with_smtp, admin, api):
    events = ["late", "too_long", "no_success", "no_worker", "recovered"]
    api(
        "POST",
        "/alerts/rules",
        {
            "events": events,
            "limits": {"late": 60, "too_long": 60, "no_success": 900},
            "target": "a@example.com",
        },
    )
    api(
        "POST",
        "/alerts/rules",
        {"events": ["desk_wait"], "limits": {"desk_wait": 2000}, "target": "a@example.com"},
    )
    make.job(admin, schedule={"cron": "10 0 * * *"})
    make.query()

    def open_at(second):
        monitors.check(at(second))
        monitors.check(at(second))
        return {each["kind"] for each in api("GET", "/alerts")["items"]}

    make.planner.Planner().plan_due(at(600))
    wait_reasons.record_late_runs(at(605))
    assert [open_at(620), open_at(640), open_at(670)] == [
        set(),
        {"no_worker"},
        {"no_worker", "late"},
    ]
    [work] = tick(at(700))
    assert open_at(1000) == {"too_long", "no_success"}
    end(work, at(1500))
    assert open_at(2100) == {"desk_wait"}
    assert (
        sum(subject.startswith("Rota:") for subject in subjects()) == 5
    )  # the desk's is a separate email


def test_a_paused_repair_job_does_not_run(admin, api):
    api("POST", f"/jobs/{make.job(admin, name='restart').id}/pause", {})
    fail_once(admin, make.job(admin, repair_job="restart"), at(0))
    assert tick(at(1)) == []
    assert "It is paused" in db.session.scalar(sa.select(DeadLetter.note))


def test_a_success_settles_the_dead_letters_of_earlier_reruns(admin):
    fail_once(admin, job := make.job(admin), at(0))
    [first] = make.runs_of(job)
    for second, state in enumerate((RunState.FAILED, RunState.SUCCEEDED), 1):
        manual_runs.rerun(admin, first, manual_runs.RunOptions(), at(second))
        end(*tick(at(second)), at(second), state)
        run_triage(at(second))
    assert db.session.scalars(sa.select(DeadLetter.state)).all() == ["settled"] * 2


def test_the_rerun_of_a_trial_starts_no_chain(admin):
    job = make.job(admin)
    make.job(admin, name="next", condition="s(job)")
    fail_once(admin, job, at(0))
    manual_runs.rerun(admin, *make.runs_of(job), manual_runs.RunOptions(), at(1))
    end(*tick(at(1)), at(1))
    assert tick(at(2)) == []


@pytest.mark.parametrize("backend", ["sqlite"])
@pytest.mark.parametrize(
    ("target", "what", "which", "expected"),
    [
        ("pagerduty://key@token", "event_action", "dedup_key", ["trigger", "trigger", "resolve"]),
        ("splunk://route@token", "message_type", "entity_id", ["CRITICAL", "CRITICAL", "RECOVERY"]),
        ("opsgenie://token", "source", "message", ["Apprise Notifications"] * 2),
    ],
)
def test_a_pager_gets_each_incident_and_a_recovery_closes_its_own(
    admin, api, monkeypatch, target, what, which, expected
):
    sent = []

    def caught(_session, request, **_):  # so that nothing leaves this process
        sent.append(json.loads(request.body))
        answer = requests.Response()
        answer.status_code = 200
        answer._content = b'{"requestId": "1"}'
        return answer

    monkeypatch.setattr(requests.Session, "send", caught)
    rule = {"channel": "apprise", "target": target, "events": ["failed", "recovered"]}
    api("POST", "/alerts/rules", rule)
    jobs = [make.job(admin, name=name) for name in ("one", "two")]
    for job in jobs:
        fail_once(admin, job, at(1))
    manual_runs.run_ad_hoc(admin, jobs[0], manual_runs.AdHoc(), at(2))
    end(*tick(at(2)), at(3))
    run_triage(at(3))
    for message in db.session.scalars(sa.select(OutgoingMessage).order_by(OutgoingMessage.id)):
        assert apprise_process.notify(target, message.subject, message.body) == 0
    assert [each[what] for each in sent] == expected
    first, second, *closed = (each[which] for each in sent)
    assert first != second and closed in ([], [first])


def test_a_recovery_does_not_overtake_its_alert(admin, api, hook):
    rule = {"channel": "webhook", "target": f"http://{hook.address}"}
    api("POST", "/alerts/rules", rule | {"events": ["failed", "recovered"]})
    job = make.job(admin)
    hook.status = 503
    fail_once(admin, job, at(1))
    assert sending.send_next(at(1), by_mail=False)
    manual_runs.run_ad_hoc(admin, job, manual_runs.AdHoc(), at(2))
    end(*tick(at(2)), at(3))
    run_triage(at(3))
    hook.status = 200
    assert [sending.send_next(at(t), by_mail=False) for t in (3, 9, 9)] == [False, True, True]
    assert [each["event"] for each in hook.got] == ["failed", "failed", "recovered"]


def test_a_chat_digest_keeps_a_hundred_alerts_and_counts_them_all(admin, api):
    api("POST", "/alerts/rules", {"channel": "apprise", "target": "jsons://chat.test"})
    with incidents.changing_incidents(at(0)) as alerts:
        for n in range(102):
            text = {"key": f"job{n}", "title": f"job{n} failed", "detail": "Exited.", "path": "/"}
            alerts.open(Incident(kind=IncidentKind.FAILED, team_id=admin.teams[0].id, **text))
    [message] = db.session.scalars(sa.select(OutgoingMessage))
    digest = json.loads(message.body)["digest"]
    assert message.subject == "Rota: job0 failed, and 101 more"
    assert (len(digest["items"]), digest["total"]) == (100, 102)
    assert digest["items"][0]["text"] == "job0 failed\nExited."


def test_a_dismissed_dead_letter_cannot_be_opened_again(admin, api):
    fail_once(admin, make.job(admin), at(0))
    [dead_letter] = db.session.scalars(sa.select(DeadLetter))
    api("POST", f"/dead-letters/{dead_letter.id}/dismiss")
    with pytest.raises(Conflict, match="from dismissed to open"), transaction():
        dead_letter.state = DeadLetterState.OPEN
