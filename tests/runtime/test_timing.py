import pytest

from portal.runtime import broker, timing
from portal.runtime.queues import MessageQueue

pytestmark = pytest.mark.parametrize("backend", ["sqlite"])


@pytest.fixture(autouse=True)
def empty_buffer(monkeypatch):
    monkeypatch.setattr(timing, "buffer", timing.EventBuffer())


@pytest.fixture
def queue(app):
    return MessageQueue(timing.QUEUE, broker.current().connection)


def record(count):
    for _ in range(count):
        timing.record("test", "step")


def test_what_a_full_buffer_drops_is_counted(queue, monkeypatch):
    monkeypatch.setattr(timing, "BUFFER", 3)
    record(5)
    assert (len(timing.buffer.events), timing.buffer.lost) == (3, 2)
    timing.flush("web")
    [message] = queue.jobs
    events, lost = message.args
    assert ([event["source"] for event in events], lost) == (["web"] * 3, 2)
    assert (timing.room(), timing.buffer.lost) == (3, 0)


def test_a_batch_does_not_expire(queue, redis_server):
    record(1)
    timing.flush("web")
    [message] = queue.jobs
    assert redis_server.client.ttl(message.key) == -1


def test_events_stay_in_the_buffer_while_the_queue_is_full(queue, monkeypatch):
    monkeypatch.setattr(timing, "MAX_QUEUED_BATCHES", 1)
    for _ in range(2):
        record(1)
        timing.flush("web")
    assert (queue.count, len(timing.buffer.events)) == (1, 1)


def test_a_burst_is_sent_once_it_is_over(queue):
    record(timing.BATCH)
    timing.flush("worker", defer_in_burst=True)
    assert queue.count == 0
    timing.flush("worker", defer_in_burst=True)
    assert queue.count == 1
