"""Removes a folder in which a command has written, whatever it left there."""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

# A process that outlives its run may make folders as fast as they are removed.
_MOST_ROUNDS = 100_000


def remove_tree(path: Path) -> None:
    """Removes as much as it can. It follows no link, and never raises."""
    with suppress(RecursionError):
        shutil.rmtree(path, ignore_errors=True)
    if sys.platform == "linux" and os.path.lexists(path):
        with suppress(OSError):
            _remove_by_levels(path)


def _remove_by_levels(path: Path) -> None:
    """For folders that are read-only, as Go's cache is, or nested too deeply for recursion.

    Each round empties one folder, by moving the folders in it up to the top.
    """
    top = _open_folder(str(path), None)
    try:
        waiting = _empty(top, top)
        for _ in range(_MOST_ROUNDS):
            if not waiting:
                break
            name = waiting.pop()
            folder = _open_folder(name, top)
            try:
                waiting += _empty(folder, top)
            finally:
                os.close(folder)
            os.rmdir(name, dir_fd=top)
    finally:
        os.close(top)
    path.rmdir()


def _open_folder(name: str, parent: int | None) -> int:
    """Its mode is changed through a descriptor, as its name may become a link at any moment."""
    handle = os.open(name, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    try:
        os.chmod(f"/proc/self/fd/{handle}", 0o700)
        return os.open(".", os.O_RDONLY, dir_fd=handle)
    finally:
        os.close(handle)


def _empty(folder: int, top: int) -> list[str]:
    """Returns the new names of the folders that it moved to the top."""
    moved = []
    for name in os.listdir(folder):
        try:
            os.unlink(name, dir_fd=folder)
        except IsADirectoryError:
            os.close(_open_folder(name, folder))  # only a writable folder can be moved
            moved.append(os.urandom(8).hex())
            os.rename(name, moved[-1], src_dir_fd=folder, dst_dir_fd=top)
    return moved
