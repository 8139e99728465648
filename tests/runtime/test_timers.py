import json
import signal
import threading
import time
import zlib
from datetime import timedelta

import pytest
from redis import RedisError

from portal.clock import utcnow
from portal.db import transaction
from portal.runtime import broker, queues
from portal.runtime.consumer import consume
from portal.runtime.loops import Loops
from portal.runtime.timers import POLL, Timers
from tests.support.waiting import free_port, until

pytestmark = pytest.mark.parametrize("backend", ["sqlite"])


def send(task, *args, at=None):
    broker.current().send(broker.Message("q", task, args, at))


def leaves_a_mark(folder, monkeypatch):
    """Returns the name of a function in a module, and the file that importing the module makes."""
    mark = folder / "imported"
    (folder / f"{folder.name}.py").write_text(f"open({str(mark)!r}, 'w').close()\nfunction = print")
    monkeypatch.syspath_prepend(folder)
    return f"{folder.name}.function", mark


@pytest.fixture
def loops(app):
    loops = Loops(app)
    yield loops
    loops.stop()


def test_two_schedulers_fire_each_timer_once_and_never_early(loops, redis_server):
    fired = []
    tasks = {"note": lambda due: fired.append((due, time.time()))}
    loops.start("consumer", lambda: consume(["q"], tasks, loops.stopping))
    for name in ("one", "two"):
        loops.start(name, Timers(broker.new_connection(redis_server.url)).fire_due)
    times = [utcnow() + timedelta(seconds=0.5 + n * 0.023) for n in range(40)]
    with transaction():
        for at in times:
            broker.wake(broker.Message("q", "note", (at.timestamp(),), at))
    until(lambda: len(fired) >= 40 and not redis_server.client.llen("rq:queue:q"))
    assert sorted(due for due, _ in fired) == [at.timestamp() for at in times]
    assert all(at >= due for due, at in fired)


def test_a_timer_fires_at_its_fraction_of_a_second(app, redis_server, monkeypatch):
    due = (utcnow() + timedelta(hours=1)).replace(microsecond=750_000)
    send("note", at=due)

    def fire_at(seconds):
        monkeypatch.setattr(
            "portal.runtime.timers.utcnow", lambda: due + timedelta(seconds=seconds)
        )
        return broker.timers().fire_due(), redis_server.client.llen("rq:queue:q")

    assert fire_at(-10) == (POLL, 0)
    assert fire_at(-0.25) == (0.25, 0)
    assert fire_at(0) == (POLL, 1)
    assert fire_at(0) == (POLL, 1)


def test_a_scheduler_that_stalled_does_not_fire_a_timer_again(app, redis_server):
    stalled, other = (Timers(broker.new_connection(redis_server.url)) for _ in range(2))
    other.enqueue_at(utcnow(), "note", queue_name="q")
    [job] = stalled.get_jobs_to_queue()
    other.fire_due()
    stalled.enqueue_job(job)
    assert redis_server.client.llen("rq:queue:q") == 1


def test_a_timer_whose_job_is_gone_holds_up_no_other(app, redis_server):
    timers = broker.timers()
    gone = timers.enqueue_at(utcnow(), "gone", queue_name="q")
    timers.enqueue_at(utcnow(), "note", queue_name="q")
    redis_server.client.delete(gone.key)
    timers.fire_due()
    assert timers.count() == 0
    assert redis_server.client.llen("rq:queue:q") == 1


def test_messages_expire_and_a_queue_is_bounded(app, redis_server, monkeypatch):
    monkeypatch.setattr(queues, "QUEUE_LIMIT", 2)
    for _ in range(3):
        send("at once")
    assert redis_server.client.llen("rq:queue:q") == 2
    broker.timers().enqueue_at(utcnow(), "by a timer", queue_name="q")
    broker.timers().fire_due()
    assert redis_server.client.llen("rq:queue:q") == 2
    lifetimes = [redis_server.client.ttl(key) for key in redis_server.client.keys("rq:job:*")]
    assert len(lifetimes) == 4
    assert all(0 < seconds <= queues.MESSAGE_TTL for seconds in lifetimes)


@pytest.mark.parametrize("field", ["meta", "success_callback_name", "failure_callback_name"])
def test_no_field_of_a_timer_names_code_to_import(
    loops, redis_server, tmp_path, monkeypatch, field
):
    name, mark = leaves_a_mark(tmp_path, monkeypatch)
    value = json.dumps({"queue_class_name": name}) if field == "meta" else name
    for task in ("succeeds", "is unknown"):
        job = broker.timers().enqueue_at(utcnow(), task, queue_name="q")
        redis_server.client.hset(job.key, field, value)
    broker.timers().fire_due()
    send("done")
    done = threading.Event()
    tasks = {"succeeds": lambda: None, "done": done.set}
    loops.start("consumer", lambda: consume(["q"], tasks, loops.stopping))
    assert done.wait(20)
    assert not mark.exists()


def test_after_redis_fails_nothing_is_sent_for_a_while(app, caplog):
    down = broker.Broker(f"redis://127.0.0.1:{free_port()}")
    for _ in range(3):
        down.send(broker.Message("q", "note"))
    assert caplog.text.count("Cannot reach Redis") == 1


def test_a_timer_is_stored_as_json(app, redis_server):
    send("note", 7, at=utcnow() + timedelta(hours=1))
    [key] = redis_server.client.keys("rq:job:*")
    assert json.loads(zlib.decompress(redis_server.client.hget(key, "data"))) == [
        "note",
        None,
        [7],
        {},
    ]


def test_a_message_cannot_name_any_function_it_likes(loops, tmp_path):
    done = threading.Event()
    send("os.mkdir", str(tmp_path / "made"))
    send("done")
    loops.start("consumer", lambda: consume(["q"], {"done": done.set}, loops.stopping))
    assert done.wait(20)
    assert not (tmp_path / "made").exists()


def test_nothing_is_sent_for_a_transaction_that_fails(app, redis_server):
    with pytest.raises(KeyError), transaction():
        broker.wake(broker.Message("q", "note"))
        raise KeyError
    assert redis_server.client.llen("rq:queue:q") == 0


def test_a_consumer_gives_up_on_a_redis_that_hangs(app, redis_server):
    def freeze():
        redis_server.process.send_signal(signal.SIGSTOP)

    send("ready")
    timer = threading.Timer(0.5, freeze)
    try:
        with pytest.raises(RedisError):
            consume(["q"], {"ready": timer.start}, threading.Event())
    finally:
        redis_server.process.send_signal(signal.SIGCONT)
