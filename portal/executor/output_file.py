"""The file that a process finds in $ROTA_OUTPUT.

Each attempt has a file of its own, in a folder that only its account can enter. A folder for each
attempt would cost too much: on some disks, removing one takes longer than starting a shell.
"""

import os
import random
import stat
from pathlib import Path

from portal.executor import shell
from portal.executor.attempt import AttemptContext
from portal.executor.private_folders import PrivateFolders
from portal.executor.removal import remove_tree

# Nothing can be written here. A full disk must fail only the commands that do write outputs.
_NOWHERE = Path("/dev/null/no-room-for-outputs")


class OutputFiles:
    def __init__(self, private: PrivateFolders) -> None:
        self._private = private
        self._folders: dict[int | None, Path] = {}  # by user id; None is the worker's own

    def new(self, attempt: AttemptContext) -> Path:
        """Returns only a path. The command's own shell makes the file."""
        user = shell.account(attempt).identity.get("user")
        if not _is_usable(self._folders.get(user)):
            try:
                self._folders[user] = self._make_folder(user)
            except OSError:
                return _NOWHERE
        # What an earlier attempt has left running must not write to this one's file.
        return self._folders[user] / f"outputs-{attempt.run_id}-{random.getrandbits(64):x}"

    def _make_folder(self, user: int | None) -> Path:
        folder = self._private.get(user is not None) / f"user-{user or 'own'}"
        folder.mkdir(0o700, exist_ok=True)
        folder.chmod(0o700)
        if user is not None:
            os.chown(folder, user, -1)
        return folder


def _is_usable(folder: Path | None) -> bool:
    """A command, or a cleaner of temporary files, may have removed it or changed its mode."""
    try:
        return bool(folder and os.lstat(folder).st_mode & 0o777 == 0o700)
    except OSError:
        return False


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
    try:
        os.unlink(path)
    except OSError:  # it is not there, or the command has put a folder in its place
        remove_tree(path)
