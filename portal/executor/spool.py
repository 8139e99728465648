"""Holds output on local disk until the database has it, so a slow database stalls no payload."""

import tempfile
import threading
from contextlib import suppress

from portal.executor.masking import Masker
from portal.scheduler.runs.attempts.output import CHUNK, HEAD, TAIL

# Most runs print a few lines, which need no file.
IN_MEMORY = 16 * 1024


class Spool:
    """The first HEAD bytes, then a ring of the last TAIL."""

    def __init__(self, masker: Masker) -> None:
        self.masker = masker
        self.size = 0
        self.saved = 0
        self.error: OSError | None = None
        # Unbuffered, so that a full disk fails the write that meets it and no later read.
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY, buffering=0)  # noqa: SIM115
        self._lock = threading.Lock()

    def write(self, data: bytes) -> None:
        self._append(self.masker.feed(data))

    def finish(self) -> None:
        self._append(self.masker.flush())

    def _append(self, data: bytes) -> None:
        with self._lock:
            while data and not self.error:
                place, room = _place(self.size)
                try:
                    self._file.seek(place)
                    written = self._file.write(data[:room])
                except OSError as error:
                    self.error = error
                    return
                self.size += written
                data = data[written:]

    def unsaved(self, limit: int) -> list[tuple[int, bytes]]:
        """About `limit` bytes of what the database lacks, with their places in the output."""
        pieces, position = [], self.saved
        with self._lock:
            while position < self.size and limit > 0:
                if position >= HEAD:
                    position = max(position, self.size - TAIL)
                place, room = _place(position)
                self._file.seek(place)
                data = self._file.read(min(room, CHUNK, self.size - position))
                if not data:  # the disk filled as the spool was moving onto it
                    self.size = position
                    break
                pieces.append((position, data))
                position += len(data)
                limit -= len(data)
        return pieces

    def close(self) -> None:
        with suppress(OSError):
            self._file.close()


def _place(position: int) -> tuple[int, int]:
    """Where in the file this byte of the output lies, and how many can follow it there."""
    if position < HEAD:
        return position, HEAD - position
    turn = (position - HEAD) % TAIL
    return HEAD + turn, TAIL - turn
