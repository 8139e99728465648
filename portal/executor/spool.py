"""Holds output on local disk until the backend has it, so a slow database stalls no payload."""

import tempfile
import threading
from contextlib import suppress
from dataclasses import dataclass

from portal.executor.masking import Masker

# Of one attempt's output, only this many bytes from its start and from its end are kept.
HEAD = TAIL = 5_000_000
CHUNK = 64 * 1024
# Most runs print a few lines, which need no file.
IN_MEMORY = 16 * 1024


@dataclass(frozen=True)
class Output:
    """Up to CHUNK bytes of an attempt's output, already masked."""

    attempt_id: int
    start: int  # the offset of `data` in all that the attempt has written
    data: bytes

    @property
    def end(self) -> int:
        return self.start + len(self.data)


class Spool:
    """Keeps the first HEAD bytes, and then the last TAIL bytes in a ring buffer."""

    def __init__(self, attempt_id: int, masker: Masker) -> None:
        self.attempt_id, self.masker = attempt_id, masker
        self.size = 0  # how many bytes have been written
        self.saved = 0  # the offset up to which the backend has them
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

    def unsaved(self, limit: int) -> list[Output]:
        """Returns about `limit` bytes of the output that the backend does not have yet."""
        chunks, position = [], self.saved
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
                chunks.append(Output(self.attempt_id, position, data))
                position += len(data)
                limit -= len(data)
        return chunks

    def close(self) -> None:
        with suppress(OSError):
            self._file.close()


def _place(position: int) -> tuple[int, int]:
    """Returns where in the file this byte of the output lies, and how many bytes fit from there."""
    if position < HEAD:
        return position, HEAD - position
    offset = (position - HEAD) % TAIL
    return HEAD + offset, TAIL - offset
