"""The folders in which a worker keeps its attempts' scripts and $ROTA_OUTPUT files.

Those files may hold secrets, and a worker that is killed cannot remove them. So each worker has
folders of its own, which it keeps locked while it lives, and it removes any that nobody has locked.
"""

import fcntl
import os
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from portal.errors import Refusal
from portal.executor.removal import remove_tree

# Other accounts cannot enter the data folder. Only a worker that is root runs their commands.
_OF_OTHER_ACCOUNTS = Path("/var/run/rota-scripts")
_PREFIX = "rota-worker-"
_SWEEP_EVERY = 60


class _Locked(NamedTuple):
    path: Path
    descriptor: int

    @classmethod
    def open(cls, path: Path) -> "_Locked":
        return cls(path, os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW))

    @property
    def is_there(self) -> bool:
        """A command, or a cleaner of temporary files, may have removed it."""
        try:
            return os.path.samestat(os.lstat(self.path), os.fstat(self.descriptor))
        except OSError:
            return False

    def remove(self) -> None:
        remove_tree(self.path)


class PrivateFolders:
    def __init__(self, own_parent: Callable[[], Path]) -> None:
        self._own_parent = own_parent
        self._folders: dict[bool, _Locked] = {}
        self._making = threading.Lock()

    def get(self, for_another_account: bool) -> Path:
        """Returns the worker's folder, which is in the temporary folder only as a last resort.

        Interpreters look for modules beside and above a script, and in a shared folder another
        account could plant some.
        """
        with self._making:
            folder = self._folders.get(for_another_account)
            # Another worker's sweep can also remove a new folder before it is locked.
            while not (folder and folder.is_there):
                if folder:
                    os.close(self._folders.pop(for_another_account).descriptor)
                folder = self._folders[for_another_account] = self._make(for_another_account)
            os.fchmod(folder.descriptor, 0o711)
            return folder.path

    def _make(self, for_another_account: bool) -> _Locked:
        with suppress(Refusal, OSError):
            parent = _OF_OTHER_ACCOUNTS if for_another_account else self._own_parent()
            parent.mkdir(exist_ok=True)
            parent.chmod(0o711)
            return _new_folder(parent)
        return _new_folder(None)

    def sweep(self) -> float:
        """Removes what dead workers have left. Returns the seconds to wait before the next sweep."""
        for parent in (self._own_parent, lambda: _OF_OTHER_ACCOUNTS, tempfile.gettempdir):
            with suppress(Refusal, OSError):
                for path in Path(parent()).glob(f"{_PREFIX}*"):
                    _remove_if_abandoned(path)
        return _SWEEP_EVERY

    def close(self) -> None:
        with self._making:
            while self._folders:
                _, folder = self._folders.popitem()
                folder.remove()
                os.close(folder.descriptor)


def _new_folder(parent: Path | None) -> _Locked:
    folder = _Locked.open(Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent)).absolute())
    with suppress(OSError):  # on a disk that has no locks, no sweep can take one either
        fcntl.flock(folder.descriptor, fcntl.LOCK_EX)
    return folder


def _remove_if_abandoned(path: Path) -> None:
    with suppress(OSError):
        folder = _Locked.open(path)
        try:
            if os.fstat(folder.descriptor).st_uid == os.geteuid():
                fcntl.flock(folder.descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                folder.remove()
        finally:
            os.close(folder.descriptor)
