from datetime import timedelta
from types import SimpleNamespace

import pytest

from portal.db import db, transaction
from portal.runtime import lease_monitor
from portal.runtime.heartbeats import Process, ProcessKind
from tests.support.make import T0


@pytest.fixture
def watch(app, monkeypatch):
    """Runs for some seconds on a clock of its own, and returns who is silent by the end."""
    clock = SimpleNamespace(now=0, steady_since=0)
    monkeypatch.setattr(lease_monitor, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monitor = lease_monitor.LeaseMonitor(SimpleNamespace(steady_since=lambda: clock.steady_since))

    def beat(name):
        columns = {"host": "h", "pid": 1, "version": "1", "pools": [], "capacity": 1, "skew": 0}
        seen_at, kind = T0 + timedelta(seconds=clock.now), ProcessKind(name.rstrip("12"))
        with transaction():
            db.session.merge(Process(id=name, kind=kind, seen_at=seen_at, **columns))

    def watch(seconds, *beating):
        found = set()
        for _ in range(seconds):
            clock.now += 1
            for name in beating:
                if not name.startswith("web") or clock.now % 4 == 1:
                    beat(name)
            found |= monitor.expired({"agent", "worker"})
        return found

    watch.clock = clock
    assert watch(20, "agent", "worker", "web1") == set()
    return watch


def test_silence_for_a_lease_ends_it(watch):
    assert watch(12, "web1") == set()
    assert watch(1, "web1") == {"agent", "worker"}


def test_an_agent_is_excused_while_the_portal_is_away_and_for_a_lease_after(watch):
    assert watch(60) == {"worker"}
    assert watch(12, "worker", "web2") == set()
    assert watch(2, "worker", "web2") == {"agent"}


def test_a_frozen_portal_excuses_an_agent_too(watch):
    assert watch(20, "worker") == set()
    assert watch(11, "worker", "web1") == set()
    assert watch(3, "worker", "web1") == {"agent"}


def test_one_web_process_that_stays_up_is_enough(watch):
    watch(20, "agent", "worker", "web1", "web2")
    assert watch(13, "worker", "web2") == {"agent"}


def test_nobody_is_silent_just_after_the_database_was_away(watch):
    watch.clock.steady_since = watch.clock.now + 10
    assert watch(22, "web1") == set()
