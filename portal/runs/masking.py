"""Hides secrets in output, however the reads happen to divide it."""

import json
import re
from collections.abc import Iterable
from urllib.parse import quote, quote_plus

MASK = b"***"


def _spellings(secret: str) -> set[str]:
    """As it is, as a shell's `echo $NAME` folds it, and as Rota writes it into a call."""
    folded = " ".join(secret.split())
    escaped = (quote(secret, safe=""), quote_plus(secret), json.dumps(secret)[1:-1])
    return {secret, secret.strip(), folded, *escaped} - {""}


class Masker:
    def __init__(self, secrets: Iterable[str]) -> None:
        spellings = {each.encode() for secret in secrets for each in _spellings(secret)}
        self._secrets = sorted(spellings, key=len, reverse=True)
        self._pattern = re.compile(b"|".join(map(re.escape, self._secrets))) if spellings else None
        self._held = b""

    def text(self, text: str) -> str:
        data = text.encode(errors="replace")
        return (self._pattern.sub(MASK, data) if self._pattern else data).decode(errors="replace")

    def feed(self, data: bytes) -> bytes:
        """All that is safe to show so far. What may be a secret's beginning is held back."""
        if not self._pattern:
            return data
        data = self._held + data
        shown, position = [], 0
        cut = self._unsettled_from(data, 0)
        for match in self._pattern.finditer(data):
            if match.start() >= cut:
                break
            shown += [data[position : match.start()], MASK]
            position = match.end()
            if position > cut:
                cut = self._unsettled_from(data, position)
        self._held = data[cut:]
        return b"".join([*shown, data[position:cut]])

    def flush(self) -> bytes:
        held, self._held = self._held, b""
        return self._pattern.sub(MASK, held) if self._pattern else held

    def _unsettled_from(self, data: bytes, start: int) -> int:
        cut = len(data)
        for secret in self._secrets:
            index = data.find(secret[:1], max(start, len(data) - len(secret) + 1))
            while 0 <= index < cut and not secret.startswith(data[index:]):
                index = data.find(secret[:1], index + 1)
            cut = min(cut, index) if index >= 0 else cut
        return cut
