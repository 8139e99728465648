"""The file that a process finds in $ROTA_OUTPUT. Each attempt has its own, in a private folder."""

import os
import shutil
import stat
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from portal.executor import shell
from portal.executor.attempt import AttemptContext

# Nothing can be written here. A full disk must fail only the commands that do write outputs.
_NOWHERE = Path("/dev/null/no-room-for-outputs")


class OutputFiles:
    def __init__(self, own_folder: Callable[[], Path]) -> None:
        self._own_folder = own_folder
        # By whether it is for another account. Every command pays for what is not remembered here.
        self._parents: dict[bool, Path | None] = {}

    def new(self, attempt: AttemptContext) -> Path:
        """Makes only the folder. The command's own shell makes the file."""
        _, identity = shell.account(attempt)
        is_other = bool(identity)
        for _ in range(2):  # the remembered folder may have been removed
            if is_other not in self._parents:
                self._parents[is_other] = shell.private_folder(self._own_folder, is_other)
            try:
                folder = tempfile.mkdtemp(prefix="outputs-", dir=self._parents[is_other])
            except OSError:
                del self._parents[is_other]
                continue
            if identity:
                os.chown(folder, identity["user"], identity["group"])
            return Path(os.path.abspath(folder), "outputs")
        return _NOWHERE


def was_written(path: Path) -> bool:
    """This follows no link and opens nothing. It only saves starting a process for an empty file."""
    try:
        found = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError:
        return True
    return found.st_size > 0 or not stat.S_ISREG(found.st_mode)


def remove(path: Path) -> None:
    if path is _NOWHERE:
        return
    try:
        os.unlink(path)
        os.rmdir(path.parent)
    except OSError:
        with suppress(RecursionError):
            shutil.rmtree(path.parent, ignore_errors=True)
