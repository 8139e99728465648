"""Remembers a recursive function's answers, for chains that are deeper than Python's stack."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

Answer = TypeVar("Answer")
Key = tuple[Hashable, ...]

_DEEPEST = 25


class _TooDeep(Exception):
    def __init__(self, key: Key) -> None:
        self.key = key


class Memo(Generic[Answer]):
    """A call that is nested too deeply is answered first, and its callers then start again."""

    def __init__(self, work_out: Callable[..., Answer], in_a_loop: Answer) -> None:
        """`in_a_loop` is the answer to a call that is needed for its own answer."""
        self._work_out, self._in_a_loop = work_out, in_a_loop
        self._answers: dict[Key, Answer] = {}
        self._nested: list[Key] = []
        self._postponed: dict[Key, None] = {}

    def __call__(self, *key: Hashable) -> Answer:
        if key in self._answers:
            return self._answers[key]
        if key in self._nested or key in self._postponed:
            return self._in_a_loop
        if len(self._nested) >= _DEEPEST:
            raise _TooDeep(key)
        if self._nested:
            return self._answer(key)
        self._postponed[key] = None
        while self._postponed:
            try:
                self._answer(next(reversed(self._postponed)))
                self._postponed.popitem()
            except _TooDeep as deeper:
                self._postponed[deeper.key] = None
            except BaseException:
                self._postponed.clear()
                raise
        return self._answers[key]

    def _answer(self, key: Key) -> Answer:
        self._nested.append(key)
        try:
            self._answers[key] = self._work_out(*key)
        finally:
            self._nested.pop()
        return self._answers[key]
