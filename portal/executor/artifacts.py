"""Holds an attempt's artifacts on local disk, masked, until the backend has them."""

import os
import tempfile
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from portal.executor.attempt import ArtifactInfo
from portal.executor.masking import Masker

# For one attempt. They are stored in the database.
MAX_FILES = 100
MAX_BYTES = 50_000_000
CHUNK = 256 * 1024


@dataclass(frozen=True)
class ArtifactChunk:
    """Up to CHUNK bytes of one artifact. Every artifact has a chunk, even an empty one."""

    attempt_id: int
    number: int  # the artifact's place in the attempt's result, from 1
    start: int
    data: bytes


class _Extent(NamedTuple):
    number: int
    start: int
    size: int
    place: int  # in the spool's file


class ArtifactSpool:
    """One thread fills it, and another reads it once the attempt has its result."""

    def __init__(self, attempt_id: int) -> None:
        self.attempt_id = attempt_id
        self.kept: list[ArtifactInfo] = []
        self._unsaved: deque[_Extent] = deque()
        self._file = tempfile.TemporaryFile()  # noqa: SIM115

    def add(self, name: str, data: Iterable[bytes], masker: Masker) -> None:
        """If `data` raises, nothing of this file is kept."""
        place, masked_before = self._file.tell(), masker.count
        try:
            for piece in data:
                self._file.write(masker.feed(piece))
        finally:  # so that the next file does not begin with what the masker held back
            self._file.write(masker.flush())
        self._file.flush()
        size = self._file.tell() - place
        self.kept.append(ArtifactInfo(name, size, masker.count > masked_before))
        self._unsaved += [
            _Extent(len(self.kept), start, min(CHUNK, size - start), place + start)
            for start in range(0, max(size, 1), CHUNK)
        ]

    @property
    def backlog(self) -> int:
        """How many chunks the backend does not have yet."""
        return len(self._unsaved)

    def unsaved(self, limit: int) -> list[ArtifactChunk]:
        """Returns about `limit` bytes that the backend does not have yet."""
        chunks = []
        for number, start, size, place in self._unsaved:
            if limit <= 0:
                break
            data = os.pread(self._file.fileno(), size, place)
            chunks.append(ArtifactChunk(self.attempt_id, number, start, data))
            limit -= size
        return chunks

    def mark_saved(self, count: int) -> None:
        for _ in range(count):
            self._unsaved.popleft()

    def close(self) -> None:
        with suppress(OSError):
            self._file.close()
