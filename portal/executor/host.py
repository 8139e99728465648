"""The machine that an executor is on: where it keeps files, what it hides, and what it can do."""

import os
import pwd
from collections.abc import Iterable
from pathlib import Path

from portal.executor.abilities import MAX_ACCOUNTS, MAX_PATHS, MAX_TEXT, Abilities
from portal.executor.private_folders import PrivateFolders
from portal.executor.sandbox import landlock
from portal.executor.sandbox.private_paths import PrivatePaths, lone_files
from portal.executor.sandbox.sandboxes import Sandboxes
from portal.executor.sandbox.settings import SandboxSettings


class Host:
    def __init__(
        self,
        data: Path,
        hidden: Iterable[Path] = (),
        closed_ports: Iterable[int] = (),
        working_folder: Path = Path(),
    ) -> None:
        """`data` is the data folder of the worker or the agent.

        Sandboxes never see it, nor Rota's code, nor the account's home. `hidden` adds other paths,
        and `closed_ports` has the TCP ports to which they may not connect. The settings files in
        `working_folder` are taken to be Rota's.
        """
        config = SandboxSettings.from_environment()
        self._data = data = data.absolute()
        homes = config.sandbox_homes or data / "homes"
        ports = config.sandbox_closed_ports
        self.closed_ports = frozenset(closed_ports if ports is None else ports)
        self.folders = PrivateFolders(self._scripts_folder)
        self._private = PrivatePaths(data, [homes, *hidden], config.sandbox_hide, working_folder)
        self.sandboxes = Sandboxes(self.folders, homes, self._private, self.closed_ports)

    def _scripts_folder(self) -> Path:
        self._data.mkdir(0o700, parents=True, exist_ok=True)
        return self._data / "scripts"

    def abilities(self) -> Abilities:
        """The first call tries a sandbox, and may fetch bubblewrap.

        Later calls see new accounts. They are quick, except that one a minute tries again if there
        is no sandbox.
        """
        problem, is_root = self.sandboxes.why_not(), os.geteuid() == 0
        hidden = tuple(path for path in self._private.own if len(path) <= MAX_TEXT)[:MAX_PATHS]
        return Abilities(
            why_no_sandbox=problem and problem[:MAX_TEXT],
            leaves_ports_open=not problem and not landlock.can_close(self.closed_ports),
            hidden=hidden,
            hidden_files=tuple(lone_files(hidden)),
            is_root=is_root,
            accounts=_other_accounts() if is_root else (),
        )

    def close(self) -> None:
        self.sandboxes.close()
        self.folders.close()


def _other_accounts() -> tuple[str, ...] | None:
    """Lists the accounts other than root, or returns None if they are too many or in LDAP."""
    try:
        sources = Path("/etc/nsswitch.conf").read_text(errors="replace").splitlines()
    except OSError:
        sources = []
    for line in sources:
        name, _, listed = line.partition("#")[0].partition(":")
        if name == "passwd" and set(listed.split()) - {"files", "compat", "systemd"}:
            return None
    names = [each.pw_name[:MAX_TEXT] for each in pwd.getpwall() if each.pw_uid != 0]
    return tuple(names) if len(names) <= MAX_ACCOUNTS else None
