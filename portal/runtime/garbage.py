"""Puts off Python's search for reference cycles while a large piece of work is under way.

Each full search walks every live object and stops all threads. With a plan of 10,000 jobs in
memory, that was over a third of its time. What has no cycle is freed at once, as always.
"""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_one_at_a_time = threading.Lock()


@contextmanager
def collection_paused() -> Iterator[None]:
    """Pauses collection, unless another thread has, so that pauses cannot join up for ever."""
    if not _one_at_a_time.acquire(blocking=False):
        yield
        return
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
        _one_at_a_time.release()
