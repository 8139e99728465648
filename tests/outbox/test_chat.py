"""What Apprise sends to each service. Every request is caught before it leaves this process."""

import json
import re
from urllib.parse import parse_qsl

import pytest
import requests

from portal.outbox import apprise_process, chat
from portal.outbox.digests import Digest, Item

DISCORD = f"discord://{'1' * 18}/{'t' * 64}"
SPLUNK = "https://alert.victorops.com/integrations/generic/20131114/alert/key/route"
# An address, the fields that the service counts together, and its limit for them.
SERVICES = [
    (DISCORD, ["content"], 2000),
    (f"https://discord.com/api/webhooks/{'1' * 18}/{'t' * 64}", ["content"], 2000),
    ("tgram://123456789:abcdefg_hijklmnop/100", ["text"], 4096),
    ("gchat://space/key/token", ["text"], 4096),
    ("mmosts://chat.test/token", ["text"], 4000),
    (f"wxteams://{'a' * 80}", ["markdown"], 7439),
    (f"zulip://bot@org/{'a' * 32}/stream", ["content"], 10_000),
    ("ntfys://ntfy.test/topic", ["message"], 4096),
    (f"pover://{'u' * 30}@{'t' * 30}", ["message"], 1024),
    (f"twilio://AC{'a' * 32}:{'b' * 32}@15551230000/15551230001", ["Body"], 1600),
]


@pytest.fixture
def sent(monkeypatch):
    """The bodies of the requests that Apprise has made."""
    sent = []

    def caught(_session, request, **_):
        body = request.body.decode() if isinstance(request.body, bytes) else request.body
        sent.append(json.loads(body) if body.startswith("{") else dict(parse_qsl(body)))
        response = requests.Response()
        response.status_code = 200
        response._content = b'{"ok": true}'
        return response

    monkeypatch.setattr(requests.Session, "send", caught)
    return sent


@pytest.fixture
def notify(sent):
    def notify(url, title, content, recovered=False, incident="rota-1"):
        assert apprise_process.notify(url, title, chat.body(content, recovered, incident)) == 0
        return sent.pop()

    yield notify
    assert sent == []


def digest(count, detail="Exited with 1."):
    """A title and a digest as alerts queue them: all are counted, and the first hundred kept."""
    items = [
        Item(text=f"job{n} failed\n{detail}", link=f"http://rota.test/runs/{n}")
        for n in range(count)
    ]
    more = f", and {count - 1} more" if count > 1 else ""
    return f"Rota: job0 failed{more}", Digest(items=items[:100], total=count)


def body_of_release_0_1_0(text):
    return json.dumps({"text": text, "recovered": False, "incident": "rota-1"})


@pytest.mark.parametrize(("url", "fields", "limit"), SERVICES, ids=[s[0][:8] for s in SERVICES])
@pytest.mark.parametrize("detail", ["Exited with 1. " * 6, "<失敗_🔥> & *x*\n\nagain " * 4])
def test_a_long_digest_fits_and_counts_what_it_leaves_out(notify, url, fields, limit, detail):
    sent = notify(url, *digest(250, detail))
    text = "".join(sent[field] for field in fields)
    assert len(text.encode()) <= limit
    shown = text.count("/runs/")
    left_out = re.search(r"(\d+)(?: |&nbsp;)more(?: |&nbsp;)did", text)
    assert shown > 0 and shown + int(left_out[1]) == 250


@pytest.mark.parametrize("count", [1, 2])
def test_a_short_digest_is_sent_as_it_is(notify, count):
    title, content = digest(count)
    assert notify(DISCORD, title, content)["content"] == f"{title}\r\n{content.text.strip()}"


def test_an_item_that_holds_a_link_of_its_own_counts_once(notify):
    title, content = digest(40, "See\nhttp://other.test/help\n\nfor the cause.")
    text = notify(DISCORD, title, content)["content"]
    assert text.endswith(f"\n\n{40 - text.count('/runs/')} more did not fit in this message.")


def test_a_short_message_that_release_0_1_0_queued_is_sent_as_it_is(sent):
    text = "job failed\nExited with 1.\nhttp://rota.test/runs/1\n"
    assert apprise_process.notify(DISCORD, "Rota: job failed", body_of_release_0_1_0(text)) == 0
    assert [each["content"] for each in sent] == [f"Rota: job failed\r\n{text.strip()}"]


