"""`rota agent`. The first signal drains it, and a second cancels its runs."""

import fcntl
import logging
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from portal.agent import enrolment
from portal.agent.connection import CallFailed, Connection, checked_url
from portal.agent.enrolment import Enrolment
from portal.agent.remote_backend import RemoteBackend
from portal.cli import executing, startup
from portal.cli.stop_signals import StopSignals
from portal.errors import Conflict, Invalid
from portal.executor.attempt import AttemptState
from portal.executor.executor import Executor
from portal.executor.host import Host
from portal.executor.process_tree import KILL_AFTER
from portal.executor.sandbox import private_paths
from portal.loops import RetryingLoops
from portal.settings import DataFolder, folder_setting

log = logging.getLogger(__name__)

# Bytes that are sent at once. The process would keep the memory that a larger batch had taken.
BATCH = 500_000
# Seconds for which a stopping agent goes on trying to report runs that it has cancelled.
REPORT_CANCELS_FOR = KILL_AFTER + 5
_REPLACED = (
    "Another agent has started with this machine's credential, so this one has stopped. "
    "Add each machine with a token of its own, and do not copy an agent's data folder."
)


@dataclass(kw_only=True, repr=False)
class AgentSettings(DataFolder):
    data: Path = folder_setting("rota-agent")


class _Loops(RetryingLoops):
    """The backend logs its own failures, once for all the loops."""

    def log_failure(self, name: str, error: Exception) -> None:
        if not isinstance(error, CallFailed):
            super().log_failure(name, error)

    def log_recovery(self, name: str, failure: type[Exception]) -> None:
        if failure is not CallFailed:
            super().log_recovery(name, failure)


def run(url: str, token: str, name: str | None, capacity: int | None, enrol_only: bool) -> None:
    # Plain lines, since the library that writes JSON would add an eighth to the agent's memory.
    logging.basicConfig(format="%(asctime)s %(levelname)s: %(message)s", level=logging.INFO)
    startup.finish()
    config = AgentSettings.from_environment()
    url = url and checked_url(url)
    name = name and name.strip().lower()
    with _locked(config):
        private_paths.record([config.data])  # before it holds a credential
        enrolled = _enrolled(config, url, token, name)
        if not enrol_only:
            connection = Connection(url or enrolled.url, enrolled.credential, config)
            _serve(config, connection, capacity or executing.DEFAULT_CAPACITY)


def _locked(config: AgentSettings) -> TextIO:
    try:
        lock = config.file("agent-lock").open("w")
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise Conflict(
            f"An agent is already running on {config.data}. A second one needs its own --data."
        ) from None
    except OSError as error:
        raise Invalid(f"Cannot use the data folder {config.data}: {error.strerror}.") from None
    return lock


def _enrolled(config: AgentSettings, url: str, token: str, name: str | None) -> Enrolment:
    known = enrolment.stored(config.data)
    if token and enrolment.is_new(token, known):
        if not (url := url or (known.url if known else "")):
            raise Invalid("Give the portal's address, with --url.")
        known = enrolment.enrol(config.data, url, token, name, config)
        log.info("This machine is enrolled as %s. Its data folder is %s.", known.name, config.data)
    if known is None:
        raise Invalid(
            f"No machine is enrolled in {config.data}. Give --url, and --token with a token from "
            "the portal's Machines page or from `rota agent-token`."
        )
    if name and name != known.name:
        raise Invalid(
            f"This machine is enrolled as {known.name}. For another name, give a new --token."
        )
    return known


def _serve(config: AgentSettings, connection: Connection, wanted: int) -> None:
    signals, capacity = StopSignals(), executing.capacity_within_file_limit(wanted)
    executing.warn_if_reduced(wanted, capacity)
    host = Host(config.data)
    backend = RemoteBackend(connection, capacity, host.abilities())
    if why := backend.abilities.why_no_sandbox:
        log.warning(
            "This machine cannot make a sandbox, so a run that needs one will fail. %s", why
        )
    executor, loops = Executor(backend, capacity, config, host, BATCH), _Loops()

    def look_at_abilities() -> None:
        backend.abilities = host.abilities()

    loops.start("abilities", look_at_abilities, every=5)
    for name, step in executor.loops().items():
        loops.start(name, step)
    try:
        while not (signals.received or backend.revocation or backend.is_replaced):
            if not backend.is_started and not executor.held:
                _start(backend, executor)
            time.sleep(0.25 if backend.is_started else 1)
        _stop(backend, executor, signals)
    finally:
        loops.stop()
        executor.close()
    if backend.revocation:
        raise backend.revocation
    with suppress(CallFailed):
        executor.heartbeat()  # which gives back any claim whose answer was lost
        backend.stop()
    if backend.is_replaced:
        raise Conflict(_REPLACED)


def _start(backend: RemoteBackend, executor: Executor) -> None:
    """The agent waits for a portal that it cannot reach, and exits if the portal refuses it."""
    try:
        identity = backend.start()
    except CallFailed as failure:
        if failure.code:
            raise
    else:
        log.info("%s is ready for runs of the pool %s.", identity.name, identity.pool)
        executor.wake()


def _stop(backend: RemoteBackend, executor: Executor, signals: StopSignals) -> None:
    backend.is_stopping, give_up_at = True, None

    def give_up() -> bool:
        nonlocal give_up_at
        executions = [each.execution for each in executor.held.copy().values()]
        for execution in executions if backend.revocation else ():
            execution.stop(AttemptState.CANCELLED, "Its machine was revoked.")
        if backend.revocation or signals.cancel_requested:
            give_up_at = give_up_at or time.monotonic() + REPORT_CANCELS_FOR
        has_nothing_to_report = backend.revocation and all(each.result for each in executions)
        return bool(has_nothing_to_report or (give_up_at and time.monotonic() > give_up_at))

    if backend.revocation:
        log.warning("This machine has been revoked, so its runs are being stopped.")
    executing.wait_for_runs(executor, signals, give_up)
    if executor.held and not backend.revocation:
        runs = ", ".join(str(each.attempt.run_id) for each in executor.held.copy().values())
        log.warning("The portal has not heard how these runs ended, so they are lost: %s", runs)
