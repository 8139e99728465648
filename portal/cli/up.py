"""`rota up`: every part of Rota on one machine."""

import fcntl
import os
import shlex
import shutil
import signal
import socket
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from pathlib import Path

import click
import platformdirs

from portal.cli import logs, private_redis, startup
from portal.cli.sockets import listen
from portal.cli.stop_signals import CANCEL_RUNS, FINISH_RUNS, StopSignals
from portal.cli.supervisor import ChildProcess, run_in_child
from portal.errors import Refusal
from portal.executor.guardian import Guardian
from portal.executor.process_tree import KILL_AFTER
from portal.settings import Settings, load

# Seconds that runs get to finish after Ctrl-C. SIGTERM waits for them however long they take.
CTRL_C_GRACE = 5


RunCommand = Callable[[Sequence[str]], None]


def run(host: str, capacity: int | None, demo: bool, run_command: RunCommand) -> None:
    """Each part is a child process, which passes its arguments to `run_command`."""
    logs.start("up")
    if demo:
        os.environ.setdefault("ROTA_DATA", str(platformdirs.user_data_path("rota-demo")))
    config = load()
    with ExitStack() as stack:
        _lock_data_folder(config, stack)
        server = stack.enter_context(listen(host, config.port))
        config.file("address").write_text(_address(host, config.port))
        redis = None if config.redis_url else stack.enter_context(private_redis.prepared(config))
        signals, guardian = StopSignals(), Guardian()
        stack.callback(guardian.close)
        base = [ChildProcess("Redis", lambda: os.execv(redis[0], redis), guardian)] if redis else []
        _preload_code()
        import_module("portal.cli.scheduler").check_settings(config)
        if redis:
            private_redis.wait_for(config)
        welcome = run_in_child(
            "preparation of the database", partial(_prepare_database, demo), guardian
        )

        fd, rota = server.fileno(), partial(_run_part, run_command)
        worker_options = [] if capacity is None else ["--capacity", str(capacity)]
        worker = ChildProcess("worker", partial(rota, "worker", *worker_options), guardian)
        scheduler = ChildProcess("scheduler", partial(rota, "scheduler"), guardian)
        web = ChildProcess("web server", partial(rota, "web", "--fd", str(fd)), guardian, fd)
        parts = [*base, worker, scheduler, web]
        _announce(config, welcome)
        while not signals.received:
            for part in parts:
                part.restart_if_needed()
            signals.wait(1 if all(part.running for part in parts) else 0.1)

        _drain(worker, signals)
        for group in ([worker, scheduler, web], base):
            for part in group:
                part.ask_to_stop()
            for part in group:
                part.wait_until_stopped()


def _preload_code() -> None:
    """Imports the parts' code before they fork, so that they share its memory.

    The imports are not at the top of the module, so that a refusal to start comes quickly.
    """
    from portal import factory

    factory.blueprints()
    for part in ("worker", "scheduler", "web"):
        import_module(f"portal.cli.{part}")
    startup.finish()  # or a collection in each part would copy the pages that they share


def _run_part(run_command: RunCommand, *args: str) -> None:
    if sys.platform == "linux":  # on macOS, setproctitle can crash a forked process
        from setproctitle import setproctitle

        setproctitle(shlex.join(["rota", *args]))  # or `ps` would show every part as `rota up`
    run_command(args)


def _lock_data_folder(config: Settings, stack: ExitStack) -> None:
    lock = stack.enter_context(config.file("lock").open("w"))
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise Refusal(f"Rota is already running on {config.data}, at {config.address()}.") from None


def _address(host: str, port: int) -> str:
    name = socket.gethostname() if host in ("0.0.0.0", "::") else host
    return f"http://[{name}]:{port}" if ":" in name else f"http://{name}:{port}"


def _prepare_database(demo: bool) -> list[str]:
    """Migrates the database, and returns the lines that tell the user how to sign in."""
    from portal.accounts import credentials, people
    from portal.cli import context
    from portal.clock import utcnow
    from portal.runtime import heartbeats

    with context.connected():
        context.migrate()
        heartbeats.mark_dead_local_processes()
        if demo:
            from portal.cli import demo as sample

            return sample.load(utcnow())
        if people.admin_exists():
            return []
        link = credentials.new_link(None, utcnow())
        return ["Make the first admin with this one-time link:", f"  {link}"]


def _announce(config: Settings, welcome: list[str]) -> None:
    program = Path(sys.executable).with_name("rota")
    found = shutil.which("rota")
    call = "rota" if found and Path(found) == program else shlex.quote(str(program))
    if not program.exists():
        call = f"{shlex.quote(sys.executable)} -m portal"
    if config.data != platformdirs.user_data_path("rota"):
        call = f"ROTA_DATA={shlex.quote(str(config.data))} {call}"
    lines = [
        f"Rota is running at {config.address()}",
        f"Data folder:  {config.data}",
        *([f"Database:     {config.database()}"] if config.database_url else []),
        f"Command line: {call} --help",
        *(["", *welcome] if welcome else []),
        "",
        "Ctrl-C stops it.",
    ]
    click.echo("\n".join(["", *lines]))


def _drain(worker: ChildProcess, signals: StopSignals) -> None:
    """Waits for the worker to finish or cancel its runs, which people can watch in the portal."""
    worker.ask_to_stop(FINISH_RUNS)
    waits_for_runs = signals.received[0] == signal.SIGTERM
    began, cancelled = time.monotonic(), False
    while worker.running:
        waited = time.monotonic() - began
        # Under make, one Ctrl-C arrives twice, from the terminal and from make. Count it once.
        if waited < 0.2:
            del signals.received[1:]
        if not cancelled and (
            len(signals.received) > 1 or (not waits_for_runs and waited > CTRL_C_GRACE)
        ):
            worker.ask_to_stop(CANCEL_RUNS)
            began, cancelled = time.monotonic(), True
        elif cancelled and waited > KILL_AFTER + 5:
            return  # the worker cannot reach the database, and its runs will show as lost
        time.sleep(0.05)