@pytest.mark.parametrize(
    ("count", "detail"), [(100, "Exited with 1."), (1, "失敗" * 2000)], ids=["many", "long"]
)
def test_a_long_message_that_release_0_1_0_queued_is_cut_to_one_message(sent, count, detail):
    title, content = digest(count, detail)
    assert apprise_process.notify(DISCORD, title, body_of_release_0_1_0(content.text)) == 0
    [text] = [each["content"] for each in sent]
    assert 1900 < len(text.encode()) <= 2000
    assert text.startswith(f"{title}\r\n{content.text[:100]}")
    assert text.endswith("…\n\nThe rest did not fit in this message.")


def test_a_worker_of_release_0_1_0_finds_what_it_reads_in_a_new_message():
    _, content = digest(2, "Exited.")
    body = json.loads(chat.body(content, True, "rota-1"))
    assert (body["recovered"], body["incident"]) == (True, "rota-1")
    assert body["text"] == (
        "job0 failed\nExited.\nhttp://rota.test/runs/0\n\n"
        "job1 failed\nExited.\nhttp://rota.test/runs/1\n"
    )


def test_items_that_were_never_queued_are_counted_too(notify):
    text = notify("jsons://chat.test", *digest(101))["message"]
    assert text.endswith("/runs/99\n\n1 more did not fit in this message.")


@pytest.mark.parametrize(
    ("count", "ending"), [(1, ""), (3, "\n\n2 more did not fit in this message.")]
)
def test_an_item_that_is_too_long_by_itself_keeps_its_link(notify, count, ending):
    text = notify(DISCORD, *digest(count, "x" * 3000))["content"]
    assert 1900 < len(text) <= 2000
    assert text.endswith(f"xx…\nhttp://rota.test/runs/0{ending}")


def test_a_long_title_keeps_its_count(notify):
    title, content = digest(3)
    sent = notify(f"zulip://bot@org/{'a' * 32}/stream", title.replace("job0", "j" * 200), content)
    assert len(sent["topic"]) == 60 and sent["topic"].endswith("…, and 2 more")


@pytest.mark.parametrize(
    ("url", "which", "what", "states"),
    [
        (SPLUNK, "entity_id", "message_type", ["CRITICAL", "RECOVERY"]),
        (f"{SPLUNK}/?action=map", "entity_id", "message_type", ["CRITICAL", "RECOVERY"]),
        (
            "https://api.eu.squadcast.com/v2/incidents/api/" + "a" * 40,
            *("event_id", "status", ["trigger", "resolve"]),
        ),
        (
            "https://signals.firehydrant.com/v1/process/" + "a" * 40,
            *("idempotency_key", "status", ["OPEN", "CLOSED"]),
        ),
        (
            f"https://api.incident.io/v2/alert_events/http/{'A' * 26}?token={'a' * 64}",
            *("deduplication_key", "status", ["firing", "resolved"]),
        ),
    ],
)
def test_a_pagers_own_address_names_each_incident(notify, url, which, what, states):
    assert chat.is_pager(chat.validate_url(url)) and chat.accepts_recoveries(url)
    opened = [notify(url, *digest(1), incident=name) for name in ("rota-1", "rota-2")]
    closed = notify(url, *digest(1), recovered=True, incident="rota-1")
    assert [each[which] for each in (*opened, closed)] == ["rota-1", "rota-2", "rota-1"]
    assert [opened[0][what], closed[what]] == states


@pytest.mark.parametrize(
    "url",
    [
        f"https://api.spike.sh/v1/alerts/{'a' * 32}",
        "https://acme.xmatters.com/api/integration/1/functions/abc/triggers?apiKey=k",
    ],
)
def test_a_pager_that_cannot_close_an_incident_is_sent_no_recovery(url):
    assert chat.is_pager(url) and not chat.accepts_recoveries(url)


@pytest.mark.parametrize(
    "url", [DISCORD, "https://hooks.slack.com/services/a/b/spike.sh", "https://notspike.sh/a"]
)
def test_a_chat_is_no_pager(url):
    assert not chat.is_pager(url) and chat.accepts_recoveries(url)


def test_a_pagers_address_that_apprise_cannot_read_is_refused_with_the_form_to_use():
    with pytest.raises(ValueError, match="pagerduty://INTEGRATION_KEY"):
        chat.validate_url("https://events.pagerduty.com/integration/abc/enqueue")
