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
from portal.runtime import broker
from portal.runtime.consumer import consume
from portal.runtime.loops import Loops
from portal.runtime.timers import Timers
from tests.support.waiting import until

pytestmark = pytest.mark.parametrize("backend", ["sqlite"])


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


def test_a_timer_is_stored_as_json(app, redis_server):
    broker.timers().set(utcnow() + timedelta(hours=1), "q", "note", (7,))
    [key] = redis_server.client.keys("rq:job:*")
    assert json.loads(zlib.decompress(redis_server.client.hget(key, "data"))) == [
        "note",
        None,
        [7],
        {},
    ]


def test_a_message_cannot_name_any_function_it_likes(loops, tmp_path):
    done = threading.Event()
    broker.timers().send_now("q", "os.mkdir", [str(tmp_path / "made")])
    broker.timers().send_now("q", "done", [])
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

    broker.timers().send_now("q", "ready", [])
    timer = threading.Timer(0.5, freeze)
    try:
        with pytest.raises(RedisError):
            consume(["q"], {"ready": timer.start}, threading.Event())
    finally:
        redis_server.process.send_signal(signal.SIGCONT)
