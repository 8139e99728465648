"""Makes sandboxes on this machine, or says why it cannot."""

import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from portal import failures
from portal.errors import Refusal
from portal.executor.abilities import MAX_TEXT
from portal.executor.grants import Folder
from portal.executor.private_folders import PrivateFolders
from portal.executor.sandbox import bubblewrap, landlock
from portal.executor.sandbox.bubblewrap import Bubblewrap
from portal.executor.sandbox.private_paths import PrivatePaths
from portal.executor.sandbox.sandbox import Process, Sandbox

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

TRY_AGAIN_AFTER = 60
_TRIAL_WITHIN = 5


class Sandboxes:
    def __init__(
        self,
        folders: PrivateFolders,
        homes: Path,
        private: PrivatePaths,
        closed_ports: Collection[int],
    ) -> None:
        self._folders, self._homes = folders, homes
        self._private, self._closed_ports = private, closed_ports
        self._bubblewrap: Bubblewrap | None = None
        self._problem: str | None = None
        self._tried_at: float | None = None
        self._spawner: ThreadPoolExecutor | None = None
        self._lock = threading.Lock()

    def why_not(self) -> str | None:
        """Returns why there can be no sandbox here. An admin may mend that, so it tries again."""
        if self._bubblewrap:  # so that a heartbeat never waits for a start
            return None
        with self._lock:
            tried_at = self._tried_at
            if not tried_at or (self._problem and time.monotonic() > tried_at + TRY_AGAIN_AFTER):
                try:
                    found = bubblewrap.find(may_fetch=not tried_at)
                    self._try(found)
                    self._bubblewrap, self._problem = found, None
                except bubblewrap.NotInstalled as error:
                    # Only the first try may fetch bubblewrap, so its reason says most.
                    self._problem = self._problem or str(error)
                except (Refusal, OSError, subprocess.SubprocessError) as error:
                    self._problem = failures.describe(error)
                self._tried_at = time.monotonic()
            return self._problem

    def _try(self, found: Bubblewrap) -> None:
        parent = self._folders.get(for_another_account=False)
        sandbox = Sandbox(found, lambda start: start(), parent, None, (), self._private.all)
        with closing(sandbox), tempfile.TemporaryFile() as output:
            null = subprocess.DEVNULL
            process = sandbox.start(["/bin/sh", "-c", ":"], {}, null, output.fileno(), null)
            try:
                code = process.wait(_TRIAL_WITHIN)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
                raise Refusal(f"A trial took over {_TRIAL_WITHIN} seconds.") from None
            if code:
                written = os.pread(output.fileno(), MAX_TEXT, 0)
                said = " ".join(written.decode(errors="replace").split())
                raise Refusal(f"A trial failed: {said.rstrip('.') or f'exit code {code}'}.")

    def open(self, home_name: str | None, granted: Sequence[Folder]) -> Sandbox:
        """Returns a new sandbox, which the caller must close."""
        if (problem := self.why_not()) or not self._bubblewrap:
            raise Refusal(
                f"The team's grant is for a sandbox, and this machine cannot make one. {problem}"
            )
        parent = self._folders.get(for_another_account=False)
        self._homes.mkdir(0o700, parents=True, exist_ok=True)
        home = self._homes / home_name if home_name else None
        return Sandbox(self._bubblewrap, self._spawn, parent, home, granted, self._private.all)

    def _spawn(self, start: Callable[[], Process]) -> Process:
        """Landlock's rules are slow to apply. So one thread takes them once, and starts every sandbox."""
        with self._lock:
            if not self._spawner:
                from concurrent.futures import ThreadPoolExecutor

                spawner = ThreadPoolExecutor(1, "sandboxes")
                spawner.submit(landlock.restrict_this_thread, self._closed_ports).result()
                self._spawner = spawner
            started = self._spawner.submit(start)
        return started.result()

    def close(self) -> None:
        if self._spawner:
            self._spawner.shutdown()
