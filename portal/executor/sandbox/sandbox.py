"""One attempt's sandbox. Its command runs in it, and then the process that reads its files."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from portal.executor.grants import Folder
from portal.executor.removal import remove_tree
from portal.executor.sandbox import mounts, seccomp
from portal.executor.sandbox.bubblewrap import UNPRIVILEGED_ID, Bubblewrap
from portal.executor.sandbox.folder_rules import OWN, TEMPORARY
from portal.executor.sandbox.mounts import Mount

HOME, USER = f"{OWN}/home", "sandbox"
_FILES = f"{OWN}/run"

Process = subprocess.Popen[bytes]
Spawn = Callable[[Callable[[], Process]], Process]


class Sandbox:
    def __init__(
        self,
        bubblewrap: Bubblewrap,
        spawn: Spawn,
        parent: Path,
        home: Path | None,
        granted: Sequence[Folder],
        hidden: Callable[[], Sequence[str]],
    ) -> None:
        """Its files are on disk in `parent`, so that they outlast the command and take no memory."""
        self._bubblewrap, self._spawn = bubblewrap, spawn
        self._granted, self._hidden = granted, hidden
        self._folder = Path(tempfile.mkdtemp(prefix="sandbox-", dir=parent))
        self._temporary, self.files = self._folder / "tmp", self._folder / "run"
        self._home = home or self._temporary
        self._statuses: list[int] = []  # a pipe from each bubblewrap that was started
        try:
            for folder in (self._temporary, self.files, self._home):
                folder.mkdir(0o700, exist_ok=True)
                folder.chmod(0o700)
                give_to_sandbox_user(folder)
        except BaseException:
            self.close()
            raise

    def inside(self, path: Path) -> Path:
        """Where the command finds one of `files`."""
        return _FILES / path.relative_to(self.files)

    def start(
        self, command: Sequence[str], env: dict[str, str], stdin: int, output: int, guardian: int
    ) -> Process:
        """bubblewrap's own processes have `env` too, and nothing of the worker's environment."""
        for descriptor in {output, stdin} - {subprocess.DEVNULL}:
            give_to_sandbox_user(
                descriptor
            )  # or /dev/stdout and /dev/stdin would be closed to the command
        with ExitStack() as stack:
            passwd, group = (_readable(text.encode(), stack) for text in _accounts())
            rules = _readable(seccomp.program(), stack)
            own = [
                *(Mount(place, ("--bind", str(self._temporary))) for place in TEMPORARY),
                Mount(HOME, ("--bind", str(self._home))),
                Mount(_FILES, ("--bind", str(self.files))),
                Mount("/etc/passwd", ("--file", str(passwd))),
                Mount("/etc/group", ("--file", str(group))),
            ]
            layout, folders = mounts.arguments(own, self._granted, self._hidden(), stack)
            reading, status = os.pipe()
            stack.callback(os.close, status)
            self._statuses.append(reading)
            options = ["--seccomp", str(rules), "--json-status-fd", str(status), *layout]
            return self._spawn(
                lambda: subprocess.Popen(
                    [*self._bubblewrap.before, *options, *self._bubblewrap.after, *command],
                    stdin=stdin,
                    stdout=output,
                    stderr=guardian,
                    pass_fds=(passwd, group, rules, status, *folders),
                    cwd="/",
                    env=env,
                    start_new_session=True,
                )
            )

    def ran_its_command(self) -> bool:
        """Ask once, after it has exited. bubblewrap's own failure looks like any exit code 1."""
        os.set_blocking(self._statuses[0], False)
        with suppress(BlockingIOError):
            return b"exit-code" in os.read(self._statuses[0], 65536)
        return False

    def close(self) -> None:
        while self._statuses:
            os.close(self._statuses.pop())
        remove_tree(self._folder)


def give_to_sandbox_user(file: Path | int) -> None:
    """Gives the file to the user that commands run as, which is another only under root."""
    if os.geteuid() == 0:
        os.chown(file, UNPRIVILEGED_ID, UNPRIVILEGED_ID)


def _accounts() -> tuple[str, str]:
    """The sandbox's /etc/passwd and /etc/group. The machine's may lack the account, as with LDAP."""
    user, group = (os.geteuid(), os.getegid()) if os.geteuid() else (UNPRIVILEGED_ID,) * 2
    return (
        f"{USER}:x:{user}:{group}::{HOME}:/bin/sh\nroot:x:0:0::/:/bin/sh\n"
        "nobody:x:65534:65534::/:/bin/sh\n",
        f"{USER}:x:{group}:\nroot:x:0:\nnogroup:x:65534:\n",
    )


def _readable(data: bytes, stack: ExitStack) -> int:
    """Returns a descriptor from which bubblewrap can read the data."""
    descriptor = os.memfd_create("sandbox")
    stack.callback(os.close, descriptor)
    os.pwrite(descriptor, data, 0)
    return descriptor
