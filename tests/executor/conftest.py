"""These tests use no Flask, SQLAlchemy or Redis. acceptance/test_executor_alone.py checks that."""

import threading
from contextlib import suppress

import pytest

from portal.executor.executor import Executor
from portal.executor.host import Host
from portal.settings import Network
from tests.executor.memory_backend import MemoryBackend
from tests.support.waiting import until


@pytest.fixture
def portal():
    return MemoryBackend()


@pytest.fixture
def scripts_folder(tmp_path):
    (tmp_path / "data").mkdir()
    return tmp_path / "data" / "scripts"


@pytest.fixture
def host(scripts_folder, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return Host(scripts_folder.parent)


@pytest.fixture
def idle_executor(portal, host):
    """Its loops are not running, so a test can call them one at a time."""
    executor = Executor(portal, 20, Network(), host)
    yield executor
    executor.close()


@pytest.fixture
def executor(idle_executor, portal):
    executor, stopping = idle_executor, threading.Event()

    def repeat(step):
        while not stopping.is_set():
            pause = 0.05
            with suppress(ConnectionError):
                pause = min(step(), 0.1)
            stopping.wait(pause)

    threads = [
        threading.Thread(target=repeat, args=(step,), name=name)
        for name, step in executor.loops().items()
    ]
    for thread in threads:
        thread.start()
    yield executor
    portal.is_away = False
    executor.shut_down()
    executor.cancel_all("The test is over.")
    try:
        until(lambda: not executor.held)
    finally:
        stopping.set()
        for thread in threads:
            thread.join()


@pytest.fixture
def start(executor, portal):
    def start(**fields):
        run = portal.add(**fields)
        executor.wake()
        return run

    return start
