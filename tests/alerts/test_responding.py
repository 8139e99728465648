"""What a failure's email holds, and acknowledging and silencing alerts."""

import pytest

from portal.accounts import people
from portal.alerts import incidents, rules, silences
from portal.clock import utcnow
from portal.db import transaction
from portal.executor.spool import Output
from portal.scheduler.runs.attempts import output
from tests.support import make
from tests.support.client import text_of
from tests.support.night import Night, clock

pytestmark = pytest.mark.usefixtures("with_smtp")

FAILED, RECOVERED = "main/job failed", "Recovered: main/job failed"


@pytest.fixture
def night(admin):
    night = Night(admin)
    night.job("job")
    return night


def fail(night, time, printed=b"", name="job"):
    night.run(name, time)
    with transaction():
        output.store([Output(night.running[name][0].attempt_id, 0, printed)])
    night.fail(name, time)
    return night.watch()


def succeed(night, time):
    night.run("job", time)
    night.end("job", time)
    return night.watch()


def silence(night, until, name="job"):
    given = silences.NewSilence(until=clock(until), reason="Known")
    silences.put(night.user, night.jobs[name], given, night.now)


def sent_by(night, time):
    incidents.send_withheld(clock(time))
    return night.watch(time)


def test_only_those_who_may_read_the_output_are_mailed_its_end(admin, night):
    make.person("viewer", "viewer", teams=["main"])
    make.person("auditor", "auditor")
    make.person("outsider", "developer", teams=["web"])
    make.person("narrowed", "developer", teams=["main"], narrowed={"main": "requester"})
    people.set_active(admin, make.person("left", "viewer", teams=["main"]), False, utcnow())
    for name in ("viewer", "auditor", "outsider", "narrowed", "left", "mailbox"):
        rules.add(admin, rules.NewRule(target=f"{name}@example.com"), utcnow())
    rules.add(admin, rules.NewRule(channel="webhook", target="https://example.com/a"), utcnow())
    lines = b"".join(b"line %d\r\n" % n for n in range(100))
    fail(night, "01:00", lines + b"10%\r\x1b[31mdisk\x00 full\x1b[0m\n\n")
    bodies = {it.recipient.partition("@")[0]: it.body for it in night.messages()}
    assert len(bodies) == 7
    assert {to for to, body in bodies.items() if "line 9" in body} == {"admin", "viewer", "auditor"}
    assert "output:\n> line 81\n" in bodies["viewer"]
    assert "> line 99\n> disk\ufffd full\n" in bodies["viewer"]
    succeed(night, "02:00")
    assert not any("line 9" in it.body for it in night.messages()[7:])


def test_a_failure_with_no_output_has_no_empty_heading(night):
    fail(night, "01:00")
    assert "last lines" not in night.messages()[0].body


def test_an_acknowledgement_says_who_and_why_until_the_recovery(api, api_as, browse_as, night):
    operator, viewer = (make.person(it, it, teams=["main"]) for it in ("operator", "viewer"))
    fail(night, "01:00")
    path = f"/alerts/{api('GET', '/alerts')['items'][0]['id']}/acknowledge"
    api_as(viewer)("POST", path, {"reason": "Mine"}, 403)
    api_as(operator)("POST", path, {"reason": " "}, 422)
    api_as(operator, scope="run")("POST", path, {"reason": "Disk ordered"})
    assert fail(night, "02:00") == [FAILED]
    for page in ("/alerts", "/tonight", f"/jobs/{night.jobs['job'].id}"):
        shown = text_of(browse_as(viewer).get(page))
        assert "Acknowledged by operator@example.com" in shown
        assert "Disk ordered" in shown
    assert api("GET", "/audit?what=acknowledged")["items"][0]["detail"] == "Disk ordered"
    assert succeed(night, "03:00") == [FAILED, RECOVERED]
    api("POST", path, {"reason": "Late"}, 409)
    fail(night, "04:00")
    assert api("GET", "/alerts")["items"][0]["acknowledged_by"] is None


def test_an_alert_that_outlasts_the_silence_is_sent_then_once(api, night):
    silence(night, "06:00")
    assert fail(night, "01:00", b"disk full") == []
    assert api("GET", "/alerts")["items"][0]["withheld"]
    assert sent_by(night, "05:59") == []
    assert sent_by(night, "06:00") == sent_by(night, "06:01") == [FAILED]
    assert "> disk full" in night.messages()[0].body
    assert succeed(night, "07:00") == [FAILED, RECOVERED]


def test_a_problem_that_comes_and_goes_in_a_silence_sends_nothing(night):
    silence(night, "06:00")
    fail(night, "01:00")
    succeed(night, "02:00")
    assert sent_by(night, "06:00") == []


def test_an_alert_that_was_sent_gets_its_recovery_even_in_a_silence(night):
    fail(night, "01:00")
    silence(night, "06:00")
    assert succeed(night, "02:00") == [FAILED, RECOVERED]


def test_one_that_is_acknowledged_in_the_silence_is_not_sent(api, night):
    silence(night, "06:00")
    fail(night, "01:00")
    api(
        "POST", f"/alerts/{api('GET', '/alerts')['items'][0]['id']}/acknowledge", {"reason": "Mine"}
    )
    assert sent_by(night, "06:00") == []


def test_a_silence_covers_a_boxs_members_and_deadlines_but_no_other_job(night):
    night.job("box", box={}, deadline={"cron": "0 2 * * *"})
    night.job("member", in_box="box")
    silence(night, "06:00", "box")
    fail(night, "01:00", name="member")
    fail(night, "01:10")
    assert night.watch("02:01") == [FAILED]
    silences.end(night.user, night.jobs["box"], night.now)
    assert len(sent_by(night, "02:02")) == 2


def test_the_api_sets_replaces_and_ends_a_silence(api, night):
    path = f"/jobs/{night.jobs['job'].id}/silence"
    soon = f"{utcnow() + (make.at(days=1) - make.T0):%Y-%m-%dT%H:%M}:00.000Z"
    for until in ("2020-01-01T00:00Z", "2199-01-01T00:00Z"):
        api("PUT", path, {"until": until}, 422)
    api("PUT", path, {"until": soon, "reason": "First"})
    api("PUT", path, {"until": soon})
    assert api("GET", path) | {"job_id": 1} == {
        "job_id": 1,
        "until": soon,
        "reason": "",
        "set_by": "admin@example.com",
    }
    for _ in range(2):
        api("DELETE", path, status=204)
    assert api("GET", path)["until"] is None


def test_an_alert_that_is_over_is_not_offered_for_acknowledging(admin, api, browse_as, night):
    fail(night, "01:00")
    path = f"/alerts/open/{api('GET', '/alerts')['items'][0]['id']}/acknowledge"
    assert "Acknowledge</button>" in browse_as(admin).get(path).text
    succeed(night, "02:00")
    assert "Acknowledge</button>" not in browse_as(admin).get(path).text


def test_the_form_for_a_silence_names_the_one_that_it_would_replace(admin, browse_as, night):
    path = f"/jobs/{night.jobs['job'].id}/silence"
    assert "silenced already" not in text_of(browse_as(admin).get(path))
    silence(night, "06:00")
    assert "A new silence replaces that one." in text_of(browse_as(admin).get(path))
